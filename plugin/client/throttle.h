/*
 * The throttle decides when a send may go. It keeps a token bucket for each of two gates: the
 * slot's, which carries the scheduler's orders for one communicator, and the page's, which is the
 * operator's limit on the whole process.
 *
 * Any number of threads may use one throttle. Nothing here allocates or locks, and while both gates
 * are open nothing reads the clock.
 */
#pragma once

#include "common/gate/page.h"

/* Every send counts toward the limit. This says what else applies. */
enum throttle_rule {
    THROTTLE_NEVER_HELD, /* a small collective's */
    THROTTLE_LIMITED,    /* one that the scheduler was not told of: only the limit holds it */
    THROTTLE_ORDERED,    /* a reported collective's: both gates hold it */
};

struct throttle_send {
    /* enum throttle_rule. A whole word: padding would stall each load of the struct. */
    uint64_t rule;
    uint64_t collective; /* its id, for THROTTLE_ORDERED */
};

/* A bucket for several threads. One that finds it in use leaves its charge for the next. */
struct shared_bucket {
    struct bucket bucket;
    uint64_t unsettled_bytes;
    bool is_in_use;
};

/* Zeroed but for `page` and `slot`, it is ready for use. */
struct throttle {
    struct page *page;
    struct page_slot *slot;
    struct shared_bucket ordered;
    int64_t held_since_ns;   /* 0 unless the last send that asked was held */
    int64_t held_counted_ns; /* how far `held_ns` has been brought up to date */
};

int64_t throttle_ask_gates(struct throttle *throttle, struct throttle_send send);

/* Returns when the limit will have been repaid, or 0 if there is no debt. */
int64_t throttle_charge_gates(struct throttle *throttle, struct throttle_send send, uint64_t bytes);

static inline bool throttle_is_open(const struct throttle *throttle)
{
    return gate_is_open(&throttle->slot->gate) && gate_is_open(&throttle->page->limit);
}

/* Whether a send may go without asking. */
static inline bool throttle_is_idle(const struct throttle *throttle)
{
    return throttle_is_open(throttle) && load_relaxed(&throttle->held_since_ns) == 0;
}

/* 0 if the send may go now. Otherwise it counts as held, and this is the time to ask again. */
static inline int64_t throttle_ask(struct throttle *throttle, struct throttle_send send)
{
    return throttle_is_idle(throttle) ? 0 : throttle_ask_gates(throttle, send);
}

/* Counts a send that the transport has accepted. */
static inline void throttle_charge(struct throttle *throttle, struct throttle_send send,
                                   uint64_t bytes)
{
    fetch_and_add(&throttle->slot->counters.sent_bytes, bytes);
    if (!throttle_is_open(throttle))
        throttle_charge_gates(throttle, send, bytes);
}

/* Call when a send goes without asking, because it may be one that was being held. */
void throttle_end_hold(struct throttle *throttle);

/* In place of a charge, for a send that cannot be paced. It leaves no debt for others to repay. */
void throttle_waive(struct throttle *throttle, struct throttle_send send);

/*
 * A collective that fits in NCCL's buffers and receives nothing cannot be held at all, so a job
 * that made only those would escape its limit. Their debt to the limit is called the overdraft. The
 * process's next large collective waits until the overdraft has been repaid.
 */
void throttle_note_overdraft(int64_t ends_ns);
int64_t throttle_overdraft_ends_ns(void);

/* Sleeps until then, or until the limit ends. */
void throttle_await_overdraft(struct throttle *throttle, int64_t ends_ns);
