#include "model/counters/port.h"

/* No agent merges samples for longer than its heartbeat, and a frozen one has nothing to tell. */
#define LONGEST_REPORTED_NS (60 * SECOND_NS)

bool counter_is_saturated(struct counter counter)
{
    return !counter.has_32_bits &&
           (counter.value == UINT32_MAX || counter.value == UINT64_C(4) * UINT32_MAX ||
            counter.value >= UINT64_MAX - 3);
}

double port_sound_speed_bps(double bps)
{
    return bps >= PORT_SLOWEST_BPS && bps <= PORT_FASTEST_BPS ? bps : NAN;
}

/* A reset looks like a wrap after a huge rise, which the caller refuses. */
static double rise(struct counter before, struct counter after)
{
    if (!before.is_known || !after.is_known || before.has_32_bits != after.has_32_bits ||
        counter_is_saturated(before) || counter_is_saturated(after))
        return NAN;
    return (double)((after.value - before.value) & (after.has_32_bits ? UINT32_MAX : UINT64_MAX));
}

static double top_bytes_per_s(double speed_bps)
{
    return PORT_HEADROOM * (isnan(speed_bps) ? PORT_FASTEST_BPS : speed_bps) / 8;
}

/* A lagging counter may run ahead of the port's speed for a moment, but not for good. */
static double bytes_between(struct counter before, struct counter after, double speed_bps,
                            double interval_s, double *debt_s)
{
    const double bytes = rise(before, after);
    const double top = top_bytes_per_s(speed_bps);
    const double max_debt_s = fmax(clock_seconds(PORT_LAG_NS), interval_s);

    /* It may have gone round more than once. */
    if (isnan(bytes) || (after.has_32_bits && top * interval_s > UINT32_MAX))
        return NAN;

    const double debt_after_s = fmax(*debt_s + bytes / top - interval_s, 0);

    *debt_s = fmin(debt_after_s, max_debt_s);
    return debt_after_s <= max_debt_s ? bytes : NAN;
}

struct port_sample port_measure(struct port_meter *meter, const struct port_reading *reading)
{
    const bool has_interval = meter->has_last && reading->time_ns > meter->last.time_ns;
    struct port_sample sample = {
        .interval_ns = has_interval ? reading->time_ns - meter->last.time_ns : 0,
        .end_ns = reading->time_ns,
        .speed_bps = port_sound_speed_bps(reading->speed_bps),
        .state = reading->state,
    };

    for (enum port_counter i = 0; i < PORT_COUNTERS; i++) {
        const struct counter before = meter->last.counters[i];
        const struct counter after = reading->counters[i];

        if (!has_interval)
            sample.counts[i] = NAN;
        else if (i < PORT_BYTE_COUNTERS)
            sample.counts[i] = bytes_between(before, after, sample.speed_bps,
                                             clock_seconds(sample.interval_ns), &meter->debts_s[i]);
        else
            sample.counts[i] = after.value >= before.value ? rise(before, after) : NAN;
    }
    meter->last = *reading;
    meter->has_last = true;
    return sample;
}

void port_extend(struct port_sample *sample, const struct port_sample *next)
{
    sample->interval_ns += next->interval_ns;
    sample->end_ns = next->end_ns;
    sample->speed_bps = next->speed_bps;
    sample->state = next->state;
    for (enum port_counter i = 0; i < PORT_COUNTERS; i++)
        sample->counts[i] += next->counts[i];
}

bool port_is_congested(const struct port_sample *sample)
{
    for (enum port_counter i = PORT_BYTE_COUNTERS; i < PORT_COUNTERS; i++) {
        if (sample->counts[i] > 0)
            return true;
    }
    return false;
}

struct link_sample port_link_sample(const struct port_sample *sample, enum port_direction direction,
                                    int64_t now_ns)
{
    struct link_sample link = link_sample_unknown();

    link.interval_ns = sample->interval_ns;
    link.age_ns = clock_later(now_ns - sample->end_ns, 0);
    link.speed_bps = sample->speed_bps;
    link.state = sample->state;
    if (direction == PORT_INWARD) {
        link.sent_bytes = sample->counts[PORT_RECEIVED_BYTES];
        link.signs[LINK_MARKS] = sample->counts[PORT_MARKS];
        return link;
    }
    link.sent_bytes = sample->counts[PORT_SENT_BYTES];
    link.signs[LINK_WAITS] = sample->counts[PORT_WAITS];
    link.signs[LINK_PAUSES] = sample->counts[PORT_PAUSES];
    link.signs[LINK_CNPS] = sample->counts[PORT_CNPS];
    return link;
}

struct report_sample port_to_report(const struct port_sample *sample, uint32_t nic,
                                    int64_t stamp_ns)
{
    uint64_t counts[PORT_COUNTERS] = {0};
    uint32_t known = 0;

    for (enum port_counter i = 0; i < PORT_COUNTERS; i++) {
        if (sample->counts[i] < 0x1p64) {
            counts[i] = (uint64_t)sample->counts[i];
            known |= 1U << i;
        }
    }
    return (struct report_sample){
        .nic = nic,
        .interval_ns = sample->interval_ns,
        .age_ns = clock_later(stamp_ns - sample->end_ns, 0),
        .speed_bps = isnan(sample->speed_bps) ? 0 : (uint64_t)sample->speed_bps,
        .state = sample->state,
        .known = known,
        .sent_bytes = counts[PORT_SENT_BYTES],
        .received_bytes = counts[PORT_RECEIVED_BYTES],
        .waits = counts[PORT_WAITS],
        .pauses = counts[PORT_PAUSES],
        .cnps = counts[PORT_CNPS],
        .marks = counts[PORT_MARKS],
    };
}

struct port_sample port_from_report(const struct report_sample *reported, int64_t stamp_ns)
{
    const uint64_t counts[PORT_COUNTERS] = {reported->sent_bytes, reported->received_bytes,
                                            reported->waits,      reported->pauses,
                                            reported->cnps,       reported->marks};
    struct port_sample sample = {
        .interval_ns = reported->interval_ns <= LONGEST_REPORTED_NS ? reported->interval_ns : 0,
        .end_ns = stamp_ns - clock_earlier(reported->age_ns, LONGEST_REPORTED_NS),
        .speed_bps = port_sound_speed_bps((double)reported->speed_bps),
        .state = reported->state < LINK_STATES ? (enum port_state)reported->state : LINK_UNKNOWN,
    };
    const double max_bytes =
        top_bytes_per_s(sample.speed_bps) * clock_seconds(sample.interval_ns + PORT_LAG_NS);

    for (enum port_counter i = 0; i < PORT_COUNTERS; i++) {
        const bool is_sound = (reported->known >> i & 1) && sample.interval_ns > 0 &&
                              (i >= PORT_BYTE_COUNTERS || (double)counts[i] <= max_bytes);

        sample.counts[i] = is_sound ? (double)counts[i] : NAN;
    }
    return sample;
}
