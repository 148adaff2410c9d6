#include "testbed/training/training.h"

#include "sim/scenario/job.h"
#include "testbed/training/span_log.h"

#include <fcntl.h>
#include <math.h>

static size_t count_streams(const struct training *training)
{
    return training_script(training)->access_count * training_script(training)->host_count;
}

static size_t shared_state_bytes(const struct training *training)
{
    return sizeof(struct shared_state) + count_streams(training) * sizeof(struct training_stream) +
           job_rank_count(training_script(training)) * sizeof(struct rank_faults);
}

bool training_create(struct training *training, uint32_t rank_count, const struct shared_file *log)
{
    if (!shared_file_create(&training->shared, shared_state_bytes(training)) ||
        (log && !shared_file_map(&training->log, fcntl(log->fd, F_DUPFD_CLOEXEC, 0), log->bytes)))
        return false;
    shared_state_of(training)->rank_count = rank_count;
    shared_state_of(training)->log_fd = log ? training->log.fd : -1;
    return true;
}

int training_share_with_children(const struct training *training)
{
    if (training->log.memory)
        fcntl(training->log.fd, F_SETFD, 0);
    fcntl(training->shared.fd, F_SETFD, 0);
    return training->shared.fd;
}

bool training_attach(struct training *training, int shared_fd, struct error *error)
{
    if (!shared_file_map(&training->shared, shared_fd, shared_state_bytes(training)))
        return error_set(error, "descriptor %d does not come from this release's `tactus testbed`",
                         shared_fd);

    const int log_fd = shared_state_of(training)->log_fd;

    return log_fd < 0 || shared_file_map(&training->log, log_fd, sizeof(struct span_log)) ||
           error_set(error, "cannot map the testbed's timeline");
}

void training_clear(struct training *training)
{
    shared_file_close(&training->log);
    shared_file_close(&training->shared);
}

struct training_stream *training_stream(const struct training *training, uint32_t access,
                                        size_t host)
{
    return &shared_state_of(training)
                ->streams[access * training_script(training)->host_count + host];
}

struct rank_faults *training_faults(const struct training *training, uint32_t rank)
{
    void *first = shared_state_of(training)->streams + count_streams(training);

    return (struct rank_faults *)first + rank;
}

void training_pause(struct training *training, int64_t pause_ns)
{
    struct shared_state *shared = shared_state_of(training);
    const uint64_t begun = load_relaxed(&shared->begun) & ~NO_MORE_ITERATIONS;

    store_relaxed(&shared->pause_ns, pause_ns);
    /* One rank may be passing the very next boundary already. */
    store_release(&shared->pause_iteration, pause_ns > 0 ? begun + 1 : 0);
}

void training_note_failure(const struct training *training, const struct error *failure)
{
    struct shared_state *shared = shared_state_of(training);

    if (fetch_and_add(&shared->failures, 1) > 0)
        return;
    shared->failure = *failure;
    store_release(&shared->has_failure, true);
}

const struct error *training_failure(const struct training *training)
{
    const struct shared_state *shared = shared_state_of(training);

    return load_acquire(&shared->has_failure) ? &shared->failure : NULL;
}

bool training_can_mistake(const struct scenario_job *script, const struct step *step)
{
    if (step->type != STEP_COLLECTIVE)
        return false;

    const struct traffic *traffic = &script->traffic[step->traffic];
    const uint32_t ranks = script->groups[traffic->group].set_size;

    /* NCCL launches nothing for a share of no elements. */
    return !collective_is_p2p(traffic->kind) && ranks > 1 &&
           step->bytes / 2 / ranks >= sizeof(uint32_t);
}

bool training_is_connected(const struct training *training)
{
    return load_acquire(&shared_state_of(training)->connected_ranks) ==
           shared_state_of(training)->rank_count;
}

void training_start(struct training *training, int64_t epoch_ns)
{
    store_relaxed(&shared_state_of(training)->active_until_ns, epoch_ns);
    store_release(&shared_state_of(training)->epoch_ns, epoch_ns);
}

void training_stop(struct training *training)
{
    __atomic_fetch_or(&shared_state_of(training)->begun, NO_MORE_ITERATIONS, __ATOMIC_SEQ_CST);
}

int64_t training_active_until_ns(const struct training *training)
{
    return load_relaxed(&shared_state_of(training)->active_until_ns);
}

bool training_is_finished(const struct training *training)
{
    return load_acquire(&shared_state_of(training)->finished_ranks) ==
           shared_state_of(training)->rank_count;
}

void training_release(struct training *training)
{
    store_release(&shared_state_of(training)->released_ns, clock_now_ns());
}

static double mean_s(const int64_t *sum_ns, uint64_t count)
{
    return count > 0 ? clock_seconds(load_relaxed(sum_ns)) / (double)count : NAN;
}

struct training_measures training_measure(const struct training *training)
{
    const struct shared_state *shared = shared_state_of(training);
    const uint64_t counted = load_relaxed(&shared->counted);
    const uint64_t iterations = counted / shared->rank_count;
    const uint64_t samples = iterations > 0 ? counted : 0;

    return (struct training_measures){
        .result = {.name = training_script(training)->name,
                   .continues_previous = training_script(training)->continues_previous,
                   .iterations = iterations,
                   .iteration_s = mean_s(&shared->iteration_ns, samples),
                   .comm_s = mean_s(&shared->comm_ns, samples),
                   .comm_p99_s = histogram_percentile(&shared->comm_histogram, 0.99) / 1e9,
                   .compute_s = mean_s(&shared->compute_ns, samples),
                   .data_wait_s = mean_s(&shared->data_wait_ns, samples),
                   .checkpoint_wait_s = mean_s(&shared->checkpoint_wait_ns, samples),
                   .held_s = NAN,
                   .solo_iteration_s = NAN,
                   .solo_comm_s = NAN},
        .begun_iterations = load_relaxed(&shared->begun) & ~NO_MORE_ITERATIONS,
        .late_s = mean_s(&shared->late_ns, samples),
    };
}
