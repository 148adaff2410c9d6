/*
 * Batches a host's NIC samples, so that a steady NIC causes no report of its own. While its load is
 * steady its samples are merged, and wait for a report that is sent for some other reason. A change
 * starts a new sample and makes a report due. So every byte is counted, and a change is never
 * averaged with what came before. One thread may use a batcher.
 */
#pragma once

#include "model/counters/port.h"

/* How often NICs are read. A change of load is noticed within two of these. */
#define BATCHER_PERIOD_NS (100 * MILLISECOND_NS)

/* The NICs of a host, read together. */
struct nic_readings {
    struct port_reading nics[MESSAGE_MAX_NICS];
    size_t count;
    bool is_answer; /* the scheduler asked for them, so a report is due */
};

struct nic_batch {
    struct port_meter meter;
    struct port_sample reported;    /* the last reported that is long enough to compare with */
    struct port_sample gathered[2]; /* the steady samples merged, then those since a change */
    size_t gathered_count;
};

/* A zeroed one is empty. */
struct sample_batcher {
    struct nic_batch nics[MESSAGE_MAX_NICS];
    size_t nic_count;
    struct report_sample samples[2 * MESSAGE_MAX_NICS];
};

/* Returns whether a report is now due. */
bool batcher_add(struct sample_batcher *batcher, const struct nic_readings *readings);

/* Points a report, whose stamp is set, at the batched samples. They last until the next call. */
void batcher_fill(struct sample_batcher *batcher, struct report *report);
