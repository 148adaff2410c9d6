// What the plugin writes in its page of how far a rank has got.
#include "tests/plugin/rig/nccl.h"

using testing::ElementsAre;
using testing::IsEmpty;

class Progress : public BothWays
{
protected:
    const page_progress &progress(int slot = 0)
    {
        return agent->slot(slot).progress;
    }

    page_gpu &gpu(int slot = 0)
    {
        return agent->page().gpus[progress(slot).gpu];
    }

    const page_peer &peer(uint32_t rank, uint16_t channel = 0, int slot = 0)
    {
        if (const page_peer *found = find_peer(progress(slot), rank, channel))
            return *found;
        throw std::runtime_error("rank " + std::to_string(rank) + " has no entry");
    }

    // As "allreduce 4096".
    std::vector<std::string> launches(int slot = 0)
    {
        std::vector<std::string> texts;

        for (uint64_t i = 0; i < progress(slot).launch_count; i++) {
            const uint64_t shape = progress(slot).launches[i].shape;
            const collective_kind kind = launch_kind(shape);

            texts.push_back((kind < COLLECTIVE_KINDS ? collective_name(kind) : "unknown") +
                            (" " + std::to_string(launch_bytes(shape))));
        }
        return texts;
    }

    void pass_ms(int64_t span_ms)
    {
        clock.advance(span_ms * MILLISECOND_NS);
    }

    FakeClock clock;
};
INSTANTIATE_BOTH_WAYS(Progress);

// One that is not followed, one that is followed but not reported, and one that is reported.
static constexpr size_t kEachSize[] = {8 * kKiB, 64 * kKiB, 4 * kMiB};

static void call_and_launch(Rank &rank, Collective collective)
{
    collective.call = rank.call(collective);
    rank.launch(collective);
}

static void *start_proxy_op(Rank &rank, void *task, int peer, int steps, bool is_send)
{
    nccl_event_v5 event = {NCCL_EVENT_PROXY_OP, task};

    event.details.proxy_op = {getpid(), 0, peer, steps, 4096, is_send};
    return rank.start(event, rank.context);
}

static void *start_proxy_step(Rank &rank, void *op, int number)
{
    nccl_event_v5 event = {NCCL_EVENT_PROXY_STEP, op};

    event.details.proxy_step = {number};
    return rank.start(event, rank.context);
}

// The transport takes the step's chunk, which has yet to complete.
static void *begin_send(Rank &rank, void *op, int number, size_t bytes)
{
    void *step = start_proxy_step(rank, op, number);

    rank.record(step, NCCL_STATE_SEND_PEER_WAIT);
    EXPECT_TRUE(rank.try_bare_send(bytes));
    rank.record(step, NCCL_STATE_SEND_WAIT, bytes);
    return step;
}

TEST_P(Progress, ListsEachLaunchOnceHoweverSmall)
{
    Rank rank(plugin(), {.size = 4});
    const int64_t start_ns = clock.now_ns;

    call_and_launch(rank, {.count = 1});
    clock.advance(7);
    call_and_launch(rank, {"AllGather", kMiB, "ncclInt8"});
    call_and_launch(rank, {.count = kMiB, .algorithm = "NVLS"});
    call_and_launch(rank, {"Future", 3});
    rank.call({"Broadcast", 5});
    EXPECT_THAT(launches(), ElementsAre("allreduce 4", "allgather 4194304", "allreduce 4194304",
                                        "unknown 12", "broadcast 20"));
    EXPECT_EQ(progress().launches[0].time_ns, start_ns);
    EXPECT_EQ(progress().launches[1].time_ns, start_ns + 7);
    EXPECT_FALSE(progress().has_unsure_launches);
}

TEST_P(Progress, KeepsTheLatestLaunches)
{
    Rank rank(plugin());
    const uint64_t count = 2 * PAGE_LAUNCHES + 3;

    for (uint64_t i = 0; i < count; i++)
        call_and_launch(rank, {"AllReduce", i, "ncclInt8"});
    ASSERT_EQ(progress().launch_count, count);
    for (uint64_t i = count - PAGE_LAUNCHES; i < count; i++)
        ASSERT_EQ(launch_bytes(progress().launches[i % PAGE_LAUNCHES].shape), i);
}

TEST_P(Progress, CountsAGraphsChunksButNotItsLaunches)
{
    Rank rank(plugin());
    const Collective captured = {.call = rank.call({}, true)};
    const auto calls = rank.call_p2p(1, true);

    for (int replay = 0; replay < 3; replay++) {
        Op op = rank.start_op(rank.launch(captured), 4 * kMiB, 2 * kMiB);

        rank.finish(op);
        rank.announce_p2p({{"Send", 1, 100}}, calls.data());
    }
    EXPECT_THAT(launches(), IsEmpty());
    EXPECT_FALSE(find_peer(progress(), 1, PEER_LAUNCHES));
    EXPECT_FALSE(progress().has_unsure_launches);
    EXPECT_EQ(peer(1).completed, 6);
}

TEST_P(Progress, IsUnsureOfLaunchesOnceAnOlderNcclReplaysAGraph)
{
    Rank rank(plugin(), {.profiler_version = 4});

    rank.launch({.count = 1, .sequence = 0});
    rank.launch({.count = 2, .sequence = 1});
    rank.launch({.function = "Reduce", .count = 3, .sequence = 0});
    EXPECT_THAT(launches(), ElementsAre("allreduce 4", "allreduce 8", "reduce 12"));
    EXPECT_FALSE(progress().has_unsure_launches);
    rank.launch({.sequence = 2});
    rank.launch({.sequence = 2});
    EXPECT_TRUE(progress().has_unsure_launches);
}

TEST_P(Progress, CountsTheLaunchesOfSendsAndReceivesForEachOtherRank)
{
    for (const int version : {4, 5}) {
        Rank rank(plugin(), {.size = 4, .profiler_version = version});
        const int slot = version - 4;

        rank.launch_p2p({{"Send", 0, 8}, {"Recv", 0, 8}, {"Send", 1, 8}, {"Recv", 3, kMiB}});
        rank.launch_p2p({{"Send", 1, kMiB}});
        EXPECT_EQ(progress(slot).peer_count, 2);
        EXPECT_EQ(peer(1, PEER_LAUNCHES, slot).offered, 2);
        EXPECT_EQ(peer(1, PEER_LAUNCHES, slot).posted, 0);
        EXPECT_EQ(peer(3, PEER_LAUNCHES, slot).offered, 0);
        EXPECT_EQ(peer(3, PEER_LAUNCHES, slot).posted, 1);
        EXPECT_THAT(launches(slot), IsEmpty());
    }
}

TEST_P(Progress, CountsAChunkOnceHoweverOftenItIsOffered)
{
    Rank rank(plugin());
    uint32_t sent = 0;

    for (const size_t bytes : kEachSize) {
        Op op = rank.start_op(rank.launch({.count = bytes / 4}), bytes, bytes / 4);

        for (; op.left_bytes > 0; sent++) {
            vendor_state().refuses_sends = true;
            for (int again = 0; again < 3; again++)
                ASSERT_FALSE(rank.try_send(op));
            ASSERT_EQ(peer(1).offered, sent + 1);
            ASSERT_EQ(peer(1).completed, sent);
            vendor_state().refuses_sends = false;
            ASSERT_TRUE(rank.try_send(op));
        }
        rank.finish(op);
    }
    EXPECT_EQ(peer(1).offered, 12);
    EXPECT_EQ(peer(1).completed, 12);
}

TEST_P(Progress, CountsAChunkOnceThoughItIsHeld)
{
    Rank rank(plugin());

    agent->order(400 * kMbps);
    rank.allreduce(kMiB, 64 * kKiB);
    EXPECT_GT(agent->slot().counters.held_ns, 0);
    EXPECT_EQ(peer(1).offered, 16);
    EXPECT_EQ(peer(1).completed, 16);
}

TEST_F(PluginTest, CountsTheChunksOfATransportThatItHasNotFound)
{
    Rank rank(plugin());

    ASSERT_FALSE(rank.sender);
    rank.allreduce(kMiB, 256 * kKiB);

    const page_peer *peer = find_peer(agent->slot().progress, 1, 0);

    ASSERT_TRUE(peer);
    EXPECT_EQ(peer->offered, 4);
    EXPECT_EQ(peer->completed, 4);
}

TEST_P(Progress, FollowsAReceiveUntilTheGpuHasTakenIt)
{
    Rank rank(plugin());
    uint32_t done = 0;
    const auto ahead = [&] {
        return std::vector{peer(1).posted - done, peer(1).arrived - done, peer(1).consumed - done};
    };

    for (const size_t bytes : kEachSize) {
        void *op = start_proxy_op(rank, rank.launch({.count = bytes / 4}), 1, 2, false);

        rank.record(op, NCCL_STATE_OP_IN_PROGRESS);
        for (int number = 0; number < 2; number++, done++) {
            // NCCL starts the step anew each time that `irecv` has no room for it.
            start_proxy_step(rank, op, number);

            void *step = start_proxy_step(rank, op, number);

            EXPECT_THAT(ahead(), ElementsAre(0, 0, 0));
            rank.record(step, NCCL_STATE_RECEIVE_WAIT);
            EXPECT_THAT(ahead(), ElementsAre(1, 0, 0));
            rank.record(step, NCCL_STATE_RECEIVE_FLUSH_WAIT);
            rank.record(step, NCCL_STATE_RECEIVE_GPU_WAIT);
            EXPECT_THAT(ahead(), ElementsAre(1, 1, 0));
            rank.stop(step);
            EXPECT_THAT(ahead(), ElementsAre(1, 1, 1));
        }
        rank.stop(op);
    }
    EXPECT_THAT(ahead(), ElementsAre(0, 0, 0));
}

TEST_P(Progress, KeepsPeersChannelsAndSendsApart)
{
    Rank rank(plugin(), {.size = 4});
    void *task = rank.launch({.channels = 2});
    Op ops[] = {
        rank.start_op(task, kMiB, kMiB, {.peer = 1, .channel = 0}),
        rank.start_op(task, 2 * kMiB, kMiB, {.peer = 1, .channel = 1}),
        rank.start_op(task, 3 * kMiB, kMiB, {.peer = 2, .channel = 1}),
        rank.start_op(rank.launch_p2p({{"Send", 1, 4 * kMiB}})[0], 4 * kMiB, kMiB),
    };

    for (Op &op : ops)
        rank.finish(op);
    EXPECT_EQ(peer(1, 0).completed, 1);
    EXPECT_EQ(peer(1, 1).completed, 2);
    EXPECT_EQ(peer(2, 1).completed, 3);
    EXPECT_EQ(peer(1, PEER_CHANNEL_P2P).completed, 4);
}

TEST_P(Progress, MarksCountsThatIncludeSendsThatItRelays)
{
    Rank relay(plugin(), {.size = 4});
    const Library other_plugin(kPlugin, scratch.path("other.so"));
    Rank origin(other_plugin, {.rank = 1, .size = 4});
    const auto send_relayed = [&](size_t bytes) {
        void *task = origin.launch_p2p({{"Send", 3, bytes}})[0];
        Op op = relay.start_relayed_op(origin.context, task, bytes, bytes / 2);

        relay.finish(op);
    };

    send_relayed(kMiB);
    send_relayed(100);
    EXPECT_EQ(progress().peer_count, 0);
    EXPECT_EQ(gpu().used_ns, 0) << "those were another GPU's";
    EXPECT_EQ(gpu().gap_count, 0);

    Op own = relay.start_op(relay.launch_p2p({{"Send", 3, kMiB}})[0], kMiB, kMiB, {3});

    relay.finish(own);
    EXPECT_EQ(peer(3, PEER_CHANNEL_P2P).completed, 1);
    send_relayed(kMiB);
    EXPECT_TRUE(peer(3, PEER_CHANNEL_P2P).is_relaying);
    EXPECT_EQ(peer(3, PEER_CHANNEL_P2P).offered, 3);
    EXPECT_EQ(peer(3, PEER_CHANNEL_P2P).completed, 3);
}

TEST_P(Progress, TimesTheLastChunkOfALargeCollectiveUntilItCompletes)
{
    Rank rank(plugin());

    for (const size_t bytes : kEachSize) {
        void *op = start_proxy_op(rank, rank.launch({.count = bytes / 4}), 1, 2, true);
        void *first = begin_send(rank, op, 0, 4096);

        EXPECT_EQ(peer(1).tail_bytes, 0);
        pass_ms(1);

        void *last = begin_send(rank, op, 1, 1000);

        pass_ms(2);
        rank.stop(first);
        EXPECT_EQ(peer(1).tail_bytes, bytes < PAGE_SMALL_BYTES ? 0 : 1000);
        EXPECT_EQ(peer(1).all_tails_ns, 0);
        pass_ms(3);
        rank.stop(last);
        rank.stop(op);
    }
    EXPECT_EQ(peer(1).tail_bytes, 0);
    EXPECT_EQ(peer(1).tail_begun_ns, clock.now_ns - 5 * MILLISECOND_NS);
    EXPECT_EQ(peer(1).all_tails_bytes, 1000);
    EXPECT_EQ(peer(1).all_tails_ns, 5 * MILLISECOND_NS);
}

TEST_P(Progress, StartsAGapWhenTheLastChunkIsFirstOfferedHoweverSlowTheNic)
{
    Rank rank(plugin());

    for (const size_t bytes : kEachSize) {
        Op op =
            rank.start_op(rank.launch({.count = bytes / 4}), bytes, bytes / 2, {.receives = false});

        rank.try_send(op);
        pass_ms(100);
        vendor_state().refuses_sends = true;
        rank.try_send(op);
        pass_ms(4);
        vendor_state().refuses_sends = false;
        rank.finish(op);
        pass_ms(6);
    }
    EXPECT_EQ(gpu().gap_count, 3);
    EXPECT_EQ(gpu().gaps_ns, 2 * 10 * MILLISECOND_NS);
}

TEST_P(Progress, StartsAGapAnewWhenTheGpuTakesItsLastReceive)
{
    Rank rank(plugin());
    Op op = rank.start_op(rank.launch(), kMiB, kMiB);

    rank.try_send(op);
    pass_ms(100);
    rank.finish(op);
    pass_ms(7);
    rank.allreduce(64);
    EXPECT_EQ(gpu().gaps_ns, 7 * MILLISECOND_NS);
}

TEST_P(Progress, KeepsTheGapOfALateRankWhoseReceiveEndsBeforeItsSendIsSeen)
{
    Rank rank(plugin());

    // In an all-reduce, the rank may be the parent in a tree, and have waited for that receive.
    for (const auto &[function, own_ms] : {std::pair{"AllGather", 50}, {"AllReduce", 0}}) {
        for (const size_t bytes : kEachSize) {
            rank.allreduce(64);

            const uint64_t before_ns = gpu().gaps_ns;
            Op op = rank.start_op(rank.launch({function, bytes / 8}), bytes / 2, bytes / 2);

            pass_ms(50);
            rank.arrive(op);
            rank.finish(op);
            EXPECT_EQ(gpu().gaps_ns - before_ns, own_ms * MILLISECOND_NS) << function << bytes;
        }
    }
}

TEST_P(Progress, EndsAGapOnlyWithACollectivesFirstOp)
{
    Rank rank(plugin(), {.size = 4});

    for (const size_t bytes : kEachSize) {
        for (int again = 0; again < 2; again++) {
            void *task = rank.launch({.count = bytes / 4, .algorithm = "TREE"});
            Op up = rank.start_op(task, bytes, bytes, {1});
            Op down = rank.start_op(task, bytes, bytes, {2});

            pass_ms(3);
            rank.finish(up);
            pass_ms(100);
            rank.finish(down);
        }
    }
    EXPECT_EQ(gpu().gap_count, 6);
    EXPECT_EQ(gpu().gaps_ns, 5 * 3 * MILLISECOND_NS);
}

TEST_P(Progress, KeepsTheLongestGapOfAGpusCommunicatorsUntilTheAgentTakesIt)
{
    Rank first(plugin(), {.communicator = 1});
    Rank second(plugin(), {.communicator = 2});
    const auto after_ms = [&](int64_t span_ms, Rank &rank) {
        pass_ms(span_ms);
        rank.allreduce(64);
    };

    after_ms(0, first);
    after_ms(2, second);
    after_ms(9, first);
    after_ms(3, second);
    EXPECT_EQ(gpu().longest_gap_ns, 9 * MILLISECOND_NS);
    EXPECT_EQ(gpu().at_longest.time_ns, clock.now_ns - 3 * MILLISECOND_NS);
    EXPECT_EQ(gpu().at_longest.count, 3);
    EXPECT_EQ(gpu().at_longest.gaps_ns, 11 * MILLISECOND_NS);
    gpu().longest_gap_ns = 0;
    after_ms(1, first);
    EXPECT_EQ(gpu().longest_gap_ns, MILLISECOND_NS);
    EXPECT_EQ(gpu().at_longest.gaps_ns, 15 * MILLISECOND_NS);
}

TEST_P(Progress, SaysThatAPeerHasFoundNoRoomAndGoesOnCountingTheOthers)
{
    Rank rank(plugin(), {.size = 2 * PAGE_PEERS});
    const auto send_to = [&](int to) {
        Op op = rank.start_op(rank.launch({.count = 1}), 4, 4, {to});

        rank.finish(op);
    };

    for (int to = 1; to < PAGE_PEERS; to++)
        send_to(to);
    EXPECT_FALSE(progress().lacks_peers);
    for (int to = 1; to < 2 * PAGE_PEERS; to++)
        send_to(to);
    rank.launch_p2p({{"Send", 1, 4}});
    EXPECT_TRUE(progress().lacks_peers);
    EXPECT_EQ(progress().peer_count, PAGE_PEERS - 1);
    for (int to = 1; to < PAGE_PEERS; to++)
        ASSERT_EQ(peer(to).completed, 2);
}

TEST_P(Progress, SaysSoTooWhenALargeSendFindsNoRoomForItsConnection)
{
    Rank rank(plugin());
    void *task = rank.launch_p2p({{"Send", 1, kMiB}})[0];
    uint32_t counted = 0;

    for (int to = 1; to <= 300; to++) {
        Op op = rank.start_op(task, kMiB, kMiB, {.peer = to, .receives = false});

        rank.finish(op);
        if (progress().lacks_peers)
            break;
        counted += peer(to, PEER_CHANNEL_P2P).completed;
    }
    EXPECT_TRUE(progress().lacks_peers);
    EXPECT_EQ(counted, 256);
}

TEST_P(Progress, StartsFromNothingInASlotThatIsUsedAgain)
{
    std::optional<Rank> rank(std::in_place, plugin(), RankOptions{.size = 4});

    rank->allreduce(kMiB);
    rank->allreduce(kMiB);
    ASSERT_TRUE(progress().has_unsure_launches);
    rank.reset();
    agent->slot().state = PAGE_SLOT_FREE;
    rank.emplace(plugin(), RankOptions{.communicator = 2, .size = 4});
    ASSERT_EQ(agent->slot().stream_id, 2);
    EXPECT_EQ(progress().peer_count, 0);
    for (const int to : {2, 1}) {
        const Collective collective = {.call = rank->call({})};
        Op op = rank->start_op(rank->launch(collective), kMiB, kMiB, {to});

        rank->finish(op);
        EXPECT_EQ(peer(to).completed, 1);
        EXPECT_EQ(peer(to).consumed, 1);
        EXPECT_EQ(peer(to).all_tails_bytes, kMiB);
    }
    EXPECT_EQ(progress().launch_count, 2);
    EXPECT_FALSE(progress().has_unsure_launches);
}

TEST_P(Progress, NamesEachCommunicatorsGpuAsSysfsDoes)
{
    const Rank before_cuda(plugin());
    const Library driver(mock_path("cuda"));
    std::deque<Rank> ranks;

    for (const int device : {11, 1, 11, -1}) {
        *driver.find<int>("mock_cuda_device") = device;
        ranks.emplace_back(plugin());
    }
    EXPECT_STREQ(gpu(0).pci_address, "");
    EXPECT_STREQ(gpu(1).pci_address, "0000:ab:00.0");
    EXPECT_STREQ(gpu(2).pci_address, "0000:a1:00.0");
    EXPECT_EQ(progress(3).gpu, progress(1).gpu);
    EXPECT_STREQ(gpu(4).pci_address, "");
    for (int device = 0; device < 2 * PAGE_GPUS; device++) {
        *driver.find<int>("mock_cuda_device") = device;
        ranks.emplace_back(plugin());
    }
    EXPECT_EQ(progress(int(ranks.size())).gpu, PAGE_GPUS - 1);
    dlclose(driver.handle);
}
