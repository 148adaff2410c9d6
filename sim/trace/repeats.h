/* Finding the iterations of a rank whose file does not mark them. */
#pragma once

#include "sim/trace/rank.h"

/* Release `starts` with free(). */
struct trace_period {
    size_t *starts; /* the first call of each repeat, and then the end of the last */
    size_t repeats;
    size_t length; /* of a repeat, not counting tiny calls */
    double extent; /* the repeats, with the part of one that may follow them */

    /* Calls that interrupt the repeats, as a checkpoint's do. They lie among the starts. */
    size_t extra_count;
    double extra_bytes;
};

/* Calls below this size are a loss or a flag, which need not come in every iteration. */
uint64_t rank_tiny_bytes(const struct trace_rank *rank);

/*
 * The sequence of calls whose repeats cover most of the rank's, and at least half of them; or else
 * one that does so with some sizes varying; or else all of them, once. The rank must have calls.
 * False when memory runs out.
 */
bool rank_find_period(const struct trace_rank *rank, struct trace_period *period);

/*
 * Calls that are made in bursts, with most of the time between the bursts, are an iteration each
 * burst however alike they are. Does nothing unless every burst has as many repeats.
 */
void repeats_follow_bursts(struct trace_period *period, const struct trace_rank *rank);

/* Takes each `times` repeats as one. */
void repeats_lengthen(struct trace_period *period, size_t times);
