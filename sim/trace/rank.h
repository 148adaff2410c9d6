/* What one rank did, as a reader finds it. The functions' callers add the place to errors. */
#pragma once

#include "common/base/clock.h"
#include "common/base/collective.h"
#include "common/input/notes.h"
#include "sim/trace/group.h"

/* Of a rank's calls, and of a job's iteration. */
#define TRACE_MAX_COLLECTIVES 4000000

/* Readers refuse or clamp what is larger, so that sums cannot overflow. */
#define TRACE_MAX_BYTES 1e15
#define TRACE_LONGEST_NS (1000000 * SECOND_NS)

/* Which times a file gives. */
enum trace_timing {
    TIMING_NONE,
    TIMING_ITERATION, /* only how long an iteration lasts */
    TIMING_CALLS,     /* also when each call was made */
    TIMING_KERNELS,   /* when each collective ran, and when compute stopped for it */
};

struct trace_times {
    int64_t start_ns;
    int64_t end_ns;      /* equal to the start where its time is not part of the timeline */
    int64_t awaited_ns;  /* when compute stops for it; NEVER_NS for the end of the iteration */
    int64_t shortest_ns; /* the least that any like it was measured to take, or 0 */
};

struct trace_call {
    uint64_t bytes; /* the whole buffer */
    struct trace_times times;
    uint32_t group;
    int32_t distance;  /* from a send's place in the set to its receiver's; or the root's place */
    uint32_t buffer;   /* a hash of the send buffer's address, or 0 */
    uint32_t sequence; /* as Inspector numbers it, or 0 */
    uint32_t first_split; /* an all-to-all has splits only where its peers get unequal parts */
    uint32_t split_count;
    uint8_t kind;            /* an enum collective_kind */
    bool is_receive : 1;     /* the receiving end of a send, or of a gather */
    bool wraps : 1;          /* the send passes from one end of the set round to the other */
    bool joins_previous : 1; /* it is a send or receive in one batch with the call before it */
    bool is_one_way : 1;     /* it is the root's part in a scatter or a gather, made of sends */
    bool is_one_part : 1;    /* the whole buffer is `bytes` for each rank of the set */
};

/* What an all-to-all sends to the rank so many places on. */
struct trace_split {
    int32_t distance;
    uint64_t bytes;
};

/* A span of time, and the calls that were made in it. */
struct trace_span {
    int64_t start_ns;
    int64_t end_ns;
    size_t first;
    size_t count;
};

struct trace_rank {
    char *path;
    struct notes notes;
    const char *advice; /* why traffic that it shows was left out, or NULL */
    uint32_t number;
    bool is_numbered_by_name; /* of its file */
    uint32_t job_ranks;       /* 0 where its file does not say */
    uint32_t gpus_per_host;   /* likewise */
    uint64_t host;            /* a hash of its host's name, or 0 */
    enum trace_timing timing;
    int64_t tick_ns; /* TIMING_CALLS: the precision of the times */

    struct trace_call *calls; /* in the order made; in the end, those of one iteration */
    size_t call_count;
    size_t call_capacity;
    struct trace_split *splits;
    size_t split_count;
    size_t split_capacity;
    struct trace_span *steps; /* where the file marks them */
    size_t step_count;
    struct trace_span whole;

    /* The whole file: each collective once, with the bytes of the rank's input buffer. */
    uint64_t counts[COLLECTIVE_KINDS];
    uint64_t bytes[COLLECTIVE_KINDS];
    size_t group_count;

    /* A reader whose file is a single iteration sets the first two. */
    size_t iteration_count;
    int64_t iteration_ns;
    int64_t measured_ns; /* of the typical iteration, or 0 where none was timed */
    double jitter;
};

bool rank_add_call(struct trace_rank *rank, const struct trace_call *call, struct error *error);

/* For a collective. Sends and receives are counted later, by rank_join_sends(). */
void rank_count(struct trace_rank *rank, enum collective_kind kind, uint64_t input_bytes);

/* Adds to the splits that rank_split_alltoall() will give a call. */
bool rank_add_split(struct trace_rank *rank, int64_t distance, uint64_t bytes, struct error *error);

/*
 * Makes the call an all-to-all of the splits from `first` on, in a set of that size. Its bytes
 * become those of an even one that sends as much to other ranks.
 */
void rank_split_alltoall(struct trace_rank *rank, struct trace_call *call, size_t first,
                         uint32_t size);

/* Of the calls from `first` up to `end`. */
double rank_bytes_between(const struct trace_rank *rank, size_t first, size_t end);

void rank_clear(struct trace_rank *rank);
