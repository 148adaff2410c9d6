/*
 * One run of a scenario, under one policy and on one seed: it builds the network, starts the
 * daemons and the ranks, and supervises and measures them.
 */
#pragma once

#include "sim/results/results.h"
#include "testbed/layout.h"
#include "testbed/options.h"
#include "testbed/shared.h"

/* In memory shared with whoever made the sandbox. */
struct run_outcome {
    double queue_p99_bytes;
    double lateness; /* the largest share of a job's time spent waiting for a processor */
    struct transfer_result transfers[LAYOUT_MAX_STREAMS];
    struct job_result jobs[]; /* without the times of the jobs alone */
};

struct testbed_run {
    const struct testbed_options *options;
    const struct scenario *scenario;
    const struct layout *layout;
    const char *policy;
    uint64_t seed;
    const struct shared_file *log; /* a struct span_log, or NULL */
    struct run_outcome *outcome;
};

/* The body of a sandbox, which removes all that this starts. `run` is a struct testbed_run. */
bool testbed_run_supervise(void *run, struct error *error);
