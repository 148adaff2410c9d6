#include "model/counters/batcher.h"

/* A load is steady while it stays within the largest of these of the one last reported. */
#define STEADY_PART_OF_LOAD 0.2
#define STEADY_PART_OF_SPEED 0.01
#define STEADY_BPS 1e6

/* A sample for which the scheduler asked may be too short to say anything of the load. */
#define SHORTEST_TELLING_NS (BATCHER_PERIOD_NS / 2)

static double load_bps(const struct port_sample *sample, enum port_counter counter)
{
    return 8 * sample->counts[counter] / clock_seconds(sample->interval_ns);
}

static bool has_moved(const struct port_sample *before, const struct port_sample *after,
                      enum port_counter counter)
{
    if (isnan(before->counts[counter]) || isnan(after->counts[counter]))
        return isnan(before->counts[counter]) != isnan(after->counts[counter]);
    if (after->interval_ns < SHORTEST_TELLING_NS)
        return false;

    const double before_bps = load_bps(before, counter);
    const double after_bps = load_bps(after, counter);

    return fabs(after_bps - before_bps) >
           fmax(STEADY_PART_OF_LOAD * fmax(before_bps, after_bps),
                fmax(STEADY_PART_OF_SPEED * after->speed_bps, STEADY_BPS));
}

static bool has_changed(const struct port_sample *before, const struct port_sample *after)
{
    /* fmax() makes an unknown speed 0, which can be compared. */
    return before->state != after->state ||
           fmax(before->speed_bps, 0) != fmax(after->speed_bps, 0) ||
           has_moved(before, after, PORT_SENT_BYTES) ||
           has_moved(before, after, PORT_RECEIVED_BYTES) ||
           (port_is_congested(after) && !port_is_congested(before));
}

static bool gather(struct nic_batch *nic, const struct port_reading *reading)
{
    const bool is_first = !nic->meter.has_last;
    const struct port_sample sample = port_measure(&nic->meter, reading);
    const bool is_change = is_first || has_changed(&nic->reported, &sample);

    if (is_first)
        nic->reported = sample;
    if (nic->gathered_count == 0 || (is_change && nic->gathered_count < COUNT_OF(nic->gathered)))
        nic->gathered[nic->gathered_count++] = sample;
    else
        port_extend(&nic->gathered[nic->gathered_count - 1], &sample);
    return is_change;
}

bool batcher_add(struct sample_batcher *batcher, const struct nic_readings *readings)
{
    bool is_due = readings->is_answer;

    /* A NIC has appeared, so the others may have new numbers. */
    if (readings->count != batcher->nic_count)
        memset(batcher->nics, 0, readings->count * sizeof *batcher->nics);
    batcher->nic_count = readings->count;
    for (size_t i = 0; i < readings->count; i++)
        is_due |= gather(&batcher->nics[i], &readings->nics[i]);
    return is_due;
}

void batcher_fill(struct sample_batcher *batcher, struct report *report)
{
    report->samples = batcher->samples;
    report->sample_count = 0;
    for (uint32_t number = 0; number < batcher->nic_count; number++) {
        struct nic_batch *nic = &batcher->nics[number];

        for (size_t i = 0; i < nic->gathered_count; i++) {
            const struct port_sample *sample = &nic->gathered[i];

            batcher->samples[report->sample_count++] =
                port_to_report(sample, number, report->stamp_ns);
            if (sample->interval_ns >= SHORTEST_TELLING_NS)
                nic->reported = *sample;
        }
        nic->gathered_count = 0;
    }
    report->nics = report->sample_count > 0 ? (uint32_t)batcher->nic_count : 0;
}
