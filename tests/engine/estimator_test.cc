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
