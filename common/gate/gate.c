#include "common/gate/gate.h"

void gate_order(struct gate *gate, const struct gate *order)
{
    store_relaxed(&gate->collective, order->collective);
    store_relaxed(&gate->rate_bps, order->rate_bps);
    store_relaxed(&gate->standing_bps, order->standing_bps);
    /* Orders the rates before the lease: a reader that sees this lease sees no older rate. */
    store_release(&gate->expiry_ns, order->expiry_ns);
}

void gate_open(struct gate *gate)
{
    store_relaxed(&gate->expiry_ns, 0);
}

uint64_t gate_rate_bps(struct gate *gate, uint64_t collective, int64_t now_ns)
{
    /* Pairs with the release in gate_order(). */
    int64_t expiry_ns = load_acquire(&gate->expiry_ns);

    /* Twice the lease, because the caller may have read its clock well before the agent did. */
    if (expiry_ns <= now_ns || expiry_ns > now_ns + 2 * GATE_LEASE_NS) {
        /* Fails, as it should, if the agent has just renewed the lease. */
        compare_and_swap(&gate->expiry_ns, &expiry_ns, 0);
        return GATE_FREE;
    }
    if (collective == load_relaxed(&gate->collective))
        return load_relaxed(&gate->rate_bps);
    return load_relaxed(&gate->standing_bps);
}

static double bytes_in(int64_t span_ns, uint64_t rate_bps)
{
    return clock_seconds(span_ns) * (double)rate_bps / 8;
}

int64_t bucket_wait_ns(struct bucket *bucket, uint64_t rate_bps, int64_t burst_ns, int64_t now_ns)
{
    const double burst_bytes = bytes_in(burst_ns, rate_bps);

    if (now_ns > bucket->refilled_ns) {
        bucket->credit_bytes += bytes_in(now_ns - bucket->refilled_ns, rate_bps);
        bucket->refilled_ns = now_ns;
    }
    if (bucket->credit_bytes > burst_bytes)
        bucket->credit_bytes = burst_bytes;
    /* Debt run up at a high rate can take very long at a low one. The caller asks again. */
    return clock_earlier(bucket_debt_ns(bucket, rate_bps), GATE_LEASE_NS);
}

int64_t bucket_debt_ns(const struct bucket *bucket, uint64_t rate_bps)
{
    if (bucket->credit_bytes >= 0)
        return 0;

    const double debt_ns = -bucket->credit_bytes / bytes_in(1, rate_bps);

    return debt_ns < (double)NEVER_NS ? (int64_t)debt_ns + 1 : NEVER_NS;
}

bool bucket_charge(struct bucket *bucket, uint64_t rate_bps, uint64_t bytes, int64_t max_debt_ns)
{
    const double max_debt_bytes = bytes_in(max_debt_ns, rate_bps);

    bucket->credit_bytes -= (double)bytes;
    if (bucket->credit_bytes >= -max_debt_bytes)
        return true;
    bucket->credit_bytes = -max_debt_bytes;
    return false;
}
