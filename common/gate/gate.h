/*
 * A gate carries one order, which is a rate to send at, and the order's lease, which is when it
 * expires. A token bucket keeps the sender to that rate.
 *
 * The agent writes a `struct gate` in shared memory and a sending thread reads it. The sender
 * checks the lease itself, so nothing that the agent or scheduler does or fails to do can hold it
 * for longer than one lease. Nothing here allocates, locks or reads a clock.
 */
#pragma once

#include "common/base/atomic.h"
#include "common/base/clock.h"

#include <stdbool.h>
#include <stdint.h>

/* How long an order outlives the agent's timestamp that the scheduler echoed with it. */
#define GATE_LEASE_NS (100 * MILLISECOND_NS)

/* An id that no collective has, so that only `standing_bps` applies to it. */
#define GATE_NO_COLLECTIVE UINT64_MAX

/* In place of a rate: the sender is not paced. */
#define GATE_FREE 0

/*
 * Rates count payload. The fields are read one by one: a reader that races a writer may mix two
 * consecutive orders for one send, which costs less than a lock would.
 */
struct gate {
    int64_t expiry_ns;     /* 0 while there is no order */
    uint64_t collective;   /* the id of the one that `rate_bps` is for */
    uint64_t rate_bps;     /* or GATE_FREE */
    uint64_t standing_bps; /* for any other collective; or GATE_FREE */
};

void gate_order(struct gate *gate, const struct gate *order);
void gate_open(struct gate *gate);

/* The fast path: true means that there is no order, and no need to read the clock. */
static inline bool gate_is_open(const struct gate *gate)
{
    return load_relaxed(&gate->expiry_ns) == 0;
}

/*
 * The rate in force for a collective, or GATE_FREE. Opens a gate whose lease has ended, or claims
 * to be longer than a lease can be, so that later sends take the fast path again.
 */
uint64_t gate_rate_bps(struct gate *gate, uint64_t collective, int64_t now_ns);

/*
 * Credit that an order's bucket can save up. It lets a sender that was woken late catch up, so that
 * the mean rate is the ordered one; more would come out as a burst and fill the link's queue.
 */
#define BUCKET_BURST_NS MILLISECOND_NS

/*
 * A token bucket, private to the sender. A send may go whenever the bucket is not in debt, and is
 * charged afterwards. Debt is in bytes, so that a raised rate takes effect at once. A zeroed
 * bucket is ready for use. Calls on one bucket must not overlap.
 */
struct bucket {
    double credit_bytes;
    int64_t refilled_ns;
};

/*
 * How long until a send may go at this rate; 0 for now. The bucket saves up no more than it earns
 * in `burst_ns`. The rate must not be GATE_FREE.
 */
int64_t bucket_wait_ns(struct bucket *bucket, uint64_t rate_bps, int64_t burst_ns, int64_t now_ns);

/* How long its debt takes to repay at this rate, as of the last refill. */
int64_t bucket_debt_ns(const struct bucket *bucket, uint64_t rate_bps);

/*
 * Charges a send. Debt is capped at what the rate repays in `max_debt_ns`, so that every sender
 * makes progress. False says that the cap applied: the chunk was too large to pace.
 */
bool bucket_charge(struct bucket *bucket, uint64_t rate_bps, uint64_t bytes, int64_t max_debt_ns);
