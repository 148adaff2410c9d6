// Holding, through the whole plugin, on a clock that the test controls.
#include "tests/plugin/rig/nccl.h"

#include <random>
#include <thread>

class Pacing : public BothWays
{
protected:
    Pacing()
    {
        clock.oversleep_ns = 50 * MICROSECOND_NS;
    }

    // Gives the order now, and renews it for as long as the test lasts.
    void keep(const std::function<void()> &order)
    {
        clock.after_advance = order;
        order();
    }

    double seconds_for(const std::function<void()> &work)
    {
        const int64_t start_ns = clock.now_ns;

        work();
        return clock_seconds(clock.now_ns - start_ns);
    }

    FakeClock clock;
    Rank rank{plugin()};
};
INSTANTIATE_BOTH_WAYS(Pacing);

TEST_P(Pacing, NeverHoldsAJobWithoutAnOrder)
{
    EXPECT_EQ(seconds_for([&] { rank.allreduce(64 * kMiB); }), 0);
    EXPECT_EQ(agent->slot().counters.held_ns, 0);
}

TEST_P(Pacing, ReachesTheOrderedRateThoughItWakesLate)
{
    for (const uint64_t rate_bps : {40 * kMbps, 400 * kMbps, 20000 * kMbps}) {
        const size_t bytes = rate_bps / 8 / 4;
        const uint64_t held_before_ns = agent->slot().counters.held_ns;

        keep([&, rate_bps] { agent->order(rate_bps); });

        const double seconds = seconds_for([&] { rank.allreduce(bytes, 16 * kKiB); });

        EXPECT_NEAR(seconds, 0.25, 0.005) << rate_bps;
        EXPECT_NEAR(clock_seconds(agent->slot().counters.held_ns - held_before_ns), seconds, 1e-6);
    }
}

TEST_P(Pacing, ReachesALimitOnAHostThatWakesItMillisecondsLate)
{
    clock.oversleep_ns = 8 * MILLISECOND_NS;
    keep([&] { agent->limit(40 * kMbps); });

    const double seconds = seconds_for([&] { rank.allreduce(100 * kMiB, 512 * kKiB); });

    EXPECT_NEAR(100.0 * kMiB * 8 / seconds, 40e6, 0.4e6);
}

TEST_P(Pacing, SharesTheRateAmongChannelsWhoseTransportOftenRefuses)
{
    void *task = rank.launch({.count = 8 * kMiB, .channels = 8});
    std::minstd_rand random(4);
    std::vector<Op> ops;

    for (int channel = 0; channel < 8; channel++)
        ops.push_back(rank.start_op(task, 4 * kMiB, 512 * kKiB));
    keep([&] { agent->order(100 * kMbps); });

    const double seconds = seconds_for([&] {
        while (agent->slot().counters.sent_bytes < 32 * kMiB) {
            for (Op &op : ops) {
                vendor_state().refuses_sends = random() % 4 != 0;
                if (op.left_bytes > 0)
                    rank.try_send(op);
            }
            clock.advance(100 * MICROSECOND_NS);
        }
    });

    EXPECT_NEAR(32.0 * kMiB * 8 / seconds, 100e6, 3e6);
}

TEST_P(Pacing, OpensWhenTheLeaseEnds)
{
    agent->order(kMbps);
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(64 * kMiB); }), 0.1, 0.001);
    EXPECT_TRUE(gate_is_open(&agent->slot().gate));
    EXPECT_EQ(seconds_for([&] { rank.allreduce(64 * kMiB); }), 0);
}

TEST_P(Pacing, OpensWhenTheLeaseOfALimitEndsHoweverDeepTheDebt)
{
    agent->limit(kMbps);
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(64 * kMiB, 4 * kMiB); }), 0.1, 0.001);
}

TEST_P(Pacing, TakesUpARaisedRateInTheMiddleOfAHold)
{
    const int64_t raised_ns = clock.now_ns + 10 * MILLISECOND_NS;

    keep([&] { agent->order(clock.now_ns < raised_ns ? 10 * kMbps : 100000 * kMbps); });
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(kMiB); }), 0.01, 0.001);
}

TEST_P(Pacing, GivesOtherCollectivesTheStandingRate)
{
    Op op = rank.start_op(rank.launch({.count = 250000}), 1000000, 10000);

    rank.try_send(op);
    keep([&, id = agent->events().at(0).id] {
        const gate order = {clock.now_ns + GATE_LEASE_NS, id, GATE_FREE, 80 * kMbps};

        gate_order(&agent->slot().gate, &order);
    });
    EXPECT_EQ(seconds_for([&] { rank.finish(op); }), 0);
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(1000000, 10000); }), 0.1, 0.003);
}

TEST_P(Pacing, LetsAChunkThatOutlastsALeaseThroughAfterOneAndSaysSo)
{
    keep([&] { agent->order(10 * kMbps); });
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(2 * kMiB, kMiB); }), 0.1, 0.001);
    EXPECT_EQ(agent->slot().counters.unpaced_chunks, 2);
}

TEST_P(Pacing, LetsRegisteredBuffersGoAndLeavesNoDebtForThem)
{
    keep([&] { agent->order(100000 * kMbps), agent->limit(1000 * kMbps); });
    EXPECT_EQ(seconds_for([&] { rank.allreduce(128 * kMiB, 64 * kMiB); }), 0);
    EXPECT_EQ(agent->events().at(0).bypass, BYPASS_REGISTERED);
    EXPECT_EQ(agent->slot().counters.unpaced_chunks, 2);
    EXPECT_EQ(seconds_for([&] { rank.allreduce(kMiB, kMiB); }), 0);
    EXPECT_EQ(agent->events().at(0).bypass, BYPASS_NONE);
}

TEST_P(Pacing, HoldsNothingOnceTheKernelHasReceivedAllAndMayEnd)
{
    Op op = rank.start_op(rank.launch(), 4 * kMiB, kMiB);

    agent->limit(kMbps);
    EXPECT_TRUE(rank.try_send(op));
    EXPECT_FALSE(rank.try_send(op));
    rank.arrive(op);
    EXPECT_EQ(seconds_for([&] { rank.finish(op); }), 0);
}

TEST_P(Pacing, HoldsASenderOnlyUntilItsKernelHasASlotForTheLastChunk)
{
    Op op = rank.start_op(rank.launch({"Broadcast", 500000}), 2000000, 100000, {.receives = false});

    keep([&] { agent->order(80 * kMbps); });
    // Of twenty chunks, the first has no debt to wait for, and eight fit in NCCL's slots.
    EXPECT_NEAR(seconds_for([&] { rank.finish(op); }), 0.11, 0.002);
}

TEST_P(Pacing, HoldsShortSendsOnlyWhileMoreWaitOnOneConnectionThanItHasSlots)
{
    Rank wide(plugin(), {.communicator = 2, .size = 16});
    const auto queue = [&](const std::function<int(int)> &peer_of) {
        std::vector<Op> ops;

        for (int i = 0; i < 12; i++)
            ops.push_back(wide.start_op(wide.launch_p2p({{"Send", peer_of(i), 400000}})[0], 400000,
                                        400000, {.peer = peer_of(i), .receives = false}));
        return seconds_for([&] {
            for (Op &op : ops)
                wide.finish(op);
        });
    };

    keep([&] { agent->order(320 * kMbps, 1); });
    EXPECT_NEAR(queue([](int) { return 1; }), 0.03, 0.002);
    EXPECT_EQ(queue([](int i) { return 1 + i; }), 0);
}

TEST_P(Pacing, KeepsALimitOverCollectivesThatCannotBeHeldByDelayingTheNextLaunch)
{
    keep([&] { agent->limit(80 * kMbps); });

    const double seconds = seconds_for([&] {
        for (int i = 0; i < 11; i++) {
            Op op = rank.start_op(rank.launch({"Broadcast", 250000}), 1000000, 250000,
                                  {.receives = false});

            ASSERT_EQ(seconds_for([&] { rank.finish(op); }), 0);
            ASSERT_EQ(seconds_for([&] { rank.allreduce(8); }), 0);
        }
    });

    EXPECT_NEAR(seconds, 1 - kLimitCreditS, 0.01);
    clock.after_advance = nullptr;
    EXPECT_LE(seconds_for([&] { rank.launch(); }), 0.11) << "the limit's lease ends the wait";
}

TEST_P(Pacing, KeepsALimitOverUnannouncedBroadcastsWithoutHoldingTheirSends)
{
    keep([&] { agent->limit(80 * kMbps); });

    const double seconds = seconds_for([&] {
        for (int i = 0; i < 11; i++) {
            rank.call({"Broadcast", 250000});
            for (int chunk = 0; chunk < 4; chunk++)
                ASSERT_TRUE(rank.try_bare_send(250000));
        }
    });

    EXPECT_NEAR(seconds, 1 - kLimitCreditS, 0.01);
}

TEST_P(Pacing, NeverHoldsASmallCollective)
{
    keep([&] { agent->order(kMbps), agent->limit(kMbps); });
    rank.allreduce(kMiB, kMiB);
    EXPECT_EQ(seconds_for([&] { rank.allreduce(128 * kKiB, kKiB); }), 0);
}

TEST_P(Pacing, LeavesOtherCommunicatorsAlone)
{
    Rank other(plugin(), {.communicator = 2});

    keep([&] { agent->order(kMbps, 0); });
    rank.allreduce(kMiB, kMiB);
    EXPECT_EQ(seconds_for([&] { other.allreduce(8 * kMiB); }), 0);
}

TEST_P(Pacing, HoldsALimitOverAllCommunicatorsEvenWithHugeChunks)
{
    Rank other(plugin(), {.communicator = 2});

    keep([&] { agent->limit(50 * kMbps); });

    const double seconds = seconds_for([&] {
        for (int i = 0; i < 10; i++) {
            rank.allreduce(4 * kMiB, 4 * kMiB);
            other.allreduce(4 * kMiB, 4 * kMiB);
            for (int small = 0; small < 8; small++)
                rank.allreduce(128 * kKiB);
        }
    });

    // The last 5 MiB have gone, but are yet to be paid for.
    EXPECT_NEAR(85.0 * kMiB * 8 / seconds, 50e6, 0.5e6);
}

TEST_P(Pacing, EndsAHoldThatOtherSendersWouldKeepUpForEver)
{
    Rank greedy(plugin(), {.communicator = 2});
    int advances = 0;

    keep([&] {
        agent->limit(kMbps);
        if (advances++ % 1000 == 0)
            greedy.allreduce(200 * kKiB);
    });
    EXPECT_NEAR(seconds_for([&] { rank.allreduce(kMiB, kMiB); }), 10, 0.01);
}

TEST_P(Pacing, SurvivesAScribbledPageAndIsHeldForNoMoreThanALease)
{
    std::mt19937_64 random(5);
    auto *words = reinterpret_cast<uint64_t *>(&agent->page());
    const size_t count = (offsetof(struct page, slots) + 3 * sizeof(page_slot)) / sizeof *words;

    for (int round = 0; round < 100; round++) {
        // Small numbers and times close to now do more harm than wholly random ones.
        for (size_t i = 0; i < count; i++) {
            const uint64_t values[] = {random(), random() % 4, UINT64_MAX,
                                       clock.now_ns + random() % (3 * GATE_LEASE_NS)};

            words[i] = values[random() % 4];
        }
        ASSERT_LE(seconds_for([&] {
                      rank.allreduce(kMiB);
                      Rank(plugin(), {.communicator = 2}).allreduce(8);
                  }),
                  2 * clock_seconds(GATE_LEASE_NS) + 0.001);
    }
}

// Each communicator is a ring, in which a rank sends a chunk only after receiving the one before.
TEST_P(Pacing, CompletesManyCommunicatorsWithRandomArrivalsAndLostOrders)
{
    constexpr int kCommunicators = 6;
    constexpr int kRanks = 3;
    std::minstd_rand random(14);
    std::vector<std::unique_ptr<Rank>> ranks;
    std::vector<std::optional<Op>> ops(kCommunicators * kRanks);
    std::vector<int64_t> ready_ns(ops.size(), NEVER_NS);
    int64_t longest_hold_ns = 0;

    for (int i = 0; i < kCommunicators * kRanks; i++)
        ranks.push_back(std::make_unique<Rank>(
            plugin(), RankOptions{uint64_t(i / kRanks + 1), i % kRanks, kRanks}));
    for (size_t finished = 0; finished < ops.size(); clock.advance(20 * MICROSECOND_NS)) {
        const size_t i = random() % ops.size();
        const auto &before = ops[i - i % kRanks + (i + kRanks - 1) % kRanks];

        // Orders reach some ranks and not others, and often too late to renew a lease.
        if (random() % 100 == 0)
            agent->order((1 + random() % 50) * kMbps, 1 + random() % ops.size());
        if (!ops[i] && random() % 100 == 0)
            ops[i] = ranks[i]->start_op(ranks[i]->launch(), 4 * kMiB, 128 * kKiB);
        if (!ops[i] || ops[i]->left_bytes == 0 ||
            ops[i]->next_step > (before ? before->next_step : 0))
            continue;
        ready_ns[i] = std::min(ready_ns[i], clock.now_ns);
        if (!ranks[i]->try_send(*ops[i]))
            continue;
        longest_hold_ns =
            std::max(longest_hold_ns, clock.now_ns - std::exchange(ready_ns[i], NEVER_NS));
        finished += ops[i]->left_bytes == 0;
    }
    EXPECT_GT(longest_hold_ns, GATE_LEASE_NS / 2);
    EXPECT_LE(longest_hold_ns, GATE_LEASE_NS + 5 * MILLISECOND_NS);
}

TEST_P(Pacing, HoldsWithoutSleepingWhileSmallCollectivesGoOn)
{
    Op op = rank.start_op(rank.launch(), 4 * kMiB, kMiB);

    agent->order(kMbps);
    EXPECT_TRUE(rank.try_send(op));
    EXPECT_FALSE(rank.try_send(op));
    rank.allreduce(8 * kKiB);
    EXPECT_FALSE(rank.try_send(op));
    EXPECT_EQ(clock.slept_ns, 0);
    EXPECT_EQ(agent->slot().counters.sent_bytes, kMiB + 8 * kKiB);
}

TEST_P(Pacing, CountsButNeverHoldsSendsThatPassItByAndSaysSoOnce)
{
    rank.sender = nullptr;
    agent->order(100 * kMbps);
    EXPECT_EQ(seconds_for([&] { rank.allreduce(1000000, 10000); }), 0);
    EXPECT_EQ(agent->events().at(0).bypass, BYPASS_NOT_INTERCEPTED);
    EXPECT_EQ(agent->slot().counters.sent_bytes, 1000000);
    EXPECT_EQ(agent->slot().counters.unpaced_chunks, 100);
    EXPECT_THAT(logged(NCCL_LOG_WARN), testing::ElementsAre(testing::HasSubstr("not paced")));
}

using Shim = PluginTest;

TEST_F(Shim, CountsAndLimitsSendsThatNoProfilerEventAnnounces)
{
    FakeClock clock;

    wrap();

    Rank rank(plugin(), {.profiler_version = 0});

    for (int i = 0; i < 5000; i++) {
        agent->limit(80 * kMbps);
        rank.try_bare_send(100000);
        clock.advance(200 * MICROSECOND_NS);
    }
    EXPECT_NEAR(agent->slot().counters.sent_bytes, 10e6, 0.2e6);
    EXPECT_EQ(agent->slot().counters.collectives, 0);
}

TEST_F(Shim, DoesNotTieASendToTheStepOfTheOneBefore)
{
    wrap();

    Rank rank(plugin());
    Op op = rank.start_op(rank.launch(), 4 * kMiB, kMiB);

    rank.try_send(op);
    rank.try_bare_send(100);
    EXPECT_EQ(agent->slot(0).counters.sent_bytes, kMiB);
    EXPECT_EQ(agent->slot(1).counters.sent_bytes, 100);
}

using Threads = BothWays;
INSTANTIATE_BOTH_WAYS(Threads);

TEST_P(Threads, LoseNoByteWhileCommunicatorsComeAndGoUnderOrders)
{
    constexpr int kThreads = 4;
    constexpr int kRounds = 50;
    Rank shared(plugin());
    std::vector<void *> launches;
    std::vector<std::thread> threads;
    std::atomic<int> running = kThreads;
    std::mutex vendor_notes;

    for (int round = 0; round < kRounds; round++)
        launches.push_back(shared.launch());
    agent->page();
    for (uint64_t id = 1; id <= kThreads; id++) {
        threads.emplace_back([&, id] {
            for (void *task : launches) {
                // With PXN, other ranks' proxy threads send for a communicator.
                Op op = shared.start_op(task, kMiB, 64 * kKiB);
                // The mock vendor notes each start and end of a communicator without a lock.
                std::unique_lock lock(vendor_notes);
                Rank own(plugin(), {.communicator = id});

                lock.unlock();
                shared.finish(op);
                own.allreduce(kMiB);
                lock.lock(); // for the end of `own`
            }
            running--;
        });
    }
    while (running > 0) {
        agent->limit(100000 * kMbps);
        agent->order(50000 * kMbps);
        shared.launch({.count = 1});
        clock_sleep_until(clock_now_ns() + MILLISECOND_NS);
    }
    for (std::thread &thread : threads)
        thread.join();

    const page_counters &counters = agent->slot().counters;

    EXPECT_EQ(counters.sent_bytes + counters.shared_sent_bytes, kThreads * kRounds * kMiB);
}
