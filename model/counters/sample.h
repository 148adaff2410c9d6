/*
 * What counters say of a link: one direction of a cable. Any figure may be unknown, and an unknown
 * one is NAN, never 0.
 */
#pragma once

#include "common/base/port_state.h"

#include <math.h>
#include <stdint.h>

/* Signs of congestion. Their units differ between devices: only none or some can be compared. */
enum link_sign {
    LINK_WAITS,  /* ticks in which the sender had data and no credit */
    LINK_PAUSES, /* pause frames that the sender received */
    LINK_CNPS,   /* congestion notices that the sender obeyed; the cause may be on a later link */
    LINK_MARKS,  /* packets that arrived marked by ECN; the cause may be on an earlier link */
    LINK_SIGNS,
};

struct link_sample {
    int64_t interval_ns; /* what the counts cover; 0 where there are none */
    int64_t age_ns;      /* how long ago the interval ended */
    int64_t lifetime_ns; /* how long after its end it stays valid, if no other sample comes */
    /*
     * On the wire, by anyone. Some devices bring their counters up to date only every few seconds,
     * so one interval may have none and the next more than the speed allows.
     */
    double sent_bytes;
    double speed_bps; /* as negotiated: a shaper or a bad cable can make the capacity less */
    enum port_state state;
    double signs[LINK_SIGNS];
};

/* A sample that knows nothing. Start from it, and set what is known. */
static inline struct link_sample link_sample_unknown(void)
{
    const struct link_sample sample = {0, 0, 0, NAN, NAN, LINK_UNKNOWN, {NAN, NAN, NAN, NAN}};

    return sample;
}
