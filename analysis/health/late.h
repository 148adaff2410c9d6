/*
 * Finds the workers that come late to their collectives.
 *
 * Ranks that do the same work take equally long over an iteration, because each waits for the
 * slowest. What differs is how much of that time is a rank's own. Each host measures that by its
 * own clock.
 */
#pragma once

#include "analysis/health/state.h"

/* Scores the group's fresh intervals. Call after pace_survey(). */
void late_score(struct job_health *job, struct group *group);

/* Whether its own time has grown by enough to be what has slowed its group. */
bool late_explains_slowdown(const struct health_worker *worker);

/* What the workers have scored so far was the network's doing. */
void late_forget(const struct group *group);

/* Makes the finding if any worker is late. */
void late_find(const struct job_health *job, const struct group *group, struct finding *finding);
