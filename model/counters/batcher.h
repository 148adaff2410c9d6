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

struct sample_batcher;

struct sample_batcher *batcher_create(void);
void batcher_destroy(struct sample_batcher *batcher);

/* Returns whether a report is now due. */
bool batcher_add(struct sample_batcher *batcher, const struct nic_readings *readings);

/* Points a report, whose stamp is set, at the batched samples. They last until the next call. */
void batcher_fill(struct sample_batcher *batcher, struct report *report);
