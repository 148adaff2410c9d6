/* Finds a job's shape from its communicators: its groups, and which workers do the same work. */
#pragma once

#include "analysis/health/state.h"

/* Leaves the job with no groups when memory runs out. */
void groups_build(struct job_health *job);

/* Works out how many of the group's workers are known, and how long they have been quiet. */
void groups_survey(struct group *group, int64_t now_ns);
