/*
 * The last few seconds of a pattern's work, tick by tick. Counters describe the past, so they must
 * be compared with what was being sent then. Work is in seconds at solo speed. A zeroed trail is
 * empty.
 */
#pragma once

#include "common/base/clock.h"

#include <stdbool.h>

/* About the interval between reports of progress: nothing finer is known. */
#define TRAIL_TICK_NS (25 * MILLISECOND_NS)

/* Enough for a switch that is scraped every five seconds, and answers in one. */
#define TRAIL_TICKS 256

struct trail_tick {
    float done_s;
    float expected_s; /* from its orders, its known rivals and the best that it has ever done */
};

struct trail {
    int64_t newest; /* a tick's number is its time over TRAIL_TICK_NS */
    struct trail_tick ticks[TRAIL_TICKS];
};

/* Spreads work evenly over a span of time, which ends no earlier than the last one did. */
void trail_add(struct trail *trail, int64_t from_ns, int64_t to_ns, double done_s,
               double expected_s);

/* Adds so much of the work done in another trail, which is no newer than `now_ns`. */
void trail_absorb(struct trail *trail, const struct trail *other, double share, int64_t now_ns);

/* The work done in a span of time. */
double trail_done_s(const struct trail *trail, int64_t from_ns, int64_t to_ns);

static inline struct trail_tick trail_at(const struct trail *trail, int64_t tick)
{
    const bool is_kept = tick >= 0 && tick <= trail->newest && tick > trail->newest - TRAIL_TICKS;

    return is_kept ? trail->ticks[tick % TRAIL_TICKS] : (struct trail_tick){0, 0};
}
