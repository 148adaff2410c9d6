// Transfers beside one job. tests/sim/fluid/storage_test.cc closes the loop.
#include "tests/engine/rig.h"

class Transfers : public testing::Test
{
protected:
    void report(engine_transfer *transfer, double solo_ms)
    {
        engine_transfer_progress(rig_.core, transfer, solo_ms / 1e3 * Rig::kLinkBytesPerS,
                                 rig_.now_ns);
        rig_.decide();
    }

    Rig rig_;
    Stream &job_ = rig_.add_job({0, 4});
    Stream orders_ = {};
};

TEST_F(Transfers, OneThatSharesNoLinkGetsNoOrder)
{
    const engine_transfer *transfer = rig_.add_transfer(orders_, 1, 2);

    rig_.ready(job_, 100);
    EXPECT_EQ(engine_transfer_bypass(transfer), BYPASS_UNCONTENDED);
    EXPECT_EQ(engine_transfer_solo_bytes_per_s(transfer), Rig::kLinkBytesPerS);
    EXPECT_EQ(orders_.order_count + job_.order_count, 0u);
}

TEST_F(Transfers, YieldToACollectiveFillItsGapAndRunFreeOnceTheLinkIsIdle)
{
    engine_transfer *transfer = rig_.add_transfer(orders_, 1, 5);

    rig_.ready(job_, 100);
    EXPECT_NEAR(orders_.speed, 0.025, 1e-9);
    EXPECT_NEAR(job_.speed, 0.975, 1e-9);
    rig_.wait(100);
    rig_.done(job_);
    EXPECT_NEAR(orders_.speed, 1, 1e-9);
    EXPECT_NEAR(job_.standing_speed, 1, 1e-9);
    rig_.wait(1000);
    EXPECT_EQ(orders_.speed, ORDER_FREE);
    engine_remove_transfer(rig_.core, transfer, rig_.now_ns);
    rig_.decide();
    EXPECT_TRUE(engine_is_uncontended(job_.job));
}

TEST_F(Transfers, OutbidACollectiveOnlyWhileBehindTheirDeadline)
{
    engine_transfer *transfer = rig_.add_transfer(orders_, 1, 5, 300, SECOND_NS);

    rig_.ready(job_, 5000);
    while (orders_.speed < 0.05 && rig_.now_ns < SECOND_NS)
        rig_.wait(1);
    EXPECT_GT(orders_.speed, 0.9);
    EXPECT_GT(rig_.now_ns, 40 * MILLISECOND_NS);
    EXPECT_LE(rig_.now_ns, 100 * MILLISECOND_NS);
    report(transfer, 60);
    EXPECT_LT(orders_.speed, 0.05);
}

TEST_F(Transfers, ShareAGapByWeight)
{
    Stream heavy = {};

    rig_.add_transfer(orders_, 1, 5);
    rig_.add_transfer(heavy, 2, 6, 0, NEVER_NS, 3);
    EXPECT_NEAR(orders_.speed, 0.25, 1e-9);
    EXPECT_NEAR(heavy.speed, 0.75, 1e-9);
}

TEST_F(Transfers, AreRefusedWithTooManyConnections)
{
    const engine_transfer_info info = {.flow = {.from = 1, .to = 5},
                                       .connection_count = FABRIC_MAX_CONNECTIONS + 1};

    EXPECT_EQ(engine_add_transfer(rig_.core, &info, 0, &rig_.problem), nullptr);
    EXPECT_THAT(rig_.problem.text, testing::HasSubstr("connections"));
}

// As a loader does, it ends one transfer and begins another within each window of the counters.
TEST_F(Transfers, AreToldFromBackgroundTrafficEvenOnceTheyHaveEnded)
{
    const uint32_t uplink = fabric_find_link(&rig_.network, "leaf0:spine0");
    link_sample sample = link_sample_unknown();

    sample.lifetime_ns = 3 * SECOND_NS;
    engine_sample_link(rig_.core, uplink, &sample, rig_.now_ns);
    for (const double background_s : {0.0, 0.0, 0.0, 0.3}) {
        engine_transfer *transfer = rig_.add_transfer(orders_, 1, 5);

        rig_.wait(400);
        report(transfer, 400);
        engine_remove_transfer(rig_.core, transfer, rig_.now_ns);
        rig_.wait(100);
        rig_.ready(job_, 200);
        rig_.wait(200);
        rig_.done(job_);
        rig_.wait(300);
        sample.interval_ns = SECOND_NS;
        sample.sent_bytes = (0.6 + background_s) * Rig::kLinkBytesPerS;
        engine_sample_link(rig_.core, uplink, &sample, rig_.now_ns);
        EXPECT_NEAR(engine_link_estimate(rig_.core, uplink).background_bps / 8 /
                        Rig::kLinkBytesPerS,
                    background_s, 1e-3);
    }
}
