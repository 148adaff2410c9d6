/*
 * Notices that the scheduler's own process has stalled, as on a host that swaps.
 *
 * Each stall costs the jobs a second without orders, until their agents have failed over. So a
 * scheduler that stalls on and off calls itself unsteady, and agents then prefer a standby.
 */
#pragma once

#include "common/base/clock.h"

/* A gap between two calls that is this long is a stall. Agents give up a little later. */
#define STALL_NS SECOND_NS

/* Two stalls within this time make a scheduler unsteady, until as long has passed without one. */
#define STALL_MEMORY_NS (300 * SECOND_NS)

/* Set `awake_ns`, and zero the rest. */
struct stalls {
    int64_t awake_ns;
    int64_t remembered_until_ns;
    bool is_unsteady;
};

/* Call whenever the scheduler is given the time. */
static inline void stalls_note_time(struct stalls *stalls, int64_t now_ns)
{
    const bool remembers = now_ns < stalls->remembered_until_ns;

    stalls->is_unsteady &= remembers;
    if (now_ns - stalls->awake_ns >= STALL_NS) {
        stalls->is_unsteady = remembers;
        stalls->remembered_until_ns = now_ns + STALL_MEMORY_NS;
    }
    stalls->awake_ns = now_ns;
}
