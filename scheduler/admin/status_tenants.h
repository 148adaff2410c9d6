/* The part of a status that says who is there: tenants, agents, and settings that await a job. */
#pragma once

#include "scheduler/admin/admin.h"

/* Adds those that the peer may see, in the zone. False when memory runs out. */
bool status_tenants_describe(const struct admin *admin, const struct peer *peer, msgpack_zone *zone,
                             struct status *status);
