/* Keeps what agents report of a job's workers and positions, and forgets it in time. */
#pragma once

#include "analysis/health/state.h"

/* As in job_health.h. */
void intake_position(struct job_health *job, const struct health_origin *origin,
                     uint64_t communicator, uint32_t size, const struct report_position *report);
void intake_worker(struct job_health *job, const struct health_origin *origin,
                   const struct report_worker *report);

/* Frees the workers and communicators that no longer matter. */
void intake_forget(struct job_health *job);

void intake_clear(struct job_health *job);

/* The position's counts for one peer and channel. NULL where it has none, or was not asked. */
const struct report_peer *intake_find_peer(const struct position *position, uint32_t rank,
                                           uint32_t channel);
