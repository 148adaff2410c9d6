/*
 * Decides which of a host's NIC readings are worth a report of their own. While a NIC is steady its
 * samples are merged, and wait for a report that is sent for some other reason; so no byte goes
 * uncounted, and a change is never averaged with the calm before it. One thread may use a digest.
 */
#pragma once

#include "model/counters/port.h"

/* How often NICs are read. A change of load is noticed within two of these. */
#define DIGEST_PERIOD_NS (100 * MILLISECOND_NS)

/* The NICs of a host, read together. */
struct nic_readings {
    struct port_reading nics[MESSAGE_MAX_NICS];
    size_t count;
    bool is_answer; /* the scheduler asked for them */
};

struct digest;

struct digest *digest_create(void);
void digest_destroy(struct digest *digest);

/* Returns whether a report is now due. */
bool digest_add(struct digest *digest, const struct nic_readings *readings);

/* Lends what has gathered to a report whose stamp is set, until the next call. */
void digest_fill(struct digest *digest, struct report *report);
