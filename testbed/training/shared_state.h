/* The memory through which a job's ranks, its storage streams and its supervisor communicate. */
#pragma once

#include "common/base/error.h"
#include "testbed/histogram.h"

/* Set in `begun` when no further iteration may begin. */
#define NO_MORE_ITERATIONS (UINT64_C(1) << 63)

/*
 * What a host's ranks share with the process that makes one of its accesses. Each time is written
 * before the count above it is released.
 */
struct training_stream {
    uint64_t uses; /* see struct access_progress */
    int64_t used_ns;
    uint64_t ended; /* transfers; UINT64_MAX once the job's stop has cut one short */
    int64_t ended_ns;
};

enum rank_mistake {
    RANK_MISTAKE_NONE,
    RANK_MISTAKE_KIND,
    RANK_MISTAKE_SIZE,
};

/* The faults that a rehearsal has given one rank. All of it is accessed atomically. */
struct rank_faults {
    int32_t pid; /* written by the rank, before it counts as connected */
    uint32_t hangs;
    uint32_t mistake;      /* an enum rank_mistake, which the rank resets as it makes it */
    uint32_t slowdown_ppm; /* added to its compute */
};

struct shared_state {
    /* Fixed before a rank starts. */
    uint32_t rank_count;
    int log_fd;        /* or -1 */
    bool is_rehearsal; /* ranks outlive a failure, and have some jitter of their own */

    /* Written once, by whoever first raises `failures`, before it releases `has_failure`. */
    struct error failure;

    /* The rest is accessed atomically. Times are sums over the ranks. */
    uint32_t connected_ranks;
    uint32_t finished_ranks;
    int64_t epoch_ns; /* 0 until the start */
    int64_t released_ns;
    uint64_t begun; /* iterations. The first rank to reach the next one decides for all. */
    int64_t active_until_ns;
    uint64_t pause_iteration; /* before which the ranks idle; 0 for none */
    int64_t pause_ns;
    uint32_t failures;
    uint32_t has_failure;

    uint64_t counted; /* iterations, times the ranks */
    int64_t iteration_ns;
    int64_t comm_ns;
    int64_t late_ns;
    int64_t compute_ns;
    int64_t data_wait_ns;
    int64_t checkpoint_wait_ns;
    struct histogram comm_histogram;

    /* Access by access, then host by host. A struct rank_faults for each rank follows them. */
    struct training_stream streams[];
};
