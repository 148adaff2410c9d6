/* The memory through which a job's ranks and their supervisor communicate. Private to this folder.
 */
#pragma once

#include "testbed/histogram.h"
#include "testbed/training/training.h"

/* Set in `begun` when no further iteration may begin. */
#define NO_MORE_ITERATIONS (UINT64_C(1) << 63)

struct shared_state {
    /* Fixed before a rank starts. */
    uint32_t rank_count;
    int log_fd; /* or -1 */

    /* The rest is accessed atomically. Times are sums over the ranks. */
    uint32_t connected_ranks;
    uint32_t finished_ranks;
    int64_t epoch_ns; /* 0 until the start */
    int64_t released_ns;
    uint64_t begun; /* iterations. The first rank to reach the next one decides for all. */
    int64_t active_until_ns;

    uint64_t counted; /* iterations, times the ranks */
    int64_t iteration_ns;
    int64_t comm_ns;
    int64_t late_ns;
    int64_t compute_ns;
    int64_t data_wait_ns;
    int64_t checkpoint_wait_ns;
    struct histogram comm_histogram;

    struct training_stream streams[]; /* access by access, then host by host */
};

static inline struct shared_state *shared_state_of(const struct training *training)
{
    return training->shared.memory;
}
