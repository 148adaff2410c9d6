// What the plugin tells the agent of the collectives that it sees.
#include "tests/plugin/rig/nccl.h"

#include <filesystem>
#include <numeric>
#include <random>
#include <set>

using testing::ElementsAre;
using testing::IsEmpty;

using Observer = BothWays;
INSTANTIATE_BOTH_WAYS(Observer);

// A handle carries a size to a tenth of a percent.
static auto about(double bytes)
{
    return testing::ResultOf([](uint64_t found) { return double(found); },
                             testing::DoubleNear(bytes, bytes / 1000));
}

static std::vector<P2p> exchange_with(const std::vector<int> &peers, size_t bytes)
{
    std::vector<P2p> parts;

    for (const int peer : peers) {
        parts.push_back({"Send", peer, bytes});
        parts.push_back({"Recv", peer, bytes});
    }
    return parts;
}

TEST_P(Observer, ReportsACollectiveWhenItsDataIsReadyAndNotWhenItIsLaunched)
{
    for (const int version : {4, 5}) {
        Rank rank(plugin(), {.rank = 2, .size = 4, .profiler_version = version});
        const int slot = version - 4;
        Op op = rank.start_op(rank.launch({.count = 256 * kKiB}), 1536 * kKiB, 512 * kKiB, {3});

        agent->rings();
        EXPECT_THAT(agent->events(slot), IsEmpty());
        rank.try_send(op);
        EXPECT_THAT(describe(agent->events(slot)),
                    ElementsAre("ready allreduce 1048576", "send allreduce 1572864 to 3"));
        EXPECT_EQ(agent->slot(slot).counters.sent_bytes, 512 * kKiB);
        EXPECT_EQ(agent->rings(), 1);
        rank.finish(op);
        EXPECT_THAT(describe(agent->events(slot)), ElementsAre("done allreduce 1572864"));
        EXPECT_EQ(agent->rings(), 1);
        EXPECT_EQ(agent->slot(slot).stream_id, 0xc0ffee);
        EXPECT_EQ(agent->slot(slot).rank, 2);
        EXPECT_EQ(agent->slot(slot).size, 4);
    }
}

TEST_P(Observer, CountsEachCollectiveOnceAtTheSizeOfOneRanksWholeBuffer)
{
    const std::pair<Collective, size_t> cases[] = {
        {{"AllReduce", 10, "ncclBfloat16"}, 20},   {{"AllGather", 10, "ncclInt8"}, 40},
        {{"ReduceScatter", 10, "ncclInt64"}, 320}, {{"Broadcast", 10, "Unknown"}, 10},
        {{"Reduce", 10, "ncclFloat8e4m3"}, 10},    {{"AllReduce", 10, "ncclUint32"}, 40},
        {{"SomethingNew", 10, nullptr}, 10},
    };
    Rank rank(plugin(), {.size = 4});
    page_counters &counters = agent->slot().counters;

    for (const auto &[collective, bytes] : cases) {
        const page_counters before = counters;

        rank.launch(collective);
        EXPECT_EQ(counters.collectives - before.collectives, 1);
        EXPECT_EQ(counters.collective_bytes - before.collective_bytes, bytes)
            << collective.datatype;
    }
}

TEST_P(Observer, CountsSmallCollectivesAndRingsOnlyForAnAgentThatSleeps)
{
    Rank rank(plugin());

    agent->rings();
    rank.allreduce(8 * kKiB);
    EXPECT_EQ(agent->rings(), 0);
    agent->page().agent_asleep = 1;
    rank.allreduce(8 * kKiB);
    rank.allreduce(8 * kKiB);
    EXPECT_EQ(agent->rings(), 1);
    EXPECT_THAT(agent->events(), IsEmpty());
    EXPECT_EQ(agent->slot().counters.collectives, 3);
    EXPECT_EQ(agent->slot().counters.sent_bytes, 24 * kKiB);

    rank.allreduce(kMiB);
    EXPECT_EQ(agent->events().size(), 3);
}

TEST_P(Observer, TakesTheThresholdOfSmallnessFromTheAgent)
{
    Rank rank(plugin());

    agent->page().small_bytes = 2 * kMiB;
    rank.allreduce(kMiB);
    EXPECT_THAT(agent->events(), IsEmpty());
    rank.allreduce(2 * kMiB);
    EXPECT_EQ(agent->events().size(), 3);
}

TEST_P(Observer, TakesAHigherThresholdForRingsThatSpreadOverSeveralNics)
{
    Rank rank(plugin());

    agent->slot().small_bytes = 8 * kMiB;
    rank.allreduce(4 * kMiB);
    EXPECT_THAT(agent->events(), IsEmpty());

    Op op = rank.start_op(rank.launch_p2p({{"Send", 1, kMiB}})[0], kMiB, kMiB);

    rank.finish(op);
    EXPECT_EQ(agent->events().size(), 3) << "a send has one NIC to itself";
}

TEST_P(Observer, ReportsEachChannelOfATreeAndIsDoneOnlyWhenAllAre)
{
    Rank rank(plugin(), {.size = 8});
    void *task = rank.launch({.count = 512 * kKiB, .algorithm = "TREE", .channels = 2});
    Op up = rank.start_op(task, kMiB, 128 * kKiB, {.peer = 4, .channel = 0});
    Op up_again = rank.start_op(task, kMiB, 128 * kKiB, {.peer = 4, .channel = 1});
    Op down = rank.start_op(task, kMiB, 128 * kKiB, {.peer = 6, .channel = 1});

    rank.finish(up);
    rank.finish(down);

    const auto events = agent->events();

    ASSERT_THAT(describe(events),
                ElementsAre("ready allreduce 2097152", "send allreduce 1048576 to 4",
                            "send allreduce 1048576 to 4", "send allreduce 1048576 to 6"));
    EXPECT_THAT((std::vector<int>{events[1].channel, events[2].channel, events[3].channel}),
                ElementsAre(0, 1, 1));
    rank.finish(up_again);
    EXPECT_THAT(describe(agent->events()), ElementsAre("done allreduce 3145728"));
}

TEST_P(Observer, KnowsWhatPatSendsToEachPeerTheFirstTime)
{
    // Six ranks: three parts go one step, and one each goes two and four.
    const std::pair<int, size_t> parts_by_distance[] = {{1, 3}, {2, 1}, {4, 1}};
    Rank rank(plugin(), {.rank = 2, .size = 6});

    for (const int direction : {1, -1}) {
        void *task =
            rank.launch({direction > 0 ? "ReduceScatter" : "AllGather", 300000, "ncclInt8", "PAT"});
        std::vector<Op> ops;

        for (const auto &[distance, parts] : parts_by_distance)
            ops.push_back(rank.start_op(task, parts * 300000, 512 * kKiB,
                                        {.peer = (8 + direction * distance) % 6}));
        for (Op &op : ops)
            rank.finish(op);

        const auto events = agent->events();

        for (size_t i = 0; i < 3; i++)
            EXPECT_THAT(events.at(1 + i).bytes, about(parts_by_distance[i].second * 300000.0));
    }
}

TEST_P(Observer, AllowsForTheFlagsOfTheLowLatencyProtocol)
{
    Rank rank(plugin());
    Op op = rank.start_op(rank.launch({.protocol = "LL"}), 4 * kMiB, 64 * kKiB);

    rank.try_send(op);
    EXPECT_EQ(agent->events().at(1).bytes, 8 * kMiB);
}

TEST_P(Observer, LearnsWhatAnAlgorithmWithoutArithmeticSends)
{
    Rank rank(plugin());

    for (const size_t expected_bytes : {kMiB, size_t{600000}}) {
        Op op = rank.start_op(rank.launch({.algorithm = "NVLS_TREE"}), 600000, 512 * kKiB);

        rank.finish(op);
        EXPECT_EQ(agent->events().at(1).bytes, expected_bytes);
    }
}

TEST_P(Observer, ReportsTheCollectivesOfAKernelAsOneAndCountsEach)
{
    Rank rank(plugin());
    // Each is small, and together they are not.
    const auto tasks =
        rank.launch_group({{.count = 48 * kKiB}, {"AllGather", 64 * kKiB, "ncclInt8"}});
    Op first = rank.start_op(tasks[0], 192 * kKiB, 64 * kKiB, {.channel = 0});
    Op second = rank.start_op(tasks[1], 64 * kKiB, 64 * kKiB, {.channel = 1});

    rank.try_send(first);
    rank.finish(second);
    rank.finish(first);
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready allreduce 327680", "send allreduce 196608 to 1",
                            "send allreduce 65536 to 1", "done allreduce 262144"));
    EXPECT_EQ(agent->slot().counters.collectives, 2);
}

TEST_P(Observer, TakesAGroupThatExchangesWithAllRanksForOneAllToAll)
{
    Rank rank(plugin(), {.size = 4});
    auto exchange = exchange_with({0, 1, 2, 3}, 128 * kKiB);

    exchange[6].bytes = 32 * kKiB;

    const auto parts = rank.launch_p2p(exchange);
    // Ranks 0 and 1 share a host, so NCCL makes no network operations for them.
    Op to_two = rank.start_op(parts[4], 128 * kKiB, 128 * kKiB, {2});
    Op to_three = rank.start_op(parts[6], 32 * kKiB, 128 * kKiB, {3});

    rank.finish(to_two);
    rank.finish(to_three);
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready alltoall 425984", "send alltoall 131072 to 2",
                            "send alltoall 32768 to 3", "done alltoall 163840"));
    EXPECT_EQ(agent->slot().counters.collectives, 1);
    EXPECT_EQ(agent->slot().counters.collective_bytes, 425984);
}

TEST_P(Observer, CountsAGroupOnceHoweverManyKernelsNcclMakesOfIt)
{
    Rank rank(plugin());
    const auto exchange = exchange_with({0, 1}, kMiB);
    const auto calls = rank.call_p2p(3 * exchange.size());

    for (size_t kernel = 0; kernel < 3; kernel++)
        rank.announce_p2p(exchange, &calls[kernel * exchange.size()]);
    EXPECT_EQ(agent->slot().counters.collectives, 1);
    EXPECT_EQ(agent->slot().counters.collective_bytes, 6 * kMiB);
    rank.launch_p2p(exchange);
    EXPECT_EQ(agent->slot().counters.collectives, 2);
}

TEST_P(Observer, ReportsTheWholeOfAnAllToAllWithMorePeersThanItCanName)
{
    std::vector<int> peers(1000);
    Rank rank(plugin(), {.size = 1000});
    std::vector<Op> ops;
    double bytes = 0;

    std::iota(peers.begin(), peers.end(), 0);

    const auto parts = rank.launch_p2p(exchange_with(peers, 5000));

    for (int peer = 1; peer < 1000; peer++)
        ops.push_back(rank.start_op(parts[2 * peer], 5000, 64 * kKiB, {peer}));
    rank.try_send(ops[0]);
    for (const page_event &event : agent->events())
        bytes += event.type == PAGE_SEND ? event.bytes : 0;
    EXPECT_NEAR(bytes, 999 * 5000, 5000);
}

TEST_P(Observer, KeepsIdsInStepWhenRanksMakeUnlikeNumbersOfSends)
{
    Rank sender(plugin(), {.rank = 0, .size = 4});
    Rank idle(plugin(), {.rank = 3, .size = 4});

    // As many sends and receives as an all-to-all has, but with one peer.
    Op op = sender.start_op(sender.launch_p2p(exchange_with({1, 1, 1}, kMiB))[0], kMiB, kMiB);

    sender.finish(op);
    EXPECT_EQ(describe(agent->events(0)).at(0), "ready sendrecv 3145728");
    sender.allreduce(kMiB);
    idle.allreduce(kMiB);
    EXPECT_EQ(agent->events(0).at(0).id, agent->events(1).at(0).id);
}

TEST_P(Observer, KeepsIdsInStepWhenOnlySomeRanksTakeAnExchangeForAnAllToAll)
{
    Rank dense(plugin(), {.rank = 0, .size = 4});
    Rank sparse(plugin(), {.rank = 3, .size = 4});
    const auto exchange = [](Rank &rank, const std::vector<int> &peers) {
        Op op = rank.start_op(rank.launch_p2p(exchange_with(peers, kMiB))[0], kMiB, kMiB);

        rank.finish(op);
    };

    exchange(dense, {1, 2, 3});
    exchange(sparse, {0});
    EXPECT_EQ(agent->events(0).at(0).kind, COLLECTIVE_ALLTOALL);
    EXPECT_EQ(agent->events(1).at(0).kind, COLLECTIVE_SENDRECV);
    exchange(dense, {1, 2, 3});
    exchange(sparse, {0, 1, 2});
    EXPECT_EQ(agent->events(0).at(0).id, agent->events(1).at(0).id);

    // One rank has nothing at all to exchange, so NCCL tells it nothing.
    exchange(dense, {1, 2, 3});
    agent->events(0);
    dense.launch();
    sparse.launch();
    exchange(dense, {1, 2, 3});
    exchange(sparse, {0, 1, 2});
    EXPECT_EQ(agent->events(0).at(0).id, agent->events(1).at(0).id);
}

// NCCL announces a replay of the small kernel only on the ranks that use the network in it.
TEST_P(Observer, KeepsIdsInStepWhenOnlySomeRanksHearOfEachKernelOfAGraph)
{
    Rank busy(plugin(), {.rank = 0, .size = 4});
    Rank other(plugin(), {.rank = 1, .size = 4});
    const auto exchange = exchange_with({0, 1, 2, 3}, kMiB);
    const std::vector<void *> calls[] = {busy.call_p2p(8, true), other.call_p2p(8, true)};
    std::set<uint64_t> ids;

    for (int replay = 0; replay < 10; replay++) {
        busy.allreduce(kKiB);
        busy.allreduce(64 * kKiB);
        for (Rank *rank : {&busy, &other}) {
            Op op = rank->start_op(rank->announce_p2p(exchange, calls[rank == &other].data())[4],
                                   kMiB, kMiB);

            rank->finish(op);
            rank->allreduce(kMiB);
        }

        const auto events = agent->events(0);
        const auto others = agent->events(1);

        for (const size_t ready : {0, 3}) {
            EXPECT_EQ(events.at(ready).id, others.at(ready).id);
            ids.insert(events.at(ready).id);
        }
    }
    EXPECT_EQ(ids.size(), 20);
    EXPECT_EQ(agent->slot(1).counters.collectives, 20);
}

TEST_P(Observer, ReportsACollectiveDoneOnlyWhenItsReceivesAreToo)
{
    Rank rank(plugin());

    for (const bool receives_end_first : {false, true}) {
        Op op = rank.start_op(rank.launch(), 4 * kMiB, 512 * kKiB);
        Op receive = op;

        op.receive = nullptr;
        rank.try_send(op);
        agent->events();
        receives_end_first ? rank.arrive(receive) : rank.finish(op);
        EXPECT_THAT(agent->events(), IsEmpty());
        receives_end_first ? rank.finish(op) : rank.arrive(receive);
        EXPECT_THAT(describe(agent->events()), ElementsAre(testing::StartsWith("done allreduce")));
    }
}

TEST_P(Observer, ReportsAPipelinesExchangeDoneOnceItHasSentThoughItHasOnlyTwoRanks)
{
    Rank rank(plugin());
    Op op = rank.start_op(rank.launch_p2p(exchange_with({1}, kMiB))[0], kMiB, kMiB);

    rank.try_send(op);
    EXPECT_EQ(agent->events().back().type, PAGE_DONE);
}

TEST_P(Observer, ReportsACollectiveAgainWhenOneThatOvertookItEnds)
{
    Rank rank(plugin(), {.size = 4});
    Op ring = rank.start_op(rank.launch(), 4 * kMiB, kMiB);
    Op send = rank.start_op(rank.launch_p2p({{"Send", 2, kMiB}})[0], kMiB, kMiB, {2});

    rank.try_send(ring);
    rank.finish(send);
    agent->events();
    rank.try_send(ring);
    EXPECT_EQ(describe(agent->events()).at(0), "ready allreduce 4194304");
}

TEST_P(Observer, KeepsRoomForARingsConnectionsBesideThoseOfAWideAllToAll)
{
    Rank rank(plugin(), {.size = 1000});

    for (int peer = 1; peer < 1000; peer++) {
        Op op = rank.start_op(rank.launch_p2p({{"Send", peer, kMiB}})[0], kMiB, kMiB, {peer});

        rank.finish(op);
        agent->events();
    }
    rank.allreduce(kMiB);
    EXPECT_EQ(agent->events().at(1).type, PAGE_SEND);
}

TEST_P(Observer, AsksForNoEventsOfAKernelsChannels)
{
    EXPECT_EQ(Rank(plugin()).mask, NCCL_EVENT_GROUP | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P |
                                       NCCL_EVENT_PROXY_OP | NCCL_EVENT_PROXY_STEP |
                                       NCCL_EVENT_KERNEL_LAUNCH);
}

TEST_P(Observer, CountsTheWholeBufferOfAnAlltoallInPlace)
{
    Rank rank(plugin());
    nccl_event_v5 event = {NCCL_EVENT_P2P_API};
    void *calls[4];

    event.details.p2p_call = {.function = "AlltoAll", .count = 1001, .datatype = "ncclInt8"};
    for (void *&call : calls)
        call = rank.start(event, rank.context);
    rank.announce_p2p({{"Send", 1, 1001}, {"Recv", 1, 1001}}, calls + 2);
    EXPECT_EQ(agent->slot().counters.collectives, 1);
    EXPECT_EQ(agent->slot().counters.collective_bytes, 2 * 1001);
}

TEST_P(Observer, CountsABroadcastOnceWhetherOrNotNcclAnnouncesItsKernel)
{
    Rank rank(plugin());
    Collective broadcast = {"Broadcast", 1000};

    rank.call(broadcast);
    EXPECT_EQ(agent->slot().counters.collectives, 1);
    broadcast.call = rank.call(broadcast);
    rank.launch(broadcast);
    EXPECT_EQ(agent->slot().counters.collectives, 2);
    broadcast.call = rank.call(broadcast, true);
    EXPECT_EQ(agent->slot().counters.collectives, 2) << "a captured one counts when it is replayed";
    rank.launch(broadcast);
    EXPECT_EQ(agent->slot().counters.collectives, 3);
    EXPECT_EQ(agent->slot().counters.collective_bytes, 3 * 4000);
}

TEST_P(Observer, CountsEveryReplayOfACudaGraphAndNeverHoldsItsLaunch)
{
    FakeClock clock;
    Rank rank(plugin());
    std::set<uint64_t> ids;

    // Fired once, at capture.
    rank.stop(rank.start({NCCL_EVENT_COLLECTIVE_API}, rank.context));

    for (uint64_t replay = 1; replay <= 100; replay++) {
        const int64_t before_ns = clock.now_ns;

        agent->order(100 * kMbps);

        void *task = rank.launch({.count = 64 * kKiB});

        ASSERT_EQ(clock.now_ns, before_ns);

        Op op = rank.start_op(task, 256 * kKiB, 128 * kKiB);

        rank.finish(op);
        ids.insert(agent->events().at(0).id);
    }
    EXPECT_EQ(ids.size(), 100);
    EXPECT_EQ(agent->slot().counters.collectives, 100);
    EXPECT_GT(agent->slot().counters.held_ns, 0);
}

TEST_P(Observer, StillKnowsACollectiveThatAThousandOthersHaveFollowed)
{
    Rank rank(plugin());
    void *task = rank.launch({.count = 1000000});

    for (int i = 0; i < 1000; i++)
        rank.launch({"AllGather"});

    Op op = rank.start_op(task, 4000000, kMiB);

    rank.finish(op);
    EXPECT_EQ(describe(agent->events()).at(0), "ready allreduce 4000000");
}

TEST_P(Observer, CountsADropWhenTooManyCollectivesWaitAndStillSendsThem)
{
    Rank rank(plugin());
    std::vector<Op> ops;

    for (int i = 0; i < 300; i++)
        ops.push_back(rank.start_op(rank.launch(), 4 * kMiB, 4 * kMiB));
    for (Op &op : ops) {
        rank.finish(op);
        agent->events();
    }
    EXPECT_EQ(agent->slot().counters.dropped_events, 300 - 254);
    EXPECT_EQ(agent->slot().counters.sent_bytes, 300 * 4 * kMiB);
}

TEST_P(Observer, LeavesNoCollectiveOpenWhenOneStopInAHundredIsLost)
{
    Rank rank(plugin());
    std::minstd_rand random(11);
    int open = 0;
    int max_open = 0;

    rank.loses_stop = [&] { return random() % 100 == 0; };
    // A million steps.
    for (int i = 0; i < 10000; i++) {
        void *task = rank.launch({.channels = 4});
        std::vector<Op> ops;

        for (int channel = 0; channel < 4; channel++)
            ops.push_back(rank.start_op(task, 25 * 64 * kKiB, 64 * kKiB, {.receives = false}));
        for (Op &op : ops)
            rank.finish(op);
        for (const page_event &event : agent->events())
            open += (event.type == PAGE_READY) - (event.type == PAGE_DONE);
        max_open = std::max(max_open, open);
    }
    EXPECT_EQ(max_open, 1) << "one that loses all its stops lasts until the next has ended";
    EXPECT_EQ(open, 0);
    EXPECT_EQ(agent->slot().counters.dropped_events, 0);
}

TEST_P(Observer, CountsRelayedSendsWithoutFollowingTheirPointers)
{
    Rank rank(plugin());
    std::mt19937_64 random(10);

    for (int i = 0; i < 1000; i++) {
        Op op = rank.start_relayed_op(reinterpret_cast<void *>(random() >> (i % 2 * 17)),
                                      reinterpret_cast<void *>(random()), 1000, 500);

        rank.finish(op);
    }
    EXPECT_EQ(agent->slot(1).counters.sent_bytes, 1000 * 1000);
    EXPECT_EQ(agent->slot(1).size, 1);
}

// A second copy of the plugin stands for the process whose sends the first relays.
class Relaying : public BothWays
{
protected:
    Rank relay{plugin(), {.rank = 0, .size = 4}};
    Library other_plugin{kPlugin, scratch.path("other.so")};
    Rank unrelated{other_plugin, {.communicator = 7}};
    Rank origin{other_plugin, {.rank = 1, .size = 4}};
};
INSTANTIATE_BOTH_WAYS(Relaying);

TEST_P(Relaying, ReportsAnotherProcesssCollectiveOnceOurRankHasLaunchedItToo)
{
    Op op = relay.start_relayed_op(origin.context, origin.launch(), 6 * kMiB, 4 * kMiB);

    relay.try_send(op);
    EXPECT_THAT(agent->events(), IsEmpty());
    relay.launch();
    relay.finish(op);
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready allreduce 4194304", "send allreduce 6291456 to 3",
                            "done allreduce 6291456"));
    EXPECT_EQ(agent->slot().counters.collectives, 1);
}

TEST_P(Relaying, JoinsAnotherProcesssPartOfAnAllToAllToOursWhicheverComesFirst)
{
    const auto exchange = exchange_with({0, 1, 2, 3}, 128 * kKiB);
    const auto send_own = [&] {
        Op op = relay.start_op(relay.launch_p2p(exchange)[4], 128 * kKiB, 64 * kKiB, {2});

        relay.finish(op);
    };
    const auto send_relayed = [&] {
        Op op = relay.start_relayed_op(origin.context, origin.launch_p2p(exchange)[6], 128 * kKiB,
                                       64 * kKiB);

        relay.finish(op);
    };

    send_relayed();
    send_own();
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready alltoall 524288", "send alltoall 131072 to 3",
                            "send alltoall 131072 to 2", "done alltoall 262144"));

    send_own();

    const page_event first = agent->events().at(0);

    send_relayed();

    const auto rest = agent->events();

    EXPECT_TRUE(first.is_partial);
    ASSERT_THAT(describe(rest), ElementsAre("ready alltoall 524288", "send alltoall 131072 to 2",
                                            "send alltoall 131072 to 3", "done alltoall 262144"));
    EXPECT_FALSE(rest[0].is_partial);
    EXPECT_EQ(rest[0].id, first.id);
}

TEST_P(Relaying, HoldsToTheLimitWhatComesBeforeOurOwnLaunch)
{
    FakeClock clock;
    const int64_t start_ns = clock.now_ns;
    // Each part is too small to report.
    const auto parts = origin.launch_p2p(exchange_with({0, 1, 2, 3}, 200000));
    Op op = relay.start_relayed_op(origin.context, parts[6], 200000, 25000);

    agent->limit(50 * kMbps);
    relay.finish(op);
    EXPECT_NEAR(clock_seconds(clock.now_ns - start_ns), 175000 * 8 / 50e6 - kLimitCreditS, 0.002);
}

// As under a graph, whose replay NCCL does not announce on a rank that only relays.
TEST_P(Relaying, ReportsABroadcastThatOurRankNeverHearsOf)
{
    Op op = relay.start_relayed_op(origin.context, origin.launch({"Broadcast"}), 4 * kMiB, kMiB);

    relay.finish(op);
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready broadcast 4194304", "send broadcast 4194304 to 3",
                            "done broadcast 4194304"));
}

TEST_P(Relaying, ReportsAPipelinesSendThatOurRankHasNoPartIn)
{
    relay.launch_p2p({{"Send", 2, 1000}});

    Op op = relay.start_relayed_op(origin.context, origin.launch_p2p({{"Send", 3, kMiB}})[0], kMiB,
                                   64 * kKiB);

    relay.finish(op);
    EXPECT_THAT(describe(agent->events()),
                ElementsAre("ready sendrecv 1048576", "send sendrecv 1048576 to 3",
                            "done sendrecv 1048576"));
}

using Nics = BothWays;
INSTANTIATE_BOTH_WAYS(Nics);

static std::vector<std::string> names_in(const struct page &page, uint64_t nics)
{
    std::vector<std::string> names;

    for (uint32_t i = 0; i < page.nic_count; i++) {
        if (nics >> i & 1)
            names.emplace_back(page.nics[i].name);
    }
    return names;
}

TEST_P(Nics, AreNamedAsTheTransportNamesThemFromTheFirstCollective)
{
    Rank rank(plugin(), {.device = 1});

    rank.allreduce(kMiB);
    EXPECT_THAT(names_in(agent->page(), agent->events().at(1).nics), ElementsAre("sink1"));
    EXPECT_THAT(names_in(agent->page(), UINT64_MAX), ElementsAre("sink1", "sink0"));
    EXPECT_EQ(agent->page().nics[0].speed_bps, MOCK_VENDOR_SINK_MBPS * kMbps);
}

TEST_P(Nics, OfAFusedDeviceAreAllOfItsPorts)
{
    scratch.write("class/infiniband/sink/ports/2/state", "");
    variables.set("TACTUS_SYSFS=" + scratch.path());
    vendor_state().has_one_card = true;

    Rank rank(plugin(), {.device = 2});

    rank.allreduce(kMiB);
    EXPECT_THAT(names_in(agent->page(), agent->events().at(1).nics), ElementsAre("sink", "sink:2"));
}

TEST_P(Nics, ThatAreVirtualFunctionsHaveTheAddressOfTheirPhysicalOne)
{
    namespace fs = std::filesystem;

    for (const char *folder : {"pci/0000:3b:00.1", "pci/0000:3b:02.4", "class/infiniband/sink0"})
        fs::create_directories(scratch.path(folder));
    fs::create_symlink("../0000:3b:00.1", scratch.path("pci/0000:3b:02.4/physfn"));
    fs::create_symlink("../../../pci/0000:3b:02.4", scratch.path("class/infiniband/sink0/device"));
    variables.set("TACTUS_SYSFS=" + scratch.path());

    const Rank rank(plugin());

    EXPECT_STREQ(agent->page().nics[0].pci_address, "0000:3b:00.1");
}

TEST_P(Nics, AreLearnedForEachConnectionOfARankThatUsesSeveral)
{
    Rank rank(plugin());
    void *second_sender = rank.connect(1);

    for (const bool is_first : {true, false}) {
        void *task = rank.launch({.channels = 2});
        Op first = rank.start_op(task, 2 * kMiB, kMiB, {.channel = 0});
        Op second = rank.start_op(task, 2 * kMiB, kMiB, {.channel = 1, .sender = second_sender});

        rank.try_send(second);

        auto events = agent->events();

        EXPECT_EQ(events.at(0).is_partial, is_first);
        rank.try_send(first);
        if (is_first)
            events = agent->events();
        ASSERT_EQ(events.size(), 3);
        EXPECT_THAT(names_in(agent->page(), events[1].nics), ElementsAre("sink0"));
        EXPECT_THAT(names_in(agent->page(), events[2].nics), ElementsAre("sink1"));
        rank.finish(first);
        rank.finish(second);
        EXPECT_THAT(describe(agent->events()), ElementsAre("done allreduce 4194304"));
    }
}

TEST_P(Observer, KeepsSplitCommunicatorsThatShareAThreadApart)
{
    Rank parent(plugin(), {.communicator = 1});
    Rank child(plugin(), {.communicator = 2});
    Op of_parent = parent.start_op(parent.launch(), 4 * kMiB, kMiB);
    Op of_child = child.start_op(child.launch({.count = 512 * kKiB}), 2 * kMiB, kMiB);

    // The child sends over its parent's connection.
    parent.try_send(of_parent);
    parent.finish(of_child);
    EXPECT_EQ(agent->slot(0).counters.sent_bytes, kMiB);
    EXPECT_EQ(agent->slot(1).counters.sent_bytes, 2 * kMiB);
}

TEST_P(Observer, ClosesTheSlotOfAnAbortedCommunicatorAndIgnoresItsOldHandles)
{
    std::optional<Rank> aborted(std::in_place, plugin());
    Op op = aborted->start_op(aborted->launch(), 4 * kMiB, kMiB);

    aborted->try_send(op);
    aborted.reset();
    EXPECT_EQ(agent->slot(0).state, PAGE_SLOT_CLOSED);

    Rank next(plugin(), {.communicator = 2});
    Op fresh = next.start_op(next.launch(), 4 * kMiB, kMiB);

    next.try_send(fresh);
    next.stop(op.handle);
    EXPECT_THAT(describe(agent->events(1)),
                ElementsAre("ready allreduce 4194304", "send allreduce 4194304 to 1"));
}

TEST_P(Observer, RunsFurtherCommunicatorsUncoordinatedWithOneWarning)
{
    std::vector<std::unique_ptr<Rank>> ranks;

    for (uint64_t id = 1; id <= PAGE_SLOTS + 5; id++)
        ranks.push_back(std::make_unique<Rank>(plugin(), RankOptions{.communicator = id}));
    ranks.back()->allreduce(kMiB);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(testing::HasSubstr("no room for communicator")));
    EXPECT_EQ(agent->slot(PAGE_SLOTS - 1).counters.sent_bytes, kMiB);
}
