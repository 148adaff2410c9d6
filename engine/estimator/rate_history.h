/*
 * The last few seconds of a sender's work, tick by tick. Counters describe the past, so they must
 * be compared with what was being sent then. Work is in seconds at solo speed. A zeroed history is
 * empty.
 */
#pragma once

#include "common/base/clock.h"

#include <stdbool.h>

/* About the interval between reports of progress: nothing finer is known. */
#define HISTORY_TICK_NS (25 * MILLISECOND_NS)

/* Enough for a switch that is scraped every five seconds, and answers in one. */
#define HISTORY_TICKS 256

struct history_tick {
    float done_s;
    float expected_s; /* from its orders, its known contenders and the best that it has ever done */
    float allowed_s;  /* from the first two alone */
    float top_speed;  /* the best mean speed of the whole collectives that ended in it */
};

struct rate_history {
    int64_t newest; /* a tick's number is its time divided by HISTORY_TICK_NS */
    struct history_tick ticks[HISTORY_TICKS];
};

/* Spreads work evenly over a span of time, which ends no earlier than the last one did. */
void history_add(struct rate_history *history, int64_t from_ns, int64_t to_ns,
                 struct history_tick work);

/* A collective has ended, at the end of the span that was last added. */
void history_note_speed(struct rate_history *history, double speed);

/* Adds so much of the work done in another history, which is no newer than `now_ns`. */
void history_absorb(struct rate_history *history, const struct rate_history *other, double share,
                    int64_t now_ns);

/* The work done in a span of time. */
double history_done_s(const struct rate_history *history, int64_t from_ns, int64_t to_ns);

static inline struct history_tick history_at(const struct rate_history *history, int64_t tick)
{
    const bool is_kept =
        tick >= 0 && tick <= history->newest && tick > history->newest - HISTORY_TICKS;

    return is_kept ? history->ticks[tick % HISTORY_TICKS] : (struct history_tick){0};
}
