/*
 * The steps that the time of day has taken, as when NTP sets it.
 *
 * Records and the store count steady time, which begins as the time of day and never steps. The
 * skew is what the wall clock shows beyond that. A zeroed one has never stepped.
 */
#pragma once

#include "common/wire/message.h"

/* A sound clock steps once, at boot. Of one that flaps, the oldest steps are forgotten. */
#define WALL_CLOCK_MAX_STEPS 256

struct wall_clock {
    struct wall_clock_step {
        int64_t steady_ns;
        int64_t skew_ns; /* from then on */
    } steps[WALL_CLOCK_MAX_STEPS];
    size_t count;
};

/* Steps must be added in their order. One that changes nothing is ignored. */
void wall_clock_step(struct wall_clock *clock, int64_t steady_ns, int64_t skew_ns);

int64_t wall_clock_skew_at(const struct wall_clock *clock, int64_t steady_ns);

/*
 * The skew when the clock showed this time of day, between two steady times. If it did so twice the
 * later counts. If it never did, the last setting counts that puts the time between them.
 */
int64_t wall_clock_skew_showing(const struct wall_clock *clock, int64_t unix_ns, int64_t first_ns,
                                int64_t last_ns);

/* Turns its steady times into times of day. Its episodes must be the caller's to change. */
void wall_clock_shift(struct explanation *explanation, int64_t skew_ns);
