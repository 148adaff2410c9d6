/*
 * The testbed: runs a scenario on one machine, with the real scheduler, agents and plugin, over
 * real TCP and shaped links (docs/research.md). The caller must have one thread.
 */
#pragma once

#include "sim/report/report.h"
#include "sim/scenario/scenario.h"
#include "testbed/options.h"
#include "testbed/shared.h"

/* Fails, saying what is missing, where this machine cannot build even one shaped link. */
bool testbed_check_machine(struct error *error);

/* Fails unless each run's scheduler can read the file anew, which rules out a pipe. */
bool testbed_check_fabric_file(const char *path, struct error *error);

/* Fails on a scenario that the testbed could not reproduce faithfully with these options. */
bool testbed_check_scenario(const struct scenario *scenario, const struct testbed_options *options,
                            struct error *error);

/* Set the study's title, scenario and counts, give each run its policy and seed, and zero the rest.
 */
struct testbed_results {
    struct study study;
    struct run_result *runs; /* owned: seed by seed, and within each, policy by policy */
    /* The largest share of a job's time spent waiting for a processor: how far load bent the
     * figures. */
    double lateness;
    struct shared_file *logs; /* a struct span_log for each policy, or NULL */
};

/* Runs each job alone, and then each run. Clear the results whether or not it succeeds. */
bool testbed_run_all(const struct testbed_options *options, struct testbed_results *results,
                     struct error *error);
void testbed_results_clear(struct testbed_results *results);
