/*
 * A trace: what a job did, read from some other tool's files (docs/traces.md). It is made in
 * these steps:
 *
 *   a reader       adds each rank that its file holds, with that rank's calls (rank.h)
 *   sends.c        turns batches of sends into all-to-alls, and finds rings
 *   iteration.c    cuts each rank's calls down to one typical iteration
 *   merge.c        lines the ranks' calls up as the job's collectives
 *
 * A rank that no file holds is taken to do as the nearest one before it that is there.
 * sim/scenario/trace_job.h makes a job of the result.
 */
#pragma once

#include "common/input/source.h"
#include "sim/trace/rank.h"

/* One rank's share in a collective. */
struct trace_part {
    uint64_t bytes;
    uint32_t rank; /* an index into the trace's */
    uint32_t group;
    int32_t distance; /* as a call's; for an all-to-all, 0 where it is even */
    bool wraps;
    bool is_receive; /* it is known only from its receiver, which is this rank */
    bool is_one_way; /* as a call's */
};

/* Times count from the start of the iteration. */
struct trace_collective {
    enum collective_kind kind;
    uint64_t bytes;   /* the largest buffer of any rank */
    bool is_one_part; /* the whole buffer is `bytes` for each rank of the set */
    bool
        is_pairwise; /* each part is a rank's own sending; else a set runs as its first part says */
    bool joins_previous; /* it runs beside the one before it */
    struct trace_times times;
    struct trace_part *parts; /* at least one */
    size_t part_count;
};

/* Set `notes` and zero the rest. */
struct trace {
    struct notes *notes;
    const struct trace_format *format;
    const char *path;
    uint32_t rank_count;    /* 0 where unknown */
    uint32_t min_ranks;     /* what the groups need; the job's count must be a multiple */
    uint32_t gpus_per_host; /* 0 where unknown */
    struct trace_groups groups;
    struct trace_rank *ranks; /* those that the files hold, in order */
    size_t traced_count;
    size_t traced_capacity;
    struct call_log *log; /* while logs are being read */

    /* One iteration. */
    const struct trace_rank *lead; /* the busiest, whose times it has; NULL if none has calls */
    struct trace_collective *collectives;
    size_t collective_count;
    struct trace_part *parts;
};

enum trace_outcome {
    TRACE_FAILED,
    TRACE_NOT_OURS, /* it only looked like this format; the error says why */
    TRACE_NO_CALLS,
    TRACE_READ,
};

struct trace_format {
    const char *name;
    const char *advice; /* for a file that holds no collectives, or "" */
    bool is_whole_job;  /* a file describes every rank, and has no receives */
    bool (*recognises)(const struct source *source);
    enum trace_outcome (*read)(struct trace *trace, struct source *source, struct error *error);
};

extern const struct trace_format kineto_trace;
extern const struct trace_format nccl_log_trace;
extern const struct trace_format inspector_trace;
extern const struct trace_format chakra_trace;
extern const struct trace_format aicb_trace;

void trace_clear(struct trace *trace);

/* The index of the traced rank that this one does as. */
size_t trace_stand_in(const struct trace *trace, uint32_t rank);

/* The rest is for readers. */

/* It is numbered after those before it. The pointer holds until the next is added. */
struct trace_rank *trace_add_rank(struct trace *trace, const char *path, struct error *error);

/* What reading a file came to, given whether it succeeded and the rank that it filled. */
enum trace_outcome trace_outcome_of(bool ok, const struct trace_rank *rank);
