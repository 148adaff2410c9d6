/* The GPUs that this process's communicators are on. Any thread may call. */
#pragma once

#include "common/gate/page.h"

/*
 * The page's entry for the calling thread's current GPU, which it adds if need be. It asks CUDA's
 * driver if the process has loaded one. GPUs that cannot be told apart share an entry.
 */
uint32_t gpus_find_current(struct page *page);
