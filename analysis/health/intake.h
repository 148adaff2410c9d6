/* Keeps what agents report of a job's workers and positions, and forgets it in time. */
#pragma once

#include "analysis/health/state.h"

/* Frees the workers and communicators that no longer matter. */
void intake_forget(struct job_health *job);

void intake_clear(struct job_health *job);

/* The position's counts for one peer and channel. NULL where it has none, or was not asked. */
const struct report_peer *intake_find_peer(const struct position *position, uint32_t rank,
                                           uint32_t channel);
