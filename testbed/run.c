#include "testbed/run.h"

#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "sim/scenario/job.h"
#include "testbed/daemons.h"
#include "testbed/fault_injector.h"
#include "testbed/jobs.h"
#include "testbed/process_group.h"
#include "testbed/queues.h"
#include "testbed/storage.h"
#include "testbed/watcher.h"

#include <math.h>
#include <string.h>

/* Short against a collective. Not round, so that it keeps step with no job's period. */
#define TICK_NS (1970 * MICROSECOND_NS)

/* Looking for dead processes takes a system call for each, so it is done less often. */
#define CHECK_INTERVAL_NS (50 * MILLISECOND_NS)

/* The ranks are told the scenario's start this long before it. */
#define LEAD_NS (30 * MILLISECOND_NS)

/* Far longer than processes take to end, once they are told to. */
#define END_TIMEOUT_NS (60 * SECOND_NS)

/* How long the ranks' last counts may take to reach the scheduler. */
#define COUNTS_TIMEOUT_NS SECOND_NS

struct supervisor {
    const struct testbed_run *run;
    struct network network;
    struct daemons daemons;
    struct jobs jobs;
    struct process_group streams;
    struct process_group transfers;
    struct process_group fault_injectors;
    struct process_group watcher;
    bool *is_over; /* shared with the watcher */
    int64_t epoch_ns;
    int64_t checked_ns;
    bool has_rehashed;
    struct control *control; /* while the scheduler is watched for its first move */
};

static bool run_watcher(void *argument, struct error *error)
{
    const struct supervisor *supervisor = argument;
    const struct watcher watcher = {supervisor->run->options->watch_path, &supervisor->network,
                                    supervisor->epoch_ns, supervisor->is_over};

    return watcher_run(&watcher, error);
}

/* Sleeps for one tick, and fails if any process has failed. */
static bool tick(struct supervisor *supervisor, struct error *error)
{
    const int64_t now_ns = clock_now_ns();

    clock_sleep_until(now_ns + TICK_NS);
    if (now_ns < supervisor->checked_ns + CHECK_INTERVAL_NS)
        return true;
    supervisor->checked_ns = now_ns;
    return daemons_check(&supervisor->daemons, error) &&
           process_group_check(&supervisor->jobs.ranks, error) &&
           process_group_check(&supervisor->streams, error) &&
           process_group_check(&supervisor->transfers, error) &&
           process_group_check(&supervisor->fault_injectors, error) &&
           process_group_check(&supervisor->watcher, error);
}

static bool has_daemons(const struct testbed_run *run)
{
    return strcmp(run->policy, TESTBED_NO_SCHEDULER) != 0;
}

static bool impose_limit(const struct testbed_options *options, struct error *error)
{
    const struct request request = {
        .command = REQUEST_LIMIT, .job = options->limited_job, .rate_bps = options->limit_bps};
    struct control *control = daemons_open_control(error);
    const char *remark;
    const bool is_imposed = control && control_tell(control, &request, &remark, error);

    control_close(control);
    return is_imposed;
}

static bool connect_jobs(struct supervisor *supervisor, struct error *error)
{
    const struct testbed_run *run = supervisor->run;
    struct jobs *jobs = &supervisor->jobs;

    *jobs = (struct jobs){run->options->program, run->options->ranks, run->scenario,
                          &supervisor->network,  run->seed,           .log = run->log};
    /* Without an agent, every rank would warn that it has none. */
    jobs->options.is_quiet = !has_daemons(run);
    if (!jobs_start(jobs, error))
        return false;
    for (size_t connecting = 1; connecting > 0;) {
        if (!tick(supervisor, error) ||
            !jobs_count_behind(jobs, training_is_connected, "in connecting", &connecting, error))
            return false;
    }
    return true;
}

/*
 * The scheduler comes last. NCCL connects in its first collectives, and those must not be held,
 * counted or recorded as the scenario's.
 */
static bool set_up(struct supervisor *supervisor, struct error *error)
{
    const struct testbed_run *run = supervisor->run;
    const struct testbed_options *options = run->options;
    const struct daemons_plan plan = {options, .policy = run->policy,
                                      .steers = has_daemons(run) && !options->never_steers &&
                                                policy_find(run->policy, error)->steers};

    supervisor->is_over = shared_create(sizeof *supervisor->is_over);
    if (!supervisor->is_over)
        return error_no_memory(error);
    if (!network_build(&supervisor->network, run->layout, error) ||
        !fault_injector_prepare(run->scenario, &supervisor->network, error))
        return false;
    if (options->fault == TESTBED_FAULT_NO_ICMP && !network_block_icmp(&supervisor->network, error))
        return false;
    if (!has_daemons(run))
        return connect_jobs(supervisor, error);
    return daemons_start_agents(&supervisor->daemons, &plan, &supervisor->network, error) &&
           connect_jobs(supervisor, error) &&
           daemons_start_scheduler(&supervisor->daemons, &plan, &supervisor->network, error) &&
           (!options->limited_job || impose_limit(options, error));
}

static bool start_storage(struct supervisor *supervisor, struct error *error)
{
    const struct testbed_run *run = supervisor->run;
    const struct storage_plan plan = {.scenario = run->scenario,
                                      .network = &supervisor->network,
                                      .jobs = supervisor->jobs.trainings,
                                      .seed = run->seed,
                                      .epoch_ns = supervisor->epoch_ns,
                                      .results = run->outcome->transfers};

    for (size_t i = 0; i < run->scenario->job_count; i++) {
        if (!storage_start_streams(&supervisor->streams, &plan, i, error))
            return false;
    }
    return storage_start_transfers(&supervisor->transfers, &plan, error);
}

static bool begin(struct supervisor *supervisor, struct error *error)
{
    const struct scenario *scenario = supervisor->run->scenario;

    supervisor->epoch_ns = clock_now_ns() + LEAD_NS;
    for (size_t i = 0; i < scenario->job_count; i++)
        training_start(&supervisor->jobs.trainings[i], supervisor->epoch_ns);
    if (!start_storage(supervisor, error) ||
        !fault_injector_start(&supervisor->fault_injectors, scenario, &supervisor->network,
                              supervisor->epoch_ns, error))
        return false;
    if (supervisor->run->options->watch_path && has_daemons(supervisor->run) &&
        !process_group_add(&supervisor->watcher, run_watcher, supervisor, error))
        return false;
    clock_sleep_until(supervisor->epoch_ns);
    return true;
}

/* Moves are made only as collectives begin, so some are still waiting when this sees the first. */
static bool kill_scheduler_in_move(struct supervisor *supervisor, struct error *error)
{
    struct status status = {0};
    uint64_t moves = 0;

    if (!supervisor->control && !(supervisor->control = daemons_open_control(error)))
        return false;
    if (!control_status(supervisor->control, &status, error))
        return false;
    for (size_t i = 0; i < status.job_count; i++)
        moves += status.jobs[i].steering.moves;
    if (moves > 0)
        daemons_kill_scheduler(&supervisor->daemons);
    return true;
}

static bool inject_fault(struct supervisor *supervisor, struct error *error)
{
    const struct testbed_run *run = supervisor->run;

    if (run->options->fault == TESTBED_FAULT_KILL_SCHEDULER &&
        supervisor->daemons.scheduler.pid != 0)
        return kill_scheduler_in_move(supervisor, error);
    if (run->options->fault != TESTBED_FAULT_REHASH || supervisor->has_rehashed ||
        clock_now_ns() < supervisor->epoch_ns + run->scenario->duration_ns / 3)
        return true;
    supervisor->has_rehashed = true;
    return network_change_hash(&supervisor->network, error);
}

/* An iteration that has begun runs to its end, even beyond the scenario's. */
static bool watch(struct supervisor *supervisor, struct queues *queues, struct error *error)
{
    const int64_t end_ns = supervisor->epoch_ns + supervisor->run->scenario->duration_ns;

    for (size_t running = 1; running > 0 || !process_group_has_ended(&supervisor->transfers);) {
        if (!tick(supervisor, error) || !jobs_count_behind(&supervisor->jobs, training_is_finished,
                                                           "in a collective", &running, error))
            return false;
        if (clock_now_ns() < end_ns &&
            (!queues_sample(queues, error) || !inject_fault(supervisor, error)))
            return false;
    }
    return true;
}

static bool run_scenario(struct supervisor *supervisor, struct error *error)
{
    struct queues *queues = queues_open(&supervisor->network, error);

    if (!queues)
        return false;

    const bool has_run = begin(supervisor, error) && watch(supervisor, queues, error);

    supervisor->run->outcome->queue_p99_bytes = queues_p99_bytes(queues);
    queues_close(queues);
    control_close(supervisor->control);
    process_group_clear(&supervisor->streams);
    return has_run;
}

static bool await_end(struct supervisor *supervisor, const struct process_group *group,
                      const char *complaint, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + END_TIMEOUT_NS;

    while (!process_group_has_ended(group)) {
        if (clock_now_ns() > deadline_ns)
            return error_set(error, "%s", complaint);
        if (!tick(supervisor, error))
            return false;
    }
    return true;
}

/* The watcher ends first, so that its last sample still has the jobs. */
static bool release_ranks(struct supervisor *supervisor, struct error *error)
{
    store_release(supervisor->is_over, true);
    if (!await_end(supervisor, &supervisor->watcher, "--watch: cannot write the last lines", error))
        return false;
    for (size_t i = 0; i < supervisor->run->scenario->job_count; i++)
        training_release(&supervisor->jobs.trainings[i]);
    return await_end(supervisor, &supervisor->jobs.ranks,
                     "a rank is stuck in closing its communicators", error);
}

static bool have_all_ended(const struct status *status)
{
    for (size_t i = 0; i < status->job_count; i++) {
        if (!status->jobs[i].ended)
            return false;
    }
    return true;
}

static bool await_final_counts(struct control *control, struct status *status, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + COUNTS_TIMEOUT_NS;

    while (control_status(control, status, error)) {
        if (have_all_ended(status) || clock_now_ns() > deadline_ns)
            return true;
        clock_sleep_until(clock_now_ns() + TICK_NS);
    }
    return false;
}

static void measure(const struct supervisor *supervisor, const struct status *status)
{
    struct run_outcome *outcome = supervisor->run->outcome;

    for (size_t i = 0; i < supervisor->run->scenario->job_count; i++) {
        const struct training_measures measures = training_measure(&supervisor->jobs.trainings[i]);
        struct job_result *result = &outcome->jobs[i];

        *result = measures.result;
        result->gpus = job_rank_count(&supervisor->run->scenario->jobs[i]);
        if (result->iterations == 0)
            continue;
        outcome->lateness = fmax(outcome->lateness, measures.late_s / result->iteration_s);
        result->held_s = 0;
        for (size_t j = 0; j < status->job_count; j++) {
            if (strcmp(status->jobs[j].name, result->name) == 0)
                result->held_s += status->jobs[j].held_s / (double)measures.begun_iterations;
        }
    }
}

static bool collect(const struct supervisor *supervisor, struct error *error)
{
    struct status status = {0};

    if (supervisor->daemons.scheduler.pid == 0) {
        measure(supervisor, &status);
        return true;
    }
    if (supervisor->run->options->fault == TESTBED_FAULT_KILL_SCHEDULER &&
        strcmp(supervisor->run->policy, "fair") != 0)
        fprintf(stderr, "tactus: under %s the scheduler ordered no move, so it was not killed\n",
                supervisor->run->policy);

    struct control *control = daemons_open_control(error);
    const bool has_counts = control && await_final_counts(control, &status, error);

    if (has_counts)
        measure(supervisor, &status);
    control_close(control);
    return has_counts;
}

bool testbed_run_supervise(void *run, struct error *error)
{
    struct supervisor supervisor = {.run = run};

    return set_up(&supervisor, error) && run_scenario(&supervisor, error) &&
           release_ranks(&supervisor, error) && collect(&supervisor, error) &&
           daemons_stop(&supervisor.daemons, error);
}
