/*
 * The testbed: runs a scenario on one machine, with the real scheduler, agents and plugin, over
 * real TCP and shaped links (docs/research.md). The caller must have one thread.
 */
#pragma once

#include "sim/results/results.h"
#include "sim/scenario/scenario.h"
#include "testbed/options.h"

/* Fails, saying what is missing, where this machine cannot build even one shaped link. */
bool testbed_check_machine(struct error *error);

/* Fails on a scenario that the testbed could not reproduce faithfully with such ranks. */
bool testbed_check_scenario(const struct scenario *scenario, enum rank_kind ranks,
                            struct error *error);

/*
 * Give each run its policy and seed, and zero the rest. Clear them whether or not it succeeds.
 * `*lateness` is the largest share of a job's time that went on waiting for a processor to start
 * or move its collectives, which says how far the machine's load has bent the figures.
 */
bool testbed_run_all(const struct scenario *scenario, const struct testbed_options *options,
                     struct run_result *runs, size_t run_count, double *lateness,
                     struct error *error);
