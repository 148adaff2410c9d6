#include "testbed/training/training.h"

#include "testbed/training/board.h"
#include "testbed/training/span_log.h"

#include <fcntl.h>
#include <math.h>

static size_t board_bytes(const struct training *training)
{
    const struct scenario_job *script = training_script(training);

    return sizeof(struct board) +
           script->access_count * script->host_count * sizeof(struct training_stream);
}

bool training_create(struct training *training, uint32_t rank_count, const struct shared_file *log)
{
    if (!shared_file_create(&training->board, board_bytes(training)) ||
        (log && !shared_file_map(&training->log, fcntl(log->fd, F_DUPFD_CLOEXEC, 0), log->bytes)))
        return false;
    board_of(training)->rank_count = rank_count;
    board_of(training)->log_fd = log ? training->log.fd : -1;
    return true;
}

int training_bequeath(const struct training *training)
{
    if (training->log.memory)
        fcntl(training->log.fd, F_SETFD, 0);
    fcntl(training->board.fd, F_SETFD, 0);
    return training->board.fd;
}

bool training_attach(struct training *training, int board_fd, struct error *error)
{
    if (!shared_file_map(&training->board, board_fd, board_bytes(training)))
        return error_set(error, "descriptor %d is no board of this release's `tactus testbed`",
                         board_fd);

    const int log_fd = board_of(training)->log_fd;

    return log_fd < 0 || shared_file_map(&training->log, log_fd, sizeof(struct span_log)) ||
           error_set(error, "cannot map the testbed's timeline");
}

void training_clear(struct training *training)
{
    shared_file_close(&training->log);
    shared_file_close(&training->board);
}

struct training_stream *training_stream(const struct training *training, uint32_t access,
                                        size_t host)
{
    return &board_of(training)->streams[access * training_script(training)->host_count + host];
}

bool training_is_connected(const struct training *training)
{
    return load_acquire(&board_of(training)->connected_ranks) == board_of(training)->rank_count;
}

void training_start(struct training *training, int64_t epoch_ns)
{
    store_relaxed(&board_of(training)->active_until_ns, epoch_ns);
    store_release(&board_of(training)->epoch_ns, epoch_ns);
}

void training_stop(struct training *training)
{
    __atomic_fetch_or(&board_of(training)->begun, BOARD_CLOSED, __ATOMIC_SEQ_CST);
}

int64_t training_active_until_ns(const struct training *training)
{
    return load_relaxed(&board_of(training)->active_until_ns);
}

bool training_is_finished(const struct training *training)
{
    return load_acquire(&board_of(training)->finished_ranks) == board_of(training)->rank_count;
}

void training_release(struct training *training)
{
    store_release(&board_of(training)->released_ns, clock_now_ns());
}

static double mean_s(const int64_t *sum_ns, uint64_t count)
{
    return count > 0 ? clock_seconds(load_relaxed(sum_ns)) / (double)count : NAN;
}

struct training_measures training_measure(const struct training *training)
{
    const struct board *board = board_of(training);
    const uint64_t counted = load_relaxed(&board->counted);
    const uint64_t iterations = counted / board->rank_count;
    const uint64_t samples = iterations > 0 ? counted : 0;

    return (struct training_measures){
        .result = {.name = training_script(training)->name,
                   .iterations = iterations,
                   .iteration_s = mean_s(&board->iteration_ns, samples),
                   .comm_s = mean_s(&board->comm_ns, samples),
                   .comm_p99_s = histogram_percentile(&board->comm_histogram, 0.99) / 1e9,
                   .compute_s = mean_s(&board->compute_ns, samples),
                   .data_wait_s = mean_s(&board->data_wait_ns, samples),
                   .checkpoint_wait_s = mean_s(&board->checkpoint_wait_ns, samples),
                   .held_s = NAN,
                   .solo_iteration_s = NAN,
                   .solo_comm_s = NAN},
        .begun_iterations = load_relaxed(&board->begun) & ~BOARD_CLOSED,
        .late_s = mean_s(&board->late_ns, samples),
    };
}
