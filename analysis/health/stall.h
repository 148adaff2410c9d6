/* Decides whether a job that has fallen quiet is stalled or idle, and who is the first cause. */
#pragma once

#include "analysis/health/state.h"

/* Brings the job's `stall` up to date. Its groups have been surveyed. */
void stall_review(struct job_health *job);
