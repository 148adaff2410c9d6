/*
 * Finds why a job spends longer in its collectives than it used to: our own holds, other traffic, a
 * slow NIC or a slow link.
 */
#pragma once

#include "analysis/health/state.h"

/*
 * Returns whether it does, and makes the finding once that is confirmed. Call after late_score().
 */
bool slow_network_find(const struct job_health *job, const struct group *group,
                       struct finding *finding);
