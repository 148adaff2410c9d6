/* The parts of a status that say what hangs or slows jobs. */
#pragma once

#include "scheduler/admin/admin.h"

/* It borrows from the scheduler. Only an operator is told of links. */
struct health status_health_of_job(const struct admin *admin, const struct peer *peer,
                                   const struct cluster_job *job);

/* An operator is shown all, and an agent's key the hosts that it may report for. */
bool status_health_add_suspects(const struct admin *admin, const struct peer *peer,
                                msgpack_zone *zone, struct status *status);
