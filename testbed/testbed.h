/*
 * The testbed: runs a scenario on one machine, with the real scheduler, agents and plugin, over
 * real TCP and shaped links (docs/testbed.md). The caller must have one thread.
 */
#pragma once

#include "sim/results/results.h"
#include "sim/scenario/scenario.h"
#include "testbed/rank_options.h"
#include "testbed/shared.h"

/* In place of a policy: no scheduler and no agents. */
#define TESTBED_NO_SCHEDULER "none"

#define TESTBED_MAX_PARALLEL 64

struct testbed_options {
    const char *program;     /* the `tactus` command */
    const char *fabric_path; /* what the scheduler is told: as a rule, the scenario itself */
    struct rank_options ranks;
    const char *record_path; /* or NULL */
    const char *watch_path;  /* or NULL; see watcher.h */
    bool reads_nics;
    bool scrapes_switches;   /* by their names in the scenario */
    const char *limited_job; /* or NULL */
    uint64_t limit_bps;
    uint32_t parallel;        /* runs side by side, each on a network of its own */
    struct shared_file *logs; /* a struct span_log for each of the first runs */
    size_t log_count;
    /* Told how many runs have ended, those of each job alone included. */
    void (*report_progress)(size_t done, size_t total);
};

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
bool testbed_run(const struct scenario *scenario, const struct testbed_options *options,
                 struct run_result *runs, size_t run_count, double *lateness, struct error *error);
