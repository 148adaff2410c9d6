/* Which host of the fabric an agent runs on. */
#pragma once

#include "scheduler/core/context.h"

/* Without a fabric file, adds the host. Gives FABRIC_NONE, and logs why, where there is none. */
uint32_t hosts_place(const struct scheduler_context *context, const struct map *sessions,
                     const struct session *session);
