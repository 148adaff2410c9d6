/*
 * Recovers what a job did between its collectives, without the delays that it suffered.
 *
 * Between issuing one collective and the next, a job computes, perhaps waits for some that are
 * outstanding, and computes again:
 *
 *     issued[j] = max(issued[j - 1] + before, done[those awaited]) + after
 *     ready[j]  = max(issued[j], done[the one before it on its stream])
 *
 * Contention moves `done` about from one iteration to the next, and that shows what `ready` hangs
 * on. Each interval gets the explanation that fits the iterations best; where several fit, the job
 * is taken to block.
 */
#pragma once

#include "sim/replay/cycle.h"

struct interval {
    int64_t before_ns;
    const size_t *awaited; /* places */
    size_t awaited_count;
    int64_t after_ns;
};

struct timeline {
    /* The one that leads to each place. The first leads from the last, and awaits all unlisted. */
    struct interval *intervals;
    size_t *awaited; /* the intervals' lists, end to end */
    size_t awaited_count;
    double jitter;
};

/* False when memory runs out; clear the timeline either way. */
bool timeline_fit(struct timeline *timeline, const struct cycle *cycle);
void timeline_clear(struct timeline *timeline);
