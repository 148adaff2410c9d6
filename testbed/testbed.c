#include "testbed/testbed.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "testbed/nccl_topology.h"
#include "testbed/network.h"
#include "testbed/sandbox.h"
#include "testbed/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/*
 * Alone and without jitter, iterations hardly differ, so a job computes for only about this long.
 */
#define SOLO_COMPUTE_NS (500 * MILLISECOND_NS)
#define MIN_SOLO_ITERATIONS 3
#define MAX_SOLO_ITERATIONS 50

/* A trial in progress. */
struct bay {
    struct trial trial;
    struct sandbox sandbox;
    struct scenario solo_scenario; /* borrows all that it points to, but for its one job */
    struct scenario_job solo_job;
};

/* Trials are numbered: first each job alone, and then the runs. */
struct series {
    const struct scenario *scenario;
    const struct testbed_options *options;
    struct layout layout;
    struct run_result *runs;
    size_t trial_count;
    struct job_result solo[LAYOUT_MAX_RANKS];
    double lateness;
    struct bay bays[TESTBED_MAX_PARALLEL];
};

static bool build_network(void *layout, struct error *error)
{
    struct network network;

    return network_build(&network, layout, error);
}

bool testbed_check_machine(struct error *error)
{
    struct layout_link cable[] = {
        {.from = 0, .to = 1, .capacity_bps = 1e9},
        {.from = 1, .to = 0, .capacity_bps = 1e9},
    };
    struct layout layout = {.node_count = 2, .links = cable, .link_count = COUNT_OF(cable)};
    struct sandbox sandbox;

    return sandbox_start(&sandbox, build_network, &layout, error) && sandbox_wait(&sandbox, error);
}

static bool check_nics(const struct fabric *fabric, const struct scenario_job *job,
                       enum rank_kind ranks, struct error *error)
{
    const struct fabric_node *host = &fabric->nodes[job->hosts[0]];

    if (ranks == RANKS_NCCL)
        return nccl_topology_check(fabric, job, error);
    return host->link_count == 1 ||
           error_set(error,
                     "%s has %zu NICs, and stand-in ranks use one; use real NCCL, or tactus sim",
                     host->name, host->link_count);
}

bool testbed_check_scenario(const struct scenario *scenario, enum rank_kind ranks,
                            struct error *error)
{
    struct layout layout;
    bool is_sound = layout_plan(&layout, scenario, error);

    layout_clear(&layout);
    for (size_t i = 0; is_sound && i < scenario->job_count; i++)
        is_sound = check_nics(&scenario->fabric, &scenario->jobs[i], ranks, error);
    return is_sound;
}

static uint64_t count_solo_iterations(const struct scenario_job *job)
{
    int64_t compute_ns = 1;

    for (size_t i = 0; i < job->step_count; i++)
        compute_ns += job->steps[i].type == STEP_COMPUTE ? job->steps[i].compute_ns : 0;

    const int64_t fitting = clock_earlier(SOLO_COMPUTE_NS / compute_ns, MAX_SOLO_ITERATIONS);
    const uint64_t count = (uint64_t)clock_later(fitting, MIN_SOLO_ITERATIONS);

    return job->iterations > 0 && job->iterations < count ? job->iterations : count;
}

static void isolate_job(struct bay *bay, const struct scenario *scenario, size_t index)
{
    bay->solo_job = scenario->jobs[index];
    bay->solo_job.start_ns = 0;
    bay->solo_job.start_spread_ns = 0;
    bay->solo_job.stop_ns = scenario->duration_ns;
    bay->solo_job.jitter = 0;
    bay->solo_job.iterations = count_solo_iterations(&bay->solo_job);
    bay->solo_scenario = *scenario;
    bay->solo_scenario.jobs = &bay->solo_job;
    bay->solo_scenario.job_count = 1;
    bay->solo_scenario.transfer_count = 0;
    bay->solo_scenario.disturbance_count = 0;
    bay->trial.scenario = &bay->solo_scenario;
    bay->trial.policy = TESTBED_NO_SCHEDULER;
}

static size_t outcome_bytes(const struct trial *trial)
{
    return sizeof *trial->outcome + trial->scenario->job_count * sizeof *trial->outcome->jobs;
}

static struct bay *bay_of(struct series *series, size_t number)
{
    return &series->bays[number % TESTBED_MAX_PARALLEL];
}

static bool start_trial(struct series *series, size_t number, struct error *error)
{
    const size_t job_count = series->scenario->job_count;
    struct bay *bay = bay_of(series, number);
    struct trial *trial = &bay->trial;

    *trial = (struct trial){series->options, series->scenario, .layout = &series->layout};
    if (number < job_count) {
        isolate_job(bay, series->scenario, number);
    } else {
        trial->policy = series->runs[number - job_count].policy;
        trial->seed = series->runs[number - job_count].seed;
        if (number - job_count < series->options->log_count)
            trial->log = &series->options->logs[number - job_count];
    }
    trial->outcome = shared_create(outcome_bytes(trial));
    if (!trial->outcome)
        return error_no_memory(error);
    if (sandbox_start(&bay->sandbox, trial_supervise, trial, error))
        return true;
    shared_destroy(trial->outcome, outcome_bytes(trial));
    return false;
}

static bool keep_run(struct series *series, struct run_result *run,
                     const struct trial_outcome *outcome, struct error *error)
{
    run->job_count = series->scenario->job_count;
    run->jobs = array_create(run->job_count, sizeof *run->jobs);
    run->transfer_count = series->scenario->transfer_count;
    run->transfers = array_create(run->transfer_count, sizeof *run->transfers);
    if (!run->jobs || !run->transfers)
        return error_no_memory(error);
    for (size_t i = 0; i < run->transfer_count; i++)
        run->transfers[i] = outcome->transfers[i];
    for (size_t i = 0; i < run->job_count; i++) {
        run->jobs[i] = outcome->jobs[i];
        run->jobs[i].solo_iteration_s = series->solo[i].iteration_s;
        run->jobs[i].solo_comm_s = series->solo[i].comm_s;
    }
    run->queue_p99_bytes = outcome->queue_p99_bytes;
    run->ranks = rank_kind_name(series->options->ranks.kind);
    series->lateness = fmax(series->lateness, outcome->lateness);
    return true;
}

static bool finish_trial(struct series *series, size_t number, struct error *error)
{
    const size_t job_count = series->scenario->job_count;
    struct bay *bay = bay_of(series, number);
    const struct trial *trial = &bay->trial;
    bool is_sound = sandbox_wait(&bay->sandbox, error);

    if (is_sound && number < job_count)
        series->solo[number] = trial->outcome->jobs[0];
    else if (is_sound)
        is_sound = keep_run(series, &series->runs[number - job_count], trial->outcome, error);
    else if (number >= job_count)
        error_prepend(error, "%s, seed %" PRIu64 ": ", trial->policy, trial->seed);
    shared_destroy(trial->outcome, outcome_bytes(trial));
    return is_sound;
}

static bool run_trials(struct series *series, struct error *error)
{
    const struct testbed_options *options = series->options;
    size_t started = 0;
    size_t finished = 0;
    bool is_sound = true;

    while (is_sound && finished < series->trial_count) {
        if (started < series->trial_count && started < finished + options->parallel) {
            is_sound = start_trial(series, started, error);
            started += is_sound;
            continue;
        }
        options->report_progress(finished, series->trial_count);
        is_sound = finish_trial(series, finished++, error);
    }
    for (; finished < started; finished++) {
        struct bay *bay = bay_of(series, finished);

        sandbox_kill(&bay->sandbox);
        shared_destroy(bay->trial.outcome, outcome_bytes(&bay->trial));
    }
    if (is_sound)
        options->report_progress(finished, series->trial_count);
    return is_sound;
}

bool testbed_run(const struct scenario *scenario, const struct testbed_options *options,
                 struct run_result *runs, size_t run_count, double *lateness, struct error *error)
{
    struct series series = {
        .scenario = scenario,
        .options = options,
        .runs = runs,
        .trial_count = scenario->job_count + run_count,
    };
    const bool has_run = layout_plan(&series.layout, scenario, error) && run_trials(&series, error);

    layout_clear(&series.layout);
    *lateness = series.lateness;
    return has_run;
}
