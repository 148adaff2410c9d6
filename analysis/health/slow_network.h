/*
 * Finds why a job spends longer in its collectives than it used to: our own holds, other traffic, a
 * slow NIC or a slow link.
 */
#pragma once

#include "analysis/health/state.h"

/* Makes the finding if it does. Call after late_score(). */
void slow_network_find(struct job_health *job, struct group *group, struct finding *finding);
