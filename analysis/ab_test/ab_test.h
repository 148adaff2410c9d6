/*
 * An A/B test of coordination on a live cluster, which `tactus ctl trial` runs.
 *
 * It runs pairs of periods, one with orders and one without, in random order and of random length,
 * so that neither a trend nor a job's own cycle can pass for an effect. A job's speed in a period
 * is the bytes of the collectives that it completed, over the time.
 */
#pragma once

#include "common/base/estimate.h"
#include "common/base/map.h"
#include "common/base/name.h"
#include "common/base/random.h"
#include "common/rpc/control.h"

struct ab_test_job {
    struct job_key key;
    uint32_t gpus;
    uint64_t marked_bytes;
    uint64_t mark;         /* the number of the reading at which it had sent them */
    double bytes_per_s[2]; /* in this pair's periods; 0 where it did not run throughout */
    struct estimate log_gain;
};

/* Set the first three members, and zero the rest. Free `jobs` with map_free_values(). */
struct ab_test {
    struct control *control;
    int stop_fd; /* the test stops when this becomes readable */
    struct random random;

    bool has_begun;
    bool is_stopped;
    bool has_several_tenants;
    struct map jobs;          /* of struct ab_test_job */
    struct estimate log_cost; /* of the same work in GPU-hours, with orders over without */
    uint64_t mark;
    int64_t marked_ns;
};

/* `period_ns` is the mean length of a period. A pair that is stopped early is not counted. */
bool ab_test_run_pair(struct ab_test *test, int64_t period_ns, struct error *error);

/* If this request is lost, the scheduler returns to its own mode within seconds anyway. */
void ab_test_restore_mode(struct ab_test *test);

/* How much faster the job ran with orders, this many half-widths of the 95% interval from the mean.
 */
double ab_test_gain(const struct ab_test_job *job, double half_widths);

/* The part of the jobs' GPU-hours that orders saved, likewise. */
double ab_test_saving(const struct ab_test *test, double half_widths);

/* The job that gained least, of those with an interval; NULL if there is none. */
const struct ab_test_job *ab_test_worst_job(const struct ab_test *test);
