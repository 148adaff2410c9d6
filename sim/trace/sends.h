/* Sends and receives, which each rank makes on its own, as the patterns that they belong to. */
#pragma once

#include "sim/trace/trace.h"

/* A rank's sends, and its receives, that cover one distance between the job's ranks. */
struct shift {
    uint64_t counts[2]; /* by is_receive */
    uint64_t bytes[2];
    uint64_t wrap_count; /* an interleaved pipeline goes round with only some */
};

/* Whether one batch of sends to so many other ranks is what frameworks make an all-to-all of. */
static inline bool sends_make_alltoall(size_t other_count, bool sends_to_itself)
{
    return other_count > 2 || (other_count > 0 && sends_to_itself);
}

/* Whether the first or the last rank is traced, which would show a ring's last hop. */
bool trace_has_an_end(const struct trace *trace);

/*
 * Makes an all-to-all of each such batch. Gives each other send the shorter way round its set, so
 * that a ring's last hop is like the rest. Counts both.
 */
bool rank_join_sends(const struct trace *trace, struct trace_rank *rank, struct error *error);

/* How many of the job's ranks a send or receive spans, the shorter way round. */
int64_t call_shift(const struct trace *trace, const struct trace_call *call);

/*
 * Fills an empty map from call_shift() to struct shift. Release it with map_free_values(). False
 * when memory runs out.
 */
bool shifts_tally(struct map *shifts, const struct trace *trace, const struct trace_rank *rank);
