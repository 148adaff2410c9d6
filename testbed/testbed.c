#include "testbed/testbed.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "testbed/nccl_topology.h"
#include "testbed/network.h"
#include "testbed/run.h"
#include "testbed/sandbox.h"
#include "testbed/training/span_log.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * Alone and without jitter, iterations hardly differ, so a job computes for only about this long.
 */
#define SOLO_COMPUTE_NS (500 * MILLISECOND_NS)
#define MIN_SOLO_ITERATIONS 3
#define MAX_SOLO_ITERATIONS 50

/* The storage of one run while it is in progress. */
struct slot {
    struct testbed_run run;
    struct sandbox sandbox;
    struct scenario solo_scenario; /* borrows all that it points to, but for its one job */
    struct scenario_job solo_job;
};

/* Runs are numbered: first each job alone, and then the scenario under each policy and seed. */
struct series {
    const struct scenario *scenario;
    const struct testbed_options *options;
    struct layout layout;
    struct testbed_results *results;
    size_t total_count;
    struct job_result solo[LAYOUT_MAX_RANKS];
    struct slot slots[TESTBED_MAX_PARALLEL];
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

bool testbed_check_fabric_file(const char *path, struct error *error)
{
    struct stat file;

    if (strcmp(path, "/dev/stdin") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
        return error_set(error, "%s: each run's scheduler reads this anew; save it to a file",
                         path);
    return true;
}

static bool has_job(const struct scenario *scenario, const char *name)
{
    for (size_t i = 0; i < scenario->job_count; i++) {
        if (strcmp(scenario->jobs[i].name, name) == 0)
            return true;
    }
    return false;
}

bool testbed_check_scenario(const struct scenario *scenario, const struct testbed_options *options,
                            struct error *error)
{
    if (options->limited_job && !has_job(scenario, options->limited_job))
        return error_set(error, "there is no job \"%s\" to limit", options->limited_job);

    struct layout layout;
    bool is_sound = layout_plan(&layout, scenario, error);

    layout_clear(&layout);
    for (size_t i = 0; is_sound && i < scenario->job_count; i++)
        is_sound = check_nics(&scenario->fabric, &scenario->jobs[i], options->ranks.kind, error);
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

static void isolate_job(struct slot *slot, const struct scenario *scenario, size_t index)
{
    slot->solo_job = scenario->jobs[index];
    slot->solo_job.start_ns = 0;
    slot->solo_job.start_spread_ns = 0;
    slot->solo_job.stop_ns = scenario->duration_ns;
    slot->solo_job.jitter = 0;
    slot->solo_job.iterations = count_solo_iterations(&slot->solo_job);
    slot->solo_scenario = *scenario;
    slot->solo_scenario.jobs = &slot->solo_job;
    slot->solo_scenario.job_count = 1;
    slot->solo_scenario.transfer_count = 0;
    slot->solo_scenario.disturbance_count = 0;
    slot->run.scenario = &slot->solo_scenario;
    slot->run.policy = TESTBED_NO_SCHEDULER;
}

static size_t outcome_bytes(const struct testbed_run *run)
{
    return sizeof *run->outcome + run->scenario->job_count * sizeof *run->outcome->jobs;
}

static struct slot *slot_of(struct series *series, size_t number)
{
    return &series->slots[number % TESTBED_MAX_PARALLEL];
}

static bool start_run(struct series *series, size_t number, struct error *error)
{
    const size_t job_count = series->scenario->job_count;
    struct slot *slot = slot_of(series, number);
    struct testbed_run *run = &slot->run;

    *run = (struct testbed_run){series->options, series->scenario, .layout = &series->layout};
    if (number < job_count) {
        isolate_job(slot, series->scenario, number);
    } else {
        run->policy = series->results->runs[number - job_count].policy;
        run->seed = series->results->runs[number - job_count].seed;
        if (series->results->logs && number - job_count < series->results->study.policy_count)
            run->log = &series->results->logs[number - job_count];
    }
    run->outcome = shared_create(outcome_bytes(run));
    if (!run->outcome)
        return error_no_memory(error);
    if (sandbox_start(&slot->sandbox, testbed_run_supervise, run, error))
        return true;
    shared_destroy(run->outcome, outcome_bytes(run));
    return false;
}

static bool keep_run(struct series *series, struct run_result *result,
                     const struct run_outcome *outcome, struct error *error)
{
    result->job_count = series->scenario->job_count;
    result->jobs = array_create(result->job_count, sizeof *result->jobs);
    result->transfer_count = series->scenario->transfer_count;
    result->transfers = array_create(result->transfer_count, sizeof *result->transfers);
    if (!result->jobs || !result->transfers)
        return error_no_memory(error);
    for (size_t i = 0; i < result->transfer_count; i++)
        result->transfers[i] = outcome->transfers[i];
    for (size_t i = 0; i < result->job_count; i++) {
        result->jobs[i] = outcome->jobs[i];
        result->jobs[i].solo_iteration_s = series->solo[i].iteration_s;
        result->jobs[i].solo_comm_s = series->solo[i].comm_s;
    }
    result->queue_p99_bytes = outcome->queue_p99_bytes;
    result->ranks = rank_kind_name(series->options->ranks.kind);
    series->results->lateness = fmax(series->results->lateness, outcome->lateness);
    return true;
}

static bool finish_run(struct series *series, size_t number, struct error *error)
{
    const size_t job_count = series->scenario->job_count;
    struct slot *slot = slot_of(series, number);
    const struct testbed_run *run = &slot->run;
    bool is_sound = sandbox_wait(&slot->sandbox, error);

    if (is_sound && number < job_count)
        series->solo[number] = run->outcome->jobs[0];
    else if (is_sound)
        is_sound =
            keep_run(series, &series->results->runs[number - job_count], run->outcome, error);
    else if (number >= job_count)
        error_prepend(error, "%s, seed %" PRIu64 ": ", run->policy, run->seed);
    shared_destroy(run->outcome, outcome_bytes(run));
    return is_sound;
}

static bool run_series(struct series *series, struct error *error)
{
    const struct testbed_options *options = series->options;
    size_t started = 0;
    size_t finished = 0;
    bool is_sound = true;

    while (is_sound && finished < series->total_count) {
        if (started < series->total_count && started < finished + options->parallel) {
            is_sound = start_run(series, started, error);
            started += is_sound;
            continue;
        }
        options->report_progress(finished, series->total_count);
        is_sound = finish_run(series, finished++, error);
    }
    for (; finished < started; finished++) {
        struct slot *slot = slot_of(series, finished);

        sandbox_kill(&slot->sandbox);
        shared_destroy(slot->run.outcome, outcome_bytes(&slot->run));
    }
    if (is_sound)
        options->report_progress(finished, series->total_count);
    return is_sound;
}

static bool replay_log(const struct study *study, size_t policy, const struct observer *observer,
                       struct error *error)
{
    const struct shared_file *logs = study->context;

    (void)error;
    span_log_replay(logs[policy].memory, study->scenario, observer);
    return true;
}

static bool create_logs(struct testbed_results *results, struct error *error)
{
    results->logs = array_create(results->study.policy_count, sizeof *results->logs);
    for (size_t i = 0; i < results->study.policy_count; i++) {
        if (!results->logs || !shared_file_create(&results->logs[i], sizeof(struct span_log)))
            return error_no_memory(error);
    }
    return true;
}

bool testbed_run_all(const struct testbed_options *options, struct testbed_results *results,
                     struct error *error)
{
    struct study *study = &results->study;
    struct series series = {
        .scenario = study->scenario,
        .options = options,
        .results = results,
        .total_count = study->scenario->job_count + study->policy_count * study->seed_count,
    };
    const bool has_run = (!options->keeps_timelines || create_logs(results, error)) &&
                         layout_plan(&series.layout, study->scenario, error) &&
                         run_series(&series, error);

    layout_clear(&series.layout);
    study->runs = results->runs;
    study->is_from_testbed = true;
    study->replay = replay_log;
    study->context = results->logs;
    study->known_ns = NEVER_NS;
    for (size_t i = 0; has_run && results->logs && i < study->policy_count; i++)
        study->known_ns = clock_earlier(study->known_ns, span_log_full_ns(results->logs[i].memory));
    return has_run;
}

void testbed_results_clear(struct testbed_results *results)
{
    for (size_t i = 0; results->logs && i < results->study.policy_count; i++)
        shared_file_close(&results->logs[i]);
    for (size_t i = 0; i < results->study.policy_count * results->study.seed_count; i++)
        run_result_clear(&results->runs[i]);
    free(results->logs);
    free(results->runs);
}
