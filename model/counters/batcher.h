/*
 * Decides which of a host's NIC readings are worth a report of their own. While a NIC is steady its
 * samples are merged, and wait for a report that is sent for some other reason; so no byte goes
 * uncounted, and a change is never averaged with the calm before it. One thread may use a batcher.
 */
#pragma once

#include "model/counters/port.h"

/* How often NICs are read. A change of load is noticed within two of these. */
#define BATCHER_PERIOD_NS (100 * MILLISECOND_NS)

/* The NICs of a host, read together. */
struct nic_readings {
    struct port_reading nics[MESSAGE_MAX_NICS];
    size_t count;
    bool is_answer; /* the scheduler asked for them */
};

struct sample_batcher;

struct sample_batcher *batcher_create(void);
void batcher_destroy(struct sample_batcher *batcher);

/* Returns whether a report is now due. */
bool batcher_add(struct sample_batcher *batcher, const struct nic_readings *readings);

/* Lends what has gathered to a report whose stamp is set, until the next call. */
void batcher_fill(struct sample_batcher *batcher, struct report *report);
