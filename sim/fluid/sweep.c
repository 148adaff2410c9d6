#include "sim/fluid/sweep.h"

#include "common/base/array.h"
#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "engine/policy/policy.h"
#include "sim/fluid/control.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define PROGRESS_PERIOD_NS (250 * MILLISECOND_NS)

/* Each seed is a task that runs its jobs alone, followed by one for each policy. */
struct work {
    const struct sweep *sweep;
    struct sweep_results *results;
    struct job_result *alone; /* seed by seed, then job by job */
    size_t task_count;
    size_t next_task;
    size_t done_count;
    sem_t ended; /* posted by each worker as it ends */
};

struct worker {
    _Alignas(64) uint64_t simulated_ns; /* written at every event, so on a cache line of its own */
    struct work *work;
    pthread_t thread;
    size_t failed_task; /* or SIZE_MAX */
    struct error error;
};

static bool run_task(struct worker *worker, size_t task)
{
    const struct work *work = worker->work;
    const struct sweep *sweep = work->sweep;
    const size_t seed = task / (sweep->policy_count + 1);
    const size_t column = task % (sweep->policy_count + 1);
    struct setting setting = {.scenario = sweep->scenario,
                              .policy = column > 0 ? sweep->policies[column - 1] : NULL,
                              .aim = sweep->aim,
                              .telemetry = sweep->telemetry,
                              .never_steers = sweep->never_steers,
                              .control = sweep->control,
                              .seed = sweep->first_seed + seed,
                              .simulated_ns = &worker->simulated_ns};

    if (column == 0)
        return simulate_alone(&setting, &work->alone[seed * sweep->scenario->job_count],
                              &worker->error);

    struct run_result *run = &work->results->runs[seed * sweep->policy_count + column - 1];

    run->control = setting_control(&setting)->name;
    setting.transfers = run->transfers;
    return simulate(&setting, run->jobs, &worker->error);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct work *work = worker->work;

    for (size_t task; (task = fetch_and_add(&work->next_task, 1)) < work->task_count;) {
        if (!run_task(worker, task)) {
            worker->failed_task = task;
            store_relaxed(&work->next_task, work->task_count);
            break;
        }
        store_relaxed(&worker->simulated_ns, 0);
        fetch_and_add(&work->done_count, 1);
    }
    sem_post(&work->ended);
    return NULL;
}

static void report_progress(struct work *work, struct worker *workers, size_t count)
{
    const struct sweep *sweep = work->sweep;
    double done = (double)load_relaxed(&work->done_count);

    for (size_t i = 0; i < count; i++)
        done +=
            (double)load_relaxed(&workers[i].simulated_ns) / (double)sweep->scenario->duration_ns;
    sweep->progress(sweep->context, fmin(1, done / (double)work->task_count));
}

static void await_workers(struct work *work, struct worker *workers, size_t count)
{
    for (size_t ended = 0; work->sweep->progress && ended < count;) {
        const struct timespec until = clock_timespec(clock_now_ns() + PROGRESS_PERIOD_NS);

        if (sem_clockwait(&work->ended, CLOCK_MONOTONIC, &until) == 0)
            ended++;
        else
            report_progress(work, workers, count);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}

/* Not the machine's count: a batch system or a container may have given us fewer. */
static size_t usable_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

/* Gives the error of the earliest task that failed, which is the same on any number of threads. */
static bool all_succeeded(const struct worker *workers, size_t count, struct error *error)
{
    size_t earliest = SIZE_MAX;

    for (size_t i = 0; i < count; i++) {
        if (workers[i].failed_task < earliest) {
            earliest = workers[i].failed_task;
            *error = workers[i].error;
        }
    }
    return earliest == SIZE_MAX;
}

static bool run_workers(struct work *work, struct error *error)
{
    const size_t cores = usable_cores();
    const size_t wanted = cores < work->task_count ? cores : work->task_count;
    struct worker *workers = aligned_alloc(_Alignof(struct worker), wanted * sizeof *workers);
    size_t count = 0;
    int failure = 0;

    if (!workers)
        return error_no_memory(error);
    sem_init(&work->ended, 0, 0);
    while (count < wanted && failure == 0) {
        workers[count] = (struct worker){.work = work, .failed_task = SIZE_MAX};
        failure = pthread_create(&workers[count].thread, NULL, run_worker, &workers[count]);
        count += failure == 0;
    }
    await_workers(work, workers, count);

    const bool ok = count > 0 ? all_succeeded(workers, count, error)
                              : error_set(error, "cannot start a thread: %s", strerror(failure));

    sem_destroy(&work->ended);
    free(workers);
    return ok;
}

static bool allocate_runs(const struct sweep *sweep, struct sweep_results *results)
{
    const size_t count = sweep->seed_count * sweep->policy_count;

    results->runs = array_create(count, sizeof *results->runs);
    for (size_t i = 0; results->runs && i < count; i++) {
        struct run_result *run = &results->runs[results->run_count++];

        run->policy = sweep->policies[i % sweep->policy_count]->name;
        run->seed = sweep->first_seed + i / sweep->policy_count;
        run->job_count = sweep->scenario->job_count;
        run->queue_p99_bytes = NAN;
        run->jobs = array_create(run->job_count, sizeof *run->jobs);
        run->transfer_count = sweep->scenario->transfer_count;
        run->transfers = array_create(run->transfer_count, sizeof *run->transfers);
        if (!run->jobs || !run->transfers)
            return false;
    }
    return results->runs;
}

static void add_solo_times(const struct work *work)
{
    for (size_t i = 0; i < work->results->run_count; i++) {
        const struct run_result *run = &work->results->runs[i];
        const struct job_result *alone =
            &work->alone[i / work->sweep->policy_count * run->job_count];

        for (size_t job = 0; job < run->job_count; job++) {
            run->jobs[job].solo_iteration_s = alone[job].iteration_s;
            run->jobs[job].solo_comm_s = alone[job].comm_s;
        }
    }
}

bool sweep_run(const struct sweep *sweep, struct sweep_results *results, struct error *error)
{
    struct work work = {
        .sweep = sweep,
        .results = results,
        .alone = array_create(sweep->seed_count * sweep->scenario->job_count, sizeof *work.alone),
        .task_count = sweep->seed_count * (sweep->policy_count + 1),
    };
    const bool ok = work.alone && allocate_runs(sweep, results) ? run_workers(&work, error)
                                                                : error_no_memory(error);

    if (ok)
        add_solo_times(&work);
    free(work.alone);
    return ok;
}

void sweep_results_clear(struct sweep_results *results)
{
    for (size_t i = 0; i < results->run_count; i++)
        run_result_clear(&results->runs[i]);
    free(results->runs);
    *results = (struct sweep_results){0};
}
