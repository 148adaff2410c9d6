#include "tests/support/support.h"

extern "C" {
#include "common/gate/gate.h"
}

namespace
{

constexpr int64_t kOrderedNs = 5 * SECOND_NS;

struct gate ordered_gate()
{
    const struct gate order = {kOrderedNs + GATE_LEASE_NS, 7, 1000, 10};
    struct gate gate = {};

    gate_order(&gate, &order);
    return gate;
}

// The rate that a sender reaches if it is woken `late_ns` after each wait.
double reached_bps(uint64_t rate_bps, uint64_t chunk_bytes, int64_t late_ns)
{
    struct bucket bucket = {};
    int64_t now_ns = kOrderedNs;
    const int chunks = 1000;

    for (int i = 0; i < chunks; i++) {
        while (const int64_t wait_ns = bucket_wait_ns(&bucket, rate_bps, BUCKET_BURST_NS, now_ns))
            now_ns += wait_ns + late_ns;
        bucket_charge(&bucket, rate_bps, chunk_bytes, GATE_LEASE_NS);
    }
    return 8.0 * chunks * double(chunk_bytes) / clock_seconds(now_ns - kOrderedNs);
}

} // namespace

TEST(Gate, GivesTheRateOfItsCollectiveAndThenTheStandingOne)
{
    struct gate gate = ordered_gate();

    EXPECT_FALSE(gate_is_open(&gate));
    EXPECT_EQ(gate_rate_bps(&gate, 7, kOrderedNs), 1000u);
    EXPECT_EQ(gate_rate_bps(&gate, 8, kOrderedNs), 10u);
}

TEST(Gate, OpensWhenItsLeaseExpires)
{
    struct gate gate = ordered_gate();

    EXPECT_EQ(gate_rate_bps(&gate, 7, kOrderedNs + GATE_LEASE_NS - 1), 1000u);
    EXPECT_EQ(gate_rate_bps(&gate, 7, kOrderedNs + GATE_LEASE_NS), uint64_t{GATE_FREE});
    EXPECT_TRUE(gate_is_open(&gate));
}

TEST(Gate, RefusesALeaseThatWouldNeverEnd)
{
    struct gate gate = ordered_gate();

    gate.expiry_ns = INT64_MAX;
    EXPECT_EQ(gate_rate_bps(&gate, 7, kOrderedNs), uint64_t{GATE_FREE});
}

TEST(Bucket, KeepsTheRateThoughTheSenderWakesLate)
{
    EXPECT_NEAR(reached_bps(400e6, 65536, 0), 400e6, 2e6);
    EXPECT_NEAR(reached_bps(400e6, 65536, 300 * MICROSECOND_NS), 400e6, 2e6);
}

TEST(Bucket, LetsAChunkThatIsTooLargeToPaceCostOneLease)
{
    struct bucket bucket = {};

    ASSERT_EQ(bucket_wait_ns(&bucket, 1e6, BUCKET_BURST_NS, kOrderedNs), 0);
    EXPECT_FALSE(bucket_charge(&bucket, 1e6, 1 << 30, GATE_LEASE_NS));
    EXPECT_GT(bucket_wait_ns(&bucket, 1e6, BUCKET_BURST_NS, kOrderedNs + GATE_LEASE_NS / 2), 0);
    EXPECT_EQ(bucket_wait_ns(&bucket, 1e6, BUCKET_BURST_NS, kOrderedNs + GATE_LEASE_NS + 1), 0);
}

TEST(Bucket, FeelsARaisedRateAtOnce)
{
    struct bucket bucket = {};

    bucket_wait_ns(&bucket, 8e6, BUCKET_BURST_NS, kOrderedNs);
    ASSERT_TRUE(bucket_charge(&bucket, 8e6, 65536, GATE_LEASE_NS));
    EXPECT_GT(bucket_wait_ns(&bucket, 8e6, BUCKET_BURST_NS, kOrderedNs), 50 * MILLISECOND_NS);
    EXPECT_LT(bucket_wait_ns(&bucket, 8e8, BUCKET_BURST_NS, kOrderedNs), MILLISECOND_NS);
}
