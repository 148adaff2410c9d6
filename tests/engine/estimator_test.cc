// What the engine makes of counters. tests/sim/fluid/telemetry_test.cc closes the loop.
#include "tests/engine/rig.h"

class Estimator : public testing::Test
{
protected:
    void count(double carried_s, double speed_bps = NAN, port_state state = LINK_UP)
    {
        rig_.count(uplink_, carried_s, speed_bps, state);
    }

    // One second, in which the first job fills the uplink for 0.3 s.
    void send()
    {
        rig_.wait(100);
        rig_.ready(a_, 300);
        rig_.wait(300);
        rig_.done(a_);
        rig_.wait(600);
    }

    void pass(int seconds, double carried_s)
    {
        for (int i = 0; i < seconds; i++) {
            send();
            count(carried_s);
        }
    }

    // The same, but it sends at the end of each second, where a counter that lags has missed some.
    void pass_late(int seconds, double carried_s)
    {
        for (int i = 0; i < seconds; i++) {
            rig_.wait(700);
            rig_.ready(a_, 300);
            rig_.wait(300);
            rig_.done(a_);
            count(carried_s);
        }
    }

    bypass_reason reason() const
    {
        return engine_job_bypass(a_.job);
    }

    double background() const
    {
        return engine_link_estimate(rig_.core, uplink_).background_bps / 8 / Rig::kLinkBytesPerS;
    }

    Rig rig_;
    Stream &a_ = rig_.add_job({0, 4});
    Stream &b_ = rig_.add_job({1, 5});
    const uint32_t uplink_ = fabric_find_link(&rig_.network, "leaf0:spine0");
};

TEST_F(Estimator, DoesNotTakeAJobsTrafficForBackground)
{
    EXPECT_TRUE(std::isnan(background()));
    pass(3, 0.31);
    EXPECT_EQ(background(), 0);
    EXPECT_EQ(reason(), BYPASS_NONE);
}

TEST_F(Estimator, DoesNotPaceBesideBackgroundTrafficUntilItHasLongBeenGone)
{
    pass(1, 0.7);
    EXPECT_NEAR(background(), 0.4, 1e-6);
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
    rig_.ready(a_, 100);
    rig_.ready(b_, 100);
    EXPECT_EQ(a_.speed, ORDER_FREE);
    EXPECT_EQ(b_.speed, ORDER_FREE);
    rig_.wait(200);
    rig_.done(a_);
    rig_.done(b_);

    pass(5, 0.3);
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
    pass(6, 0.3);
    EXPECT_EQ(reason(), BYPASS_NONE);
}

TEST_F(Estimator, TakesSilentCountersForUnknownAndNotForIdle)
{
    pass(1, 0.7);
    rig_.wait(60000);
    EXPECT_TRUE(std::isnan(background()));
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
    pass(20, NAN);
    EXPECT_TRUE(std::isnan(background()));
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
}

TEST_F(Estimator, WaitsForCountersThatMoveInJumps)
{
    for (int i = 0; i < 3; i++) {
        pass(1, 0);
        pass(1, 0.6);
        EXPECT_EQ(background(), 0);
    }
}

TEST_F(Estimator, LetsCountersThatLagMakeUpWhatTheyMissedButOnlyOnce)
{
    pass_late(1, 0.05);
    pass_late(2, 0.3);
    pass_late(1, 0.55);
    EXPECT_EQ(background(), 0);
    EXPECT_EQ(reason(), BYPASS_NONE);
    pass_late(1, 0.5);
    EXPECT_NEAR(background(), 0.2, 1e-6);
}

TEST_F(Estimator, WithdrawsBackgroundTrafficWhenCountersFirstProveToLag)
{
    pass_late(1, 0.3);
    pass_late(1, 0.5);
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
    pass_late(1, 0.1);
    EXPECT_EQ(reason(), BYPASS_NONE);
    pass_late(1, 0.9);
    pass_late(1, 0.1);
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
}

TEST_F(Estimator, DoesNotLetCountersThatReadLowHideBackgroundTraffic)
{
    pass_late(10, 0.1);
    pass_late(1, 0.8);
    EXPECT_NEAR(background(), 0.25, 1e-6);
}

TEST_F(Estimator, GoesOnAssumingBackgroundTrafficThatWinsLittle)
{
    pass(15, 0.37);
    EXPECT_EQ(reason(), BYPASS_NONE);
    pass(1, 0.7);
    pass(15, 0.37);
    EXPECT_EQ(reason(), BYPASS_BACKGROUND_TRAFFIC);
}

TEST_F(Estimator, DoesNotTakeAJobThatHasLeftForBackgroundTraffic)
{
    rig_.ready(b_, 500);
    rig_.wait(500);
    rig_.done(b_);
    rig_.remove_job(b_.job);
    rig_.wait(500);
    count(0.5);
    EXPECT_EQ(reason(), BYPASS_UNCONTENDED);
}

TEST_F(Estimator, PlansWithThePortsSpeedForAsLongAsThatIsFresh)
{
    rig_.wait(1000);
    count(0, 4 * Rig::kLinkBytesPerS);
    rig_.ready(a_, 10000);
    rig_.ready(b_, 10000);
    EXPECT_NEAR(a_.speed + b_.speed, 0.5, 1e-6);
    rig_.wait(3001);
    EXPECT_NEAR(a_.speed + b_.speed, 1, 1e-6);
}

TEST_F(Estimator, DoesNotPaceWhileALinkIsDown)
{
    rig_.wait(1000);
    count(0, NAN, LINK_DOWN);
    EXPECT_EQ(reason(), BYPASS_LINK_DOWN);
    pass(1, 0.3);
    EXPECT_EQ(reason(), BYPASS_NONE);
}

TEST_F(Estimator, DoesNotBlameALinkForJobsThatAreAlwaysSlow)
{
    for (int i = 0; i < 40; i++) {
        rig_.ready(a_, 100);
        rig_.ready(b_, 100);
        rig_.wait(800);
        rig_.done(a_);
        rig_.done(b_);
        rig_.wait(200);
        count(0.2);
        rig_.wait(20);
        EXPECT_FALSE(engine_link_estimate(rig_.core, uplink_).is_proven);
    }
    // They were in lockstep, so the link was suspected once, and they were paced to find out.
    EXPECT_TRUE(std::isnan(engine_link_estimate(rig_.core, uplink_).ceiling_bps));
}

// Two jobs that fit at once, each with half of its traffic on the two links here.
class Ceiling : public testing::Test
{
protected:
    // In one second, each goes fast alone and then both go slowly together.
    Ceiling()
    {
        for (Stream *stream : {&a_, &b_}) {
            rig_.ready(*stream, 100);
            rig_.wait(100);
            rig_.done(*stream);
        }
        rig_.ready(a_, 100);
        rig_.ready(b_, 100);
        rig_.wait(600);
        rig_.done(a_);
        rig_.done(b_);
        rig_.wait(200);
    }

    // Whether the uplink is taken for slow, when both links have been counted for a second.
    bool is_found(double ours_s, double background_downlink_s)
    {
        rig_.count(uplink_, ours_s);
        rig_.count(fabric_find_link(&rig_.network, "spine0:leaf1"), ours_s + background_downlink_s);
        rig_.wait(1000);
        return !std::isnan(engine_link_estimate(rig_.core, uplink_).ceiling_bps);
    }

    Rig rig_{{.spines = 2, .routing = FABRIC_SPRAY}};
    Stream &a_ = rig_.add_job({0, 4});
    Stream &b_ = rig_.add_job({1, 5});
    const uint32_t uplink_ = fabric_find_link(&rig_.network, "leaf0:spine0");
};

TEST_F(Ceiling, IsFoundWhereJobsFallShortTogetherAndIsKept)
{
    EXPECT_TRUE(is_found(0.2, 0));
    EXPECT_TRUE(is_found(0, 0));
}

TEST_F(Ceiling, IsNotFoundByJobsThatHaveAHintOfBackgroundTrafficElsewhere)
{
    EXPECT_FALSE(is_found(0.2, 0.07));
}

TEST_F(Ceiling, IsDroppedWhenItsJobsTurnOutToMeetBackgroundTrafficElsewhere)
{
    EXPECT_TRUE(is_found(0.2, 0));
    EXPECT_FALSE(is_found(0, 0.5));
}

// Two jobs on each pair of leaves, one by each spine. Returns how many seconds it takes to see
// that.
static int seconds_to_learn_paths(Rig &rig, uint32_t leaves)
{
    std::vector<Stream *> by_spine[2];
    const auto is_uncontended = [](const Stream &stream) {
        return engine_is_uncontended(stream.job);
    };
    int seconds = 0;

    for (uint32_t host = 0; host < 2 * leaves; host += 4) {
        by_spine[0].push_back(&rig.add_job({host, host + 2}));
        by_spine[1].push_back(&rig.add_job({host + 1, host + 3}));
    }
    for (; seconds < 30 && !std::all_of(rig.streams.begin(), rig.streams.end(), is_uncontended);
         seconds++) {
        for (const int spine : {0, 1}) {
            for (Stream *stream : by_spine[spine])
                rig.ready(*stream, 300 + 400 * spine);
            rig.wait(300 + 400 * spine);
            for (Stream *stream : by_spine[spine])
                rig.done(*stream);
        }
        for (uint32_t link = 0; link < rig.network.link_count; link++) {
            const std::string name = fabric_link_name(&rig.network, link).text;

            if (name.find("spine") != std::string::npos)
                rig.count(link, name.find("spine0") != std::string::npos ? 0.3 : 0.7);
        }
    }
    return seconds;
}

static int seconds_to_learn_paths(uint32_t leaves)
{
    Rig rig({.leaves = leaves, .hosts_per_leaf = 2, .spines = 2});

    return seconds_to_learn_paths(rig, leaves);
}

TEST(Paths, OutliveAShiftOfSharesAndANewPeerElsewhere)
{
    Rig rig({.leaves = 3, .hosts_per_leaf = 2, .spines = 2});
    const auto replace = [&](const std::vector<connection> &flows) {
        Stream &stream = rig.streams.front();
        engine_pattern *pattern = engine_add_pattern(rig.core, stream.communicator, flows.data(),
                                                     flows.size(), &rig.problem);

        engine_inherit_pattern(rig.core, pattern, stream.pattern);
        engine_remove_pattern(rig.core, std::exchange(stream.pattern, pattern), rig.now_ns);
        rig.decide();
        return engine_is_uncontended(stream.job);
    };

    ASSERT_EQ(seconds_to_learn_paths(rig, 2), 1);
    EXPECT_TRUE(replace({{0, 2, 0, 0, 0.5}, {2, 0, 0, 0, 1.5}}));
    EXPECT_TRUE(replace({{4, 5, 0, 0, 0.1}, {2, 0, 0, 0, 1}, {0, 2, 0, 0, 1}}));
    EXPECT_FALSE(replace({{0, 2, 0, 0, 0.5}, {0, 2, 0, 0, 0.5}, {2, 0, 0, 0, 1}}))
        << "a second channel has a path of its own";
}

TEST(Paths, TheLinksOfALargeFabricAreSolvedByTurnsAndNoneIsLeftOut)
{
    EXPECT_EQ(seconds_to_learn_paths(2), 1);
    EXPECT_THAT(seconds_to_learn_paths(128), testing::AllOf(testing::Gt(2), testing::Lt(15)));
}
