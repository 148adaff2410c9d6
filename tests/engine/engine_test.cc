#include "tests/engine/rig.h"

using testing::HasSubstr;

namespace
{

// Hosts 0 to 3 are on one leaf and 4 to 7 on the other, so all of these cross the one uplink.
const std::vector<uint32_t> kFirstPair = {0, 4};
const std::vector<uint32_t> kSecondPair = {1, 5};
const std::vector<uint32_t> kThirdPair = {2, 6};

constexpr int64_t kDelayNs = 200 * MICROSECOND_NS;

void expect_not_paced(const Stream &stream, bypass_reason reason)
{
    EXPECT_EQ(stream.order_count, 0u);
    EXPECT_EQ(engine_job_bypass(stream.job), reason);
}

// Runs a collective of 50 ms that takes `actual_ms`, with nobody else sending.
void run_alone(Rig &rig, Stream &stream, double actual_ms)
{
    rig.ready(stream, 50);
    rig.wait(actual_ms);
    rig.done(stream);
    rig.wait(50);
}

} // namespace

TEST(Engine, GivesNoOrdersUnderFair)
{
    Rig rig({.policy = "fair"});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    rig.ready(a, 50);
    rig.ready(b, 50);
    expect_not_paced(a, BYPASS_POLICY_GIVES_NO_ORDERS);
    expect_not_paced(b, BYPASS_POLICY_GIVES_NO_ORDERS);
    EXPECT_EQ(engine_deadline_ns(rig.core), NEVER_NS);
}

TEST(Engine, DoesNotPaceAJobThatContendsOnlyWithItself)
{
    Rig rig;
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_stream(a.job, kFirstPair);
    Stream &local = rig.add_job({2, 3});

    for (Stream &stream : rig.streams)
        rig.ready(stream, 50);
    for (const Stream *stream : {&a, &b, &local})
        expect_not_paced(*stream, BYPASS_UNCONTENDED);
    EXPECT_EQ(engine_deadline_ns(rig.core), NEVER_NS);
}

TEST(Engine, OrdersOnlyOnceASharedLinkCanOverload)
{
    Rig rig({.spines = 2, .routing = FABRIC_SPRAY});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    rig.ready(a, 50);
    rig.ready(b, 50);
    expect_not_paced(a, BYPASS_UNCONTENDED);

    Stream &c = rig.add_job(kThirdPair);

    rig.ready(c, 50);
    EXPECT_EQ(engine_job_bypass(a.job), BYPASS_NONE);
    EXPECT_NEAR(a.speed + b.speed + c.speed, 2, 1e-9);
}

TEST(Engine, WithdrawsOrdersWhenTheLastContenderLeaves)
{
    Rig rig;
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    rig.ready(a, 10);
    rig.ready(b, 500);
    EXPECT_LT(b.speed, 0.05);
    rig.remove_job(a.job);
    EXPECT_EQ(b.speed, ORDER_FREE);
    EXPECT_EQ(b.standing_speed, ORDER_FREE);
}

TEST(Engine, FreesACollectiveThatBeginsJustAsItsJobLeavesItsGroup)
{
    Rig rig;
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    rig.ready(b, 500);
    rig.wait(500);
    rig.done(b);
    rig.ready(a, 10);
    ASSERT_LT(b.standing_speed, 0.6);
    engine_remove_pattern(rig.core, a.pattern, rig.now_ns);
    rig.ready(b, 500);
    EXPECT_EQ(b.speed, ORDER_FREE);
}

TEST(Engine, DoesNotDisturbOneGroupForAnothersEvents)
{
    Rig rig({.leaves = 4});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    rig.ready(a, 50);
    rig.ready(b, 50);

    const size_t order_count = a.order_count + b.order_count;
    Stream &c = rig.add_job({8, 12});
    Stream &d = rig.add_job({9, 13});

    rig.ready(c, 50);
    rig.ready(d, 50);
    EXPECT_NEAR(c.speed + d.speed, 1, 1e-9);
    EXPECT_EQ(a.order_count + b.order_count, order_count);
}

TEST(Engine, DoesNotGuessAtEcmpPaths)
{
    Rig rig({.spines = 2});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kFirstPair); // shares a's NICs for certain, and perhaps an uplink

    rig.ready(a, 50);
    rig.ready(b, 50);
    expect_not_paced(a, BYPASS_ECMP_PATHS_UNKNOWN);
    expect_not_paced(b, BYPASS_ECMP_PATHS_UNKNOWN);
}

TEST(Engine, OrdersOnAnEcmpFabricWhereThePathsAreCertain)
{
    Rig rig({.spines = 2});
    Stream &a = rig.add_job({0, 1});
    Stream &b = rig.add_job({0, 2});

    rig.ready(a, 50);
    rig.ready(b, 50);
    EXPECT_NEAR(a.speed + b.speed, 1, 1e-9);
}

TEST(Engine, DoesNotPaceBesideAPartlyCoveredJobUntilItIsWhole)
{
    Rig rig;
    const engine_job_info whole = {1, 1};
    Stream &partial = rig.add_job(kFirstPair, {1, 1, true});
    Stream &a = rig.add_job(kSecondPair);
    Stream &b = rig.add_job(kThirdPair);

    for (Stream &stream : rig.streams)
        rig.ready(stream, 50);
    expect_not_paced(partial, BYPASS_PARTLY_COVERED);
    expect_not_paced(a, BYPASS_CONTENDER_PARTLY_COVERED);
    engine_update_job(rig.core, partial.job, &whole, rig.now_ns);
    rig.decide();
    EXPECT_NEAR(partial.speed + a.speed + b.speed, 1, 1e-9);
}

TEST(Engine, RefusesAPatternThatItCannotPlace)
{
    Rig rig;
    Stream &a = rig.add_job(kFirstPair);
    uint32_t island;

    ASSERT_TRUE(fabric_add_node(&rig.network, "island", true, &island, &rig.problem));

    const connection flows[] = {{.from = 0, .to = 4, .share = 1},
                                {.from = 0, .to = island, .share = 1}};

    EXPECT_EQ(engine_add_pattern(rig.core, a.communicator, flows, 2, &rig.problem), nullptr);
    EXPECT_THAT(rig.problem.text, HasSubstr("island"));
    ASSERT_TRUE(fabric_add_cable(&rig.network, island, fabric_find(&rig.network, "leaf0"), 0,
                                 &rig.problem));
    EXPECT_EQ(engine_add_pattern(rig.core, a.communicator, flows, 2, &rig.problem), nullptr);
    EXPECT_THAT(rig.problem.text, HasSubstr("capacity"));
    rig.add_pattern(a, kFirstPair);
    EXPECT_DOUBLE_EQ(engine_solo_bytes_per_s(a.pattern), Rig::kLinkBytesPerS);
}

TEST(Engine, HandsALinkOnOneControlDelayBeforeItsCollectiveEnds)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    run_alone(rig, b, 50);
    rig.ready(a, 50);
    rig.wait(49.7);
    EXPECT_LT(b.standing_speed, 0.05);
    rig.wait(0.15);
    EXPECT_EQ(b.standing_speed, 1);
    EXPECT_EQ(a.speed, 1);
}

TEST(Engine, KeepsTheLinkForACollectiveThatOutlastsItsEstimate)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    run_alone(rig, a, 50);
    run_alone(rig, b, 50);
    rig.ready(a, 50);
    rig.wait(40);
    rig.ready(b, 50);
    rig.wait(12);
    EXPECT_GT(a.speed, 0.95);
    EXPECT_NEAR(a.speed + b.speed, 1, 1e-9);
}

TEST(Engine, LendsOutTheLinkOfAStalledCollectiveUntilItMoves)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &stalled = rig.add_job(kFirstPair, {1000, 1});
    Stream &other = rig.add_job(kSecondPair);

    rig.ready(stalled, 200);
    rig.ready(other, 2000);
    EXPECT_LT(other.speed, 0.05);
    rig.wait(50);
    rig.progress(stalled, 0);
    EXPECT_GT(other.speed, 0.9);
    rig.wait(50);
    rig.progress(stalled, 50 * stalled.speed / 200);
    EXPECT_GT(stalled.speed, 0.5);
}

TEST(Engine, LearnsThatAJobIsSlowerThanItsLinksAndUnlearnsIt)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &slow = rig.add_job(kFirstPair, {1000, 1});
    Stream &other = rig.add_job(kSecondPair);

    for (int i = 0; i < 40; i++)
        run_alone(rig, slow, 100);
    rig.ready(other, 1e6);
    rig.ready(slow, 50);
    EXPECT_NEAR(slow.speed, 0.55, 0.02);
    EXPECT_NEAR(other.speed, 0.45, 0.02);

    // From here on it uses all that it is given, and the other never leaves the link.
    for (int i = 0; i < 12; i++) {
        rig.wait(50 / slow.speed);
        rig.done(slow);
        rig.wait(500);
        rig.ready(slow, 50);
    }
    EXPECT_GT(slow.speed, 0.9);
}

TEST(Tactus, LetsTheFirstOfTwoEqualCollectivesFinishFirst)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &a = rig.add_job(kFirstPair);
    Stream &b = rig.add_job(kSecondPair);

    for (int i = 0; i < 20; i++) {
        run_alone(rig, a, 50);
        run_alone(rig, b, 50);
    }
    rig.ready(a, 50);
    rig.wait(10);
    rig.ready(b, 50);
    for (int ms = 10; ms < 49; ms++) {
        ASSERT_GT(a.speed, 0.95) << "at " << ms << " ms";
        rig.wait(1);
    }
}

TEST(Tactus, GivesStandingOrdersOnlyWhereCollectivesAreLong)
{
    Rig rig({.delay_ns = kDelayNs});
    Stream &sender = rig.add_job(kFirstPair);
    Stream &idle = rig.add_job(kSecondPair);
    Stream &brief = rig.add_job(kThirdPair);

    run_alone(rig, idle, 50);
    rig.ready(brief, 0.5);
    rig.wait(0.5);
    rig.done(brief);
    EXPECT_EQ(idle.standing_speed, 1);
    rig.ready(sender, 50);
    EXPECT_EQ(sender.speed, 1);
    EXPECT_EQ(idle.standing_speed, 0.01);
    EXPECT_EQ(brief.standing_speed, ORDER_FREE);
}

TEST(Tactus, FavoursTheHeavierTenant)
{
    Rig rig;
    Stream &light = rig.add_job(kFirstPair);
    Stream &heavy = rig.add_job(kSecondPair, {4, 1});

    rig.ready(light, 50);
    rig.ready(heavy, 50);
    EXPECT_GT(heavy.speed, 0.9);
}

TEST(Tactus, FavoursTheLargerJobOnlyWhereTheAimIsThroughput)
{
    for (const engine_aim aim : {ENGINE_AIM_SLOWDOWN, ENGINE_AIM_THROUGHPUT}) {
        Rig rig({.aim = aim});
        Stream &small = rig.add_job(kFirstPair, {1, 8});
        Stream &large = rig.add_job(kSecondPair, {1, 512});

        rig.ready(small, 20);
        rig.ready(large, 50);
        EXPECT_GT((aim == ENGINE_AIM_THROUGHPUT ? large : small).speed, 0.9);
    }
}

TEST(Tactus, GuardsAJobThatWouldAlwaysLose)
{
    Rig rig({.aim = ENGINE_AIM_THROUGHPUT});
    Stream &loser = rig.add_job(kFirstPair);
    Stream &winner = rig.add_job(kSecondPair, {1, 1000000});
    double work_ms = 0;
    int ms = 0;

    rig.ready(winner, 1e6);
    for (int collective = 0; collective < 100; collective++) {
        rig.ready(loser, 50);
        for (; work_ms < 50 * (collective + 1); ms++) {
            work_ms += loser.speed;
            rig.wait(1);
        }
        rig.done(loser);
    }
    // Sharing the link equally, it would have taken 10 s.
    EXPECT_LT(ms, 12000);
}

TEST(Tactus, SharesASaturatedLinkNearlyByWeight)
{
    Rig rig;
    Stream &light = rig.add_job(kFirstPair);
    Stream &heavy = rig.add_job(kSecondPair, {3, 1});
    double heavy_work_ms = 0;

    rig.ready(light, 1e6);
    rig.ready(heavy, 1e6);
    for (int ms = 0; ms < 10000; ms++) {
        heavy_work_ms += heavy.speed;
        rig.wait(1);
    }
    EXPECT_GT(heavy_work_ms, 6000);
    EXPECT_LT(heavy_work_ms, 9000);
}
