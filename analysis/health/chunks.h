/*
 * Where launches do not explain a stall, chunks may: both ends of each connection count them, so it
 * shows whether the sender, the network or the receiver has them.
 */
#pragma once

#include "analysis/health/state.h"

/*
 * Marks the group's workers, and makes the finding if a connection moves nothing. False while
 * details are on their way. Call after waits_survey().
 */
bool chunks_examine(struct job_health *job, const struct group *group, struct finding *finding);

/* Names the workers of the one host whose GPUs leave chunks lying, and are not held up themselves.
 */
void chunks_name_stuck_gpus(const struct group *group, struct finding *finding);
