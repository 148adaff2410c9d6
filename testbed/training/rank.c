#include "testbed/training/rank.h"

#include "common/base/array.h"
#include "common/base/random.h"
#include "common/gate/gate.h"
#include "sim/scenario/access.h"
#include "testbed/training/span_log.h"

#include <inttypes.h>
#include <stdlib.h>

/* How often a rank polls for its supervisor's signal to start, or to leave. */
#define POLL_INTERVAL_NS (5 * MILLISECOND_NS)

/* In a rehearsal, each rank's compute also varies by itself, by this part of its job's jitter. */
#define OWN_JITTER_FRACTION 0.5

/* Of one iteration. */
struct tally {
    int64_t late_ns;
    int64_t compute_ns;
    int64_t data_wait_ns;
    int64_t checkpoint_wait_ns;
};

/* A step's collective in this iteration. */
struct flight {
    int64_t enqueued_ns;
    int64_t done_ns; /* 0 until it has been waited for */
};

struct rank {
    const struct training *training;
    const struct scenario_job *script;
    const struct collectives *collectives;
    struct shared_state *shared;
    uint32_t number;
    struct rank_faults *faults;
    struct random luck;
    struct flight *flights; /* for each step */
    int64_t *idle_since_ns; /* for each group */
    struct access_progress accesses[JOB_MAX_ACCESSES];

    /* The GPU's time. It goes on as soon as a step ends, however late this thread wakes. */
    int64_t clock_ns;
    struct tally tally;
};

void rank_note_wakeup(const struct training *training, int64_t due_ns)
{
    const int64_t lost_ns = clock_now_ns() - due_ns - BUCKET_BURST_NS;

    if (lost_ns > 0)
        fetch_and_add(&shared_state_of(training)->late_ns, lost_ns);
}

static int64_t await_signal(const int64_t *time_ns)
{
    while (load_acquire(time_ns) == 0)
        clock_sleep_until(clock_now_ns() + POLL_INTERVAL_NS);
    return load_relaxed(time_ns);
}

static void mark_active_until(const struct rank *rank, int64_t end_ns)
{
    int64_t shown_ns = load_relaxed(&rank->shared->active_until_ns);

    while (shown_ns < end_ns &&
           !compare_and_swap(&rank->shared->active_until_ns, &shown_ns, end_ns)) {
    }
}

static void compute_until(struct rank *rank, int64_t end_ns)
{
    mark_active_until(rank, end_ns);
    clock_sleep_until(end_ns);
    rank->clock_ns = end_ns;
}

static bool takes_part(const struct rank *rank, size_t step)
{
    return rank->script->steps[step].type == STEP_COLLECTIVE &&
           rank->collectives->takes_part(rank->collectives->state, step);
}

static void log_span(const struct rank *rank, size_t step, int64_t begin_ns, int64_t end_ns)
{
    const struct training *training = rank->training;
    const int64_t epoch_ns = load_relaxed(&rank->shared->epoch_ns);
    const struct logged_span span = {training->index, step, begin_ns - epoch_ns, end_ns - epoch_ns};

    if (training->log.memory && rank->number == 0)
        span_log_add(training->log.memory, &span);
}

static bool await_step(struct rank *rank, size_t step, struct error *error)
{
    struct flight *flight = &rank->flights[step];

    if (!takes_part(rank, step) || flight->done_ns != 0)
        return true;
    if (!rank->collectives->wait(rank->collectives->state, step, &flight->done_ns, error))
        return false;
    rank->clock_ns = clock_later(rank->clock_ns, flight->done_ns);
    mark_active_until(rank, rank->clock_ns);
    return true;
}

static void await_stream(struct rank *rank, const struct training_stream *stream, uint64_t count)
{
    if (load_acquire(&stream->ended) >= count)
        return;
    while (load_acquire(&stream->ended) < count) {
        mark_active_until(rank, clock_now_ns());
        clock_sleep_until(clock_now_ns() + TRAINING_STREAM_NAP_NS);
    }
    rank->clock_ns = clock_later(rank->clock_ns, load_relaxed(&stream->ended_ns));
}

/* A host's first rank signals that host's stream, and every rank waits for every host. */
static void pass_access(struct rank *rank, uint32_t index)
{
    const struct scenario_job *script = rank->script;
    const struct access *access = &script->accesses[index];
    struct access_progress *progress = &rank->accesses[index];
    struct training_stream *own =
        training_stream(rank->training, index, rank->number / script->gpus_per_host);

    if (!access_pass(access, progress, rank->clock_ns))
        return;
    if (rank->number % script->gpus_per_host == 0) {
        store_relaxed(&own->used_ns, progress->used_ns);
        store_release(&own->uses, progress->uses);
    }
    for (size_t host = 0; host < script->host_count; host++)
        await_stream(rank, training_stream(rank->training, index, host),
                     access_awaited(access, progress));
    if (access->is_write)
        rank->tally.checkpoint_wait_ns += rank->clock_ns - progress->used_ns;
    else
        rank->tally.data_wait_ns += rank->clock_ns - progress->used_ns;
}

static void hang_if_told(struct rank *rank)
{
    while (load_relaxed(&rank->faults->hangs)) {
        clock_sleep_until(clock_now_ns() + POLL_INTERVAL_NS);
        rank->clock_ns = clock_now_ns();
    }
}

static void pause_if_told(struct rank *rank, uint64_t iteration)
{
    const int64_t start_ns = rank->clock_ns;

    while (iteration > 0 && load_acquire(&rank->shared->pause_iteration) == iteration &&
           rank->clock_ns - start_ns < load_relaxed(&rank->shared->pause_ns)) {
        clock_sleep_until(clock_now_ns() + POLL_INTERVAL_NS);
        rank->clock_ns = clock_now_ns();
    }
}

static struct collective_call choose_call(const struct rank *rank, const struct step *step)
{
    struct collective_call call = {rank->script->traffic[step->traffic].kind, step->bytes};

    if (load_relaxed(&rank->faults->mistake) == RANK_MISTAKE_NONE ||
        !training_can_mistake(rank->script, step))
        return call;
    if (fetch_and_store(&rank->faults->mistake, RANK_MISTAKE_NONE) == RANK_MISTAKE_SIZE)
        call.bytes /= 2;
    else
        call.kind = call.kind == COLLECTIVE_ALLREDUCE ? COLLECTIVE_ALLGATHER : COLLECTIVE_ALLREDUCE;
    return call;
}

static double draw_jitter(struct rank *rank, uint64_t iteration)
{
    const struct training *training = rank->training;
    const double jitter =
        scenario_jitter(training->scenario, training->index, training->seed, iteration);

    if (!rank->shared->is_rehearsal)
        return jitter;
    return jitter * random_jitter(&rank->luck, OWN_JITTER_FRACTION * rank->script->jitter);
}

static bool run_step(struct rank *rank, size_t index, double jitter, struct error *error)
{
    const struct step *step = &rank->script->steps[index];

    if (step->type == STEP_WAIT)
        return await_step(rank, step->awaited, error);
    if (step->type == STEP_ACCESS)
        pass_access(rank, step->access);
    if (step->type == STEP_COMPUTE) {
        const double factor = jitter * (1 + load_relaxed(&rank->faults->slowdown_ppm) / 1e6);
        const int64_t end_ns = rank->clock_ns + (int64_t)((double)step->compute_ns * factor);

        log_span(rank, index, rank->clock_ns, end_ns);
        rank->tally.compute_ns += end_ns - rank->clock_ns;
        compute_until(rank, end_ns);
    }
    if (!takes_part(rank, index))
        return true;
    hang_if_told(rank);
    rank->flights[index] = (struct flight){.enqueued_ns = clock_now_ns()};
    rank->tally.late_ns += rank->flights[index].enqueued_ns - rank->clock_ns;
    return rank->collectives->enqueue(rank->collectives->state, index, choose_call(rank, step),
                                      error) &&
           (step->is_async || await_step(rank, index, error));
}

/* A collective is ready once it has been enqueued and those before it on its group have ended. */
static int64_t sum_comm_ns(const struct rank *rank)
{
    const struct scenario_job *script = rank->script;
    int64_t comm_ns = 0;

    for (size_t i = 0; i < script->step_count; i++) {
        if (!takes_part(rank, i))
            continue;

        const struct flight *flight = &rank->flights[i];
        int64_t *idle_ns = &rank->idle_since_ns[script->traffic[script->steps[i].traffic].group];
        const int64_t ready_ns = clock_later(flight->enqueued_ns, *idle_ns);

        log_span(rank, i, ready_ns, flight->done_ns);
        comm_ns += flight->done_ns - ready_ns;
        *idle_ns = flight->done_ns;
    }
    return comm_ns;
}

static bool run_iteration(struct rank *rank, uint64_t iteration, int64_t stop_ns,
                          struct error *error)
{
    const double jitter = draw_jitter(rank, iteration);
    const int64_t start_ns = rank->clock_ns;
    struct shared_state *shared = rank->shared;

    rank->tally = (struct tally){0};
    for (size_t i = 0; i < rank->script->step_count; i++) {
        if (!run_step(rank, i, jitter, error))
            return false;
    }
    for (size_t i = 0; i < rank->script->step_count; i++) {
        if (!await_step(rank, i, error))
            return false;
    }

    const int64_t comm_ns = sum_comm_ns(rank);

    /* After its stop, contenders may have ended, which would make the job look faster. */
    if (rank->clock_ns <= stop_ns) {
        fetch_and_add(&shared->iteration_ns, rank->clock_ns - start_ns);
        fetch_and_add(&shared->comm_ns, comm_ns);
        fetch_and_add(&shared->late_ns, rank->tally.late_ns);
        fetch_and_add(&shared->compute_ns, rank->tally.compute_ns);
        fetch_and_add(&shared->data_wait_ns, rank->tally.data_wait_ns);
        fetch_and_add(&shared->checkpoint_wait_ns, rank->tally.checkpoint_wait_ns);
        histogram_add(&shared->comm_histogram, (uint64_t)comm_ns);
        fetch_and_add(&shared->counted, 1);
    }
    return true;
}

/* Every rank must come to the same end, or some would wait for ever in a collective. */
static bool agree_on_end(struct rank *rank, uint64_t iteration, bool *is_over, struct error *error)
{
    uint64_t undecided = iteration;

    if (rank->collectives->vote) {
        if (!rank->collectives->vote(rank->collectives->state, is_over, error))
            return false;
        rank->clock_ns = clock_now_ns();
    }
    compare_and_swap(&rank->shared->begun, &undecided,
                     *is_over ? iteration | NO_MORE_ITERATIONS : iteration + 1);
    *is_over = iteration >= (load_relaxed(&rank->shared->begun) & ~NO_MORE_ITERATIONS);
    return true;
}

static bool iterate(struct rank *rank, int64_t epoch_ns, struct error *error)
{
    const struct training *training = rank->training;
    const uint64_t limit = rank->script->iterations;
    const int64_t stop_ns = epoch_ns + rank->script->stop_ns;
    const int64_t start_ns =
        epoch_ns + scenario_start_ns(training->scenario, training->index, training->seed);

    compute_until(rank, clock_earlier(start_ns, stop_ns));
    for (uint64_t iteration = 0;; iteration++) {
        pause_if_told(rank, iteration);

        bool is_over = rank->clock_ns >= stop_ns || (limit > 0 && iteration == limit);

        if (!agree_on_end(rank, iteration, &is_over, error))
            return false;
        if (is_over)
            return true;
        if (!run_iteration(rank, iteration, stop_ns, error))
            return error_wrap(error, "iteration %" PRIu64 ": ", iteration + 1);
    }
}

static _Noreturn void outlive_failure(const struct rank *rank, struct error *error)
{
    error_prepend(error, "rank %" PRIu32 ": ", rank->number);
    training_note_failure(rank->training, error);
    for (;;)
        pause();
}

static bool live(struct rank *rank, struct error *error)
{
    store_relaxed(&rank->faults->pid, getpid());
    fetch_and_add(&rank->shared->connected_ranks, 1);
    if (!iterate(rank, await_signal(&rank->shared->epoch_ns), error)) {
        if (rank->shared->is_rehearsal)
            outlive_failure(rank, error);
        return false;
    }
    fetch_and_add(&rank->shared->finished_ranks, 1);
    await_signal(&rank->shared->released_ns);
    return true;
}

bool rank_train(const struct training *training, uint32_t number,
                const struct collectives *collectives, struct error *error)
{
    const struct scenario_job *script = training_script(training);
    struct rank rank = {
        .training = training,
        .script = script,
        .collectives = collectives,
        .shared = shared_state_of(training),
        .number = number,
        .faults = training_faults(training, number),
        .luck = {random_mix(random_mix(training->seed, training->index), number)},
        .flights = array_create(script->step_count, sizeof *rank.flights),
        .idle_since_ns = array_create(script->group_count, sizeof *rank.idle_since_ns),
    };
    const bool has_run =
        rank.flights && rank.idle_since_ns ? live(&rank, error) : error_no_memory(error);

    free(rank.flights);
    free(rank.idle_since_ns);
    return has_run;
}
