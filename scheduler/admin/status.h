/* Describes the cluster for `tactus status`. */
#pragma once

#include "scheduler/core/cluster.h"

/* Notes each member's rate since the last call. Link loads are made from these. */
void status_sample(struct cluster *cluster);

/* The status borrows from the cluster and the zone. False when memory runs out. */
bool status_describe(struct cluster *cluster, const struct query *query, msgpack_zone *zone,
                     struct status *status);
