/*
 * The safety check finds out whether orders do harm, from the jobs' own progress and with no
 * counters. It times each job's iterations while its group is paced, and in short SPELLS in which
 * the group runs free.
 *
 * A group BACKS OFF if a job is measurably past the bound, or if its GPU-hours measurably rise: it
 * runs free, and is tried again later. That is all that a measurement can bring about. It never
 * raises a job's priority, and no job's times can hide that another is past the bound.
 *
 * Groups come and go, so all that must last is kept with the jobs.
 */
#pragma once

#include "common/base/random.h"
#include "engine/comparison.h"

#include <stddef.h>

/* In rising order of caution. */
enum safety_phase {
    SAFETY_UNCHECKED, /* nothing is measured */
    SAFETY_PACED,
    SAFETY_SPELL,
    SAFETY_BACKED_OFF,
};

/* A zeroed one is a new job's. */
struct safety_job {
    /* The engine sets these: */
    double weight;      /* its GPUs, times its tenant's weight */
    double allowance;   /* the operator's weights may slow it by this factor; 1 if all are equal */
    double iteration_s; /* 0 until known */
    double expected_loss; /* by the policy's model, as a part of its time */

    struct comparison comparison;
    enum safety_phase phase;
    int64_t began_ns; /* of its being checked */
    int64_t phase_began_ns;
    int64_t reviewed_ns;
    int64_t checked_ns; /* the end of the last spell that was long enough for it */
    int64_t free_until_ns;
    double chance;    /* scales its wait for the next spell */
    double rarity;    /* that wait, in lengths of a spell; 0 until it has been in one */
    double backoff_s; /* of its latest back-off; 0 if it is in good health */
};

/* The engine sets `jobs`. They are in one phase. */
struct safety_group {
    struct safety_job **jobs;
    size_t job_count;
    enum safety_phase phase;
};

/* Call when a group forms. A job that is left in no group keeps its phase, for the next. */
void safety_join(struct safety_group *group, struct random *random, int64_t now_ns);

/* Whether the job has been in no group for so long that its times say nothing of orders. */
bool safety_is_stale(const struct safety_job *job, int64_t now_ns);

/* The job is in a group, but its orders are not to be checked. */
void safety_exempt(struct safety_job *job, int64_t now_ns);

/* Call often while the group has traffic. It may change the phase. */
void safety_review(struct safety_group *group, struct random *random, int64_t now_ns);
