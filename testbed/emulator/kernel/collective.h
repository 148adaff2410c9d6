/* Finds one channel's share of a collective, and runs it by the algorithm that NCCL chose. */
#pragma once

#include "testbed/emulator/kernel/algorithms.h"

/* `work` is NCCL's ncclDevWorkColl. */
void collective_run(const struct channel *channel, struct function function, const void *work);
