#include "plugin/client/throttle.h"

/* The most that a bucket may save up and owe, in time at its rate. */
struct depth {
    int64_t credit_ns;
    int64_t debt_ns;
};

static const struct depth order_depth = {BUCKET_BURST_NS, GATE_LEASE_NS};

/*
 * A limit bounds a mean rate and protects no switch's queue, so a sender that a busy host kept
 * waiting may catch up. A limit must also apply even where one chunk takes many leases to pay for,
 * as 4 MiB does at 50 Mbit/s. Such debt is safe: the limit's own lease still ends any hold.
 */
static const struct depth limit_depth = {20 * MILLISECOND_NS, 2 * SECOND_NS};

/*
 * Communicators compete for the limit, and small collectives spend it without asking, so one of
 * them could lose every time. After this long it may send a chunk anyway. That is too rare to
 * break the limit, and far sooner than a framework's watchdog fires.
 */
#define MAX_LIMIT_HOLD_NS (10 * SECOND_NS)

/* A held sender looks at its order this often, so that a raised rate soon takes effect. */
#define RECHECK_NS (250 * MICROSECOND_NS)

/* How long to wait for a bucket that another thread is using, which needs far less. */
#define IN_USE_WAIT_NS MICROSECOND_NS

static struct shared_bucket limited;
static int64_t overdraft_ends_ns;

struct settlement {
    int64_t wait_ns;
    bool was_capped; /* a charge was too large to pace */
};

/* Refills the bucket and takes `bytes` from it, with whatever other threads have left unsettled. */
static struct settlement settle(struct shared_bucket *shared, uint64_t rate_bps, uint64_t bytes,
                                struct depth depth, int64_t now_ns)
{
    struct settlement result = {0};

    if (rate_bps == GATE_FREE)
        return result;
    if (fetch_and_store(&shared->is_in_use, true)) {
        fetch_and_add(&shared->unsettled_bytes, bytes);
        result.wait_ns = IN_USE_WAIT_NS;
        return result;
    }
    if (load_relaxed(&shared->unsettled_bytes) > 0)
        bytes += fetch_and_store(&shared->unsettled_bytes, 0);
    bucket_wait_ns(&shared->bucket, rate_bps, depth.credit_ns, now_ns);
    /* Even for no bytes, so that the cap also applies to debt from a higher rate. */
    result.was_capped =
        !bucket_charge(&shared->bucket, rate_bps, bytes, depth.debt_ns) && bytes > 0;
    result.wait_ns = bucket_debt_ns(&shared->bucket, rate_bps);
    /* Orders our changes to the bucket before the next thread's use of it. */
    store_release(&shared->is_in_use, false);
    return result;
}

struct rates {
    uint64_t limit_bps;
    uint64_t order_bps;
};

static uint64_t find_limit_bps(struct throttle *throttle, int64_t now_ns)
{
    return gate_rate_bps(&throttle->page->limit, GATE_NO_COLLECTIVE, now_ns);
}

/* Both gates are read for every send, because that is what opens one whose lease has ended. */
static struct rates find_rates(struct throttle *throttle, struct throttle_send send, int64_t now_ns)
{
    const uint64_t order_bps = gate_rate_bps(&throttle->slot->gate, send.collective, now_ns);

    return (struct rates){find_limit_bps(throttle, now_ns),
                          send.rule == THROTTLE_ORDERED ? order_bps : GATE_FREE};
}

struct settlements {
    struct settlement limit;
    struct settlement order;
};

static struct settlements settle_both(struct throttle *throttle, struct throttle_send send,
                                      uint64_t bytes, int64_t now_ns)
{
    const struct rates rates = find_rates(throttle, send, now_ns);

    return (struct settlements){
        settle(&limited, rates.limit_bps, bytes, limit_depth, now_ns),
        settle(&throttle->ordered, rates.order_bps, bytes, order_depth, now_ns),
    };
}

/* Adds the time since the last refusal, so that a long hold shows while it lasts. */
static void count_held_time(struct throttle *throttle, bool is_held, int64_t now_ns)
{
    const int64_t counted_ns = fetch_and_store(&throttle->held_counted_ns, is_held ? now_ns : 0);

    if (counted_ns != 0 && counted_ns < now_ns)
        fetch_and_add(&throttle->slot->counters.held_ns, (uint64_t)(now_ns - counted_ns));
}

void throttle_end_hold(struct throttle *throttle)
{
    if (load_relaxed(&throttle->held_since_ns) == 0)
        return;
    count_held_time(throttle, false, clock_now_ns());
    store_relaxed(&throttle->held_since_ns, 0);
}

int64_t throttle_ask_gates(struct throttle *throttle, struct throttle_send send)
{
    if (send.rule == THROTTLE_NEVER_HELD)
        return 0;

    const int64_t now_ns = clock_now_ns();
    const struct settlements debts = settle_both(throttle, send, 0, now_ns);
    const int64_t held_since_ns = load_relaxed(&throttle->held_since_ns);
    const int64_t held_ns = held_since_ns != 0 ? now_ns - held_since_ns : 0;
    /* The cap on debt is not enough for an order either: a falling rate would renew the wait. */
    const int64_t wait_ns =
        clock_later(clock_earlier(debts.limit.wait_ns, MAX_LIMIT_HOLD_NS - held_ns),
                    clock_earlier(debts.order.wait_ns, GATE_LEASE_NS - held_ns));
    const bool is_held = wait_ns > 0;

    if (!is_held) {
        throttle_end_hold(throttle);
        return 0;
    }
    count_held_time(throttle, true, now_ns);
    if (held_since_ns == 0)
        store_relaxed(&throttle->held_since_ns, now_ns);
    return now_ns + clock_earlier(wait_ns, RECHECK_NS);
}

int64_t throttle_charge_gates(struct throttle *throttle, struct throttle_send send, uint64_t bytes)
{
    const int64_t now_ns = clock_now_ns();
    const struct settlements debts = settle_both(throttle, send, bytes, now_ns);

    if (debts.limit.was_capped || debts.order.was_capped)
        fetch_and_add(&throttle->slot->counters.unpaced_chunks, 1);
    return debts.limit.wait_ns > 0 ? now_ns + debts.limit.wait_ns : 0;
}

void throttle_waive(struct throttle *throttle, struct throttle_send send)
{
    const struct rates rates = find_rates(throttle, send, clock_now_ns());

    if (send.rule != THROTTLE_NEVER_HELD &&
        (rates.limit_bps != GATE_FREE || rates.order_bps != GATE_FREE))
        fetch_and_add(&throttle->slot->counters.unpaced_chunks, 1);
}

void throttle_note_overdraft(int64_t ends_ns)
{
    store_relaxed(&overdraft_ends_ns, ends_ns);
}

int64_t throttle_overdraft_ends_ns(void)
{
    return load_relaxed(&overdraft_ends_ns);
}

void throttle_await_overdraft(struct throttle *throttle, int64_t ends_ns)
{
    if (ends_ns == 0)
        return;

    const int64_t began_ns = clock_now_ns();
    int64_t now_ns = began_ns;

    for (; now_ns < ends_ns && find_limit_bps(throttle, now_ns) != GATE_FREE;
         now_ns = clock_now_ns())
        clock_sleep_until(clock_earlier(ends_ns, now_ns + GATE_LEASE_NS / 10));
    fetch_and_add(&throttle->slot->counters.held_ns, (uint64_t)(now_ns - began_ns));
}
