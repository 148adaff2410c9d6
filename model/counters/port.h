/*
 * Turns readings of a NIC's or a switch's port counters into samples, each of which says what
 * happened between two readings. A counter only rises, unless it wraps, is reset or saturates. A
 * figure that cannot be worked out is NAN, never 0.
 */
#pragma once

#include "common/base/clock.h"
#include "common/wire/message.h"
#include "model/counters/sample.h"

/* Outside these a speed is a driver's way of saying that it has none, such as (unsigned)-1. */
#define PORT_SLOWEST_BPS 1e6
#define PORT_FASTEST_BPS 1e13

/* Several Ethernet drivers bring their counters up to date only this often. */
#define PORT_LAG_NS (2 * SECOND_NS)

/* Allows for a reading that was taken a little earlier or later than its time says. */
#define PORT_HEADROOM 1.1

/* In the order of the bits of report_sample's `known`. */
enum port_counter {
    PORT_SENT_BYTES,
    PORT_RECEIVED_BYTES,
    PORT_WAITS,
    PORT_PAUSES,
    PORT_CNPS,
    PORT_MARKS,
    PORT_COUNTERS,
};

/* The first so many count bytes, and the rest are signs of congestion. */
#define PORT_BYTE_COUNTERS 2

struct counter {
    bool is_known;
    bool has_32_bits; /* and wraps there */
    uint64_t value;
};

/* Whether it is at the value where InfiniBand's counters stop, in their units or in bytes. */
bool counter_is_saturated(struct counter counter);

/* A zeroed reading knows nothing. */
struct port_reading {
    int64_t time_ns;
    struct counter counters[PORT_COUNTERS];
    double speed_bps; /* 0 or NAN where unknown */
    enum port_state state;
};

/* The same speed, or NAN if it is one that no real port has. */
double port_sound_speed_bps(double bps);

struct port_sample {
    int64_t interval_ns;
    int64_t end_ns;
    double counts[PORT_COUNTERS]; /* NAN where unknown */
    double speed_bps;             /* likewise */
    enum port_state state;
};

/* What one port keeps between readings. A zeroed meter has seen none. */
struct port_meter {
    struct port_reading last;
    bool has_last;
    double debts_s[PORT_BYTE_COUNTERS]; /* by how long the bytes are ahead of the port's speed */
};

/* The sample from the meter's last reading to this one. */
struct port_sample port_measure(struct port_meter *meter, const struct port_reading *reading);

/* Extends the sample by the one that follows it. */
void port_extend(struct port_sample *sample, const struct port_sample *next);

bool port_is_congested(const struct port_sample *sample);

enum port_direction {
    PORT_OUTWARD,
    PORT_INWARD,
    PORT_DIRECTIONS,
};

/* What the sample says of the link that leaves the port, or arrives at it. Set its lifetime. */
struct link_sample port_link_sample(const struct port_sample *sample, enum port_direction direction,
                                    int64_t now_ns);

struct report_sample port_to_report(const struct port_sample *sample, uint32_t nic,
                                    int64_t stamp_ns);

/* `stamp_ns` is the report's, by the reader's clock. What no port could do reads as unknown. */
struct port_sample port_from_report(const struct report_sample *reported, int64_t stamp_ns);
