/*
 * How long ranks may wait before that is a stall. A rank that has hung looks just like one that is
 * busy, so the job's own past has to tell them apart.
 */
#pragma once

#include "analysis/health/state.h"

/* The least. A process that is stopped or gone, or a mismatch, needs no more. */
#define MIN_PATIENCE_NS (4 * SECOND_NS)

/* Whether a rank that is only slow would look the same. */
static inline bool patience_may_be_busy(enum health_cause cause)
{
    return cause == HEALTH_NOT_LAUNCHED || cause == HEALTH_GPU_STUCK || cause == HEALTH_UNEXPLAINED;
}

/* For any wait, whoever is at fault. */
int64_t patience_usual_ns(const struct job_health *job, const struct group *group);

/* The worker has just moved, after the time that is still its `quiet_ns`. */
void patience_note_pause(struct job_health *job, const struct health_worker *worker,
                         int64_t now_ns);

/* The waits of a start-up say nothing of later ones. */
bool patience_is_start_up(const struct job_health *job, const struct group *group);

/* Where the finding's culprits may merely be busy. */
int64_t patience_for_culprits_ns(const struct job_health *job, const struct finding *finding);

/* Whether that is longer for who the culprits are, so that the wait says nothing of other ranks. */
bool patience_is_personal(const struct finding *finding);

/* The job's `stall` has ended by itself. */
void patience_learn(struct job_health *job);
