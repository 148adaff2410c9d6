#include "tests/support/support.h"

#include <random>

extern "C" {
#include "model/counters/batcher.h"
}

// A port of 8 Gbit/s, which can send 100 MB in a period.
class Meter : public testing::Test
{
protected:
    double sent(uint64_t value, int64_t after_ns = BATCHER_PERIOD_NS)
    {
        reading.time_ns += after_ns;
        reading.counters[PORT_SENT_BYTES].value = value;
        return port_measure(&meter, &reading).counts[PORT_SENT_BYTES];
    }

    struct port_meter meter = {};
    struct port_reading reading = {.counters = {{.is_known = true}}, .speed_bps = 8e9};
};

TEST_F(Meter, KnowsNothingFromOneReading)
{
    EXPECT_THAT(sent(5000), testing::IsNan());
    EXPECT_EQ(sent(5000), 0);
    EXPECT_EQ(sent(7000), 2000);
}

TEST_F(Meter, FollowsAWrapAt64Bits)
{
    sent(UINT64_MAX - 999);
    EXPECT_EQ(sent(500), 1500);
}

TEST_F(Meter, FollowsAWrapAt32BitsOnlyWhereItCannotHaveGoneRoundTwice)
{
    reading.counters[PORT_SENT_BYTES].has_32_bits = true;
    sent(UINT32_MAX - 999);
    EXPECT_EQ(sent(500), 1500);
    EXPECT_THAT(sent(900, 5 * SECOND_NS), testing::IsNan());
}

TEST_F(Meter, LosesOneIntervalToAReset)
{
    sent(900000);
    EXPECT_THAT(sent(100), testing::IsNan());
    EXPECT_EQ(sent(300), 200);
}

TEST_F(Meter, DoesNotTakeASaturatedCounterForAnIdleLink)
{
    for (const uint64_t top : {uint64_t(UINT32_MAX), 4 * uint64_t(UINT32_MAX), UINT64_MAX}) {
        sent(top - 100);
        EXPECT_THAT(sent(top), testing::IsNan());
        EXPECT_THAT(sent(top), testing::IsNan());
    }
}

TEST_F(Meter, BelievesACounterThatMovesOnlyEveryTwoSeconds)
{
    sent(0);
    for (uint64_t period = 1; period <= 100; period++)
        EXPECT_EQ(sent(period / 20 * 2000000000), period % 20 == 0 ? 2e9 : 0);
}

TEST_F(Meter, DisbelievesACounterThatKeepsOutrunningThePort)
{
    for (uint64_t period = 0; period < 100; period++) {
        const double bytes = sent(period * 1000000000);

        if (period > 2) {
            EXPECT_THAT(bytes, testing::IsNan());
        }
    }
}

class SampleBatcher : public testing::Test
{
protected:
    bool is_news(uint64_t bytes)
    {
        nic.time_ns += BATCHER_PERIOD_NS;
        nic.counters[PORT_SENT_BYTES].value += bytes;
        return batcher_add(&batcher, &readings);
    }

    std::vector<struct report_sample> report()
    {
        struct report report = {.stamp_ns = nic.time_ns};

        batcher_fill(&batcher, &report);
        return {report.samples, report.samples + report.sample_count};
    }

    void settle_at(uint64_t bytes)
    {
        while (is_news(bytes))
            report();
        report();
    }

    sample_batcher batcher = {};
    struct nic_readings readings = {
        .nics = {{.counters = {{true}, {}, {true}}, .speed_bps = 8e9, .state = LINK_UP}},
        .count = 1};
    struct port_reading &nic = readings.nics[0];
};

TEST_F(SampleBatcher, KeepsQuietWhileSteadyAndTellsAChangeApartFromTheCalmBeforeIt)
{
    settle_at(50000000);
    for (int i = 0; i < 10; i++)
        EXPECT_FALSE(is_news(i % 2 ? 53000000 : 47000000));
    EXPECT_TRUE(is_news(20000000));

    const auto samples = report();
    ASSERT_EQ(samples.size(), 2u);
    EXPECT_EQ(samples[0].sent_bytes, 500000000u);
    EXPECT_EQ(samples[0].interval_ns, SECOND_NS);
    EXPECT_EQ(samples[0].age_ns, BATCHER_PERIOD_NS);
    EXPECT_EQ(samples[1].sent_bytes, 20000000u);
}

TEST_F(SampleBatcher, TellsAtOnceOfSpeedStateCongestionAndALostCounter)
{
    const std::function<void()> changes[] = {
        [&] { nic.speed_bps /= 2; },
        [&] { nic.counters[PORT_WAITS].value++; },
        [&] { nic.state = LINK_DOWN; },
        [&] { nic.counters[PORT_SENT_BYTES].is_known = false; },
    };

    for (const auto &change : changes) {
        settle_at(0);
        change();
        EXPECT_TRUE(is_news(0));
    }
}

TEST_F(SampleBatcher, ReportsEveryByteOnceWheneverReportsAreMade)
{
    std::mt19937 random(1);
    uint64_t reported_bytes = 0;

    settle_at(0);
    for (int period = 0; period <= 2000; period++) {
        is_news(random() % 3 ? 50000000 : random() % 100000000);
        if (random() % 4 == 0 || period == 2000) {
            for (const struct report_sample &sample : report())
                reported_bytes += sample.sent_bytes;
        }
    }
    EXPECT_EQ(reported_bytes, nic.counters[PORT_SENT_BYTES].value);
}
