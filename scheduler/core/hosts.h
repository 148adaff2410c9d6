/* Which host of the fabric an agent runs on. */
#pragma once

#include "scheduler/core/cluster.h"

/* Without a fabric file, adds the host. Gives FABRIC_NONE, and logs why, where there is none. */
uint32_t hosts_place(struct cluster *cluster, const struct session *session);
