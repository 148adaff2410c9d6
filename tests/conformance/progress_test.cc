// The progress in the ranks' pages, once real NCCL has run a job to its end.
#include "tests/conformance/harness/cluster.h"
#include "tests/plugin/rig/world.h"

class RankProgress : public WholeNccl
{
protected:
    // Each rank hands its page to an agent of its own, which keeps it.
    void run_job(Site site, Launch launch)
    {
        site.has_scheduler = false;
        for (int rank = 0; rank < launch.ranks; rank++)
            agents.emplace_back(scratch.path(std::to_string(rank)));
        launch.adjust = [&](int rank, Launch &own) {
            own.variables.push_back("TACTUS_AGENT=" + scratch.path(std::to_string(rank)));
        };
        Cluster(site).run(launch);
    }

    const page_progress &progress(uint32_t rank, int slot = 0)
    {
        return agents.at(rank).slot(slot).progress;
    }

    // Checks each entry against its peer's. Returns how many chunks the ranks sent in all.
    uint64_t expect_both_ends_agree(int slot = 0)
    {
        uint64_t chunks = 0;

        for (uint32_t rank = 0; rank < agents.size(); rank++) {
            EXPECT_FALSE(progress(rank, slot).lacks_peers);
            for (uint32_t entry = 1; entry <= progress(rank, slot).peer_count; entry++) {
                const page_peer &own = progress(rank, slot).peers[entry];
                const page_peer *other = find_peer(progress(own.rank, slot), rank, own.channel);

                SCOPED_TRACE(testing::Message() << "rank " << rank << ", peer " << own.rank
                                                << ", channel " << own.channel);
                expect_all_received(own, other ? *other : page_peer{});
                expect_all_received(other ? *other : page_peer{}, own);
                chunks += own.completed;
            }
        }
        return chunks;
    }

    static void expect_all_received(const page_peer &sender, const page_peer &receiver)
    {
        EXPECT_EQ(sender.offered, receiver.posted);
        if (sender.channel == PEER_LAUNCHES)
            return;
        EXPECT_EQ(sender.completed, sender.offered);
        EXPECT_EQ(sender.tail_bytes, 0);
        EXPECT_EQ(receiver.arrived, receiver.posted);
        EXPECT_EQ(receiver.consumed, receiver.posted);
    }

    const Scratch scratch;
    std::deque<FakeAgent> agents;
};

TEST_F(RankProgress, EachSendersCountsAreItsReceiversForEveryKindOfCollective)
{
    run_job({.hosts = 3}, {.ranks = 3, .steps = every_kind()});
    EXPECT_GT(expect_both_ends_agree(), 100);
    for (uint32_t rank = 0; rank < 3; rank++) {
        // Five of the kinds are not made of sends, and each runs twice at each of two sizes.
        ASSERT_EQ(progress(rank).launch_count, 20);
        for (int i = 0; i < 20; i++)
            EXPECT_EQ(progress(rank).launches[i].shape, progress(0).launches[i].shape);
        EXPECT_FALSE(progress(rank).has_unsure_launches);
        EXPECT_GE(agents[rank].page().gpus[progress(rank).gpu].gap_count, 20);
    }
    EXPECT_EQ(progress(0).launches[0].shape, launch_shape(COLLECTIVE_ALLREDUCE, 2400000));
}

TEST_F(RankProgress, TheyAgreeInTreesGraphsAndAChildThatSharesItsParentsConnections)
{
    run_job({.hosts = 3},
            {.ranks = 3,
             .steps = "allreduce:2400000 graph=2/allreduce:1200+allreduce:1200000+shift:600000:3 "
                      "split:1 allreduce:1200 allreduce:1200000 shift:600000",
             .variables = {"NCCL_ALGO=allreduce:Tree", "NCCL_COMM_SPLIT_SHARE_RESOURCES=1"}});
    EXPECT_GT(expect_both_ends_agree(0), 0);
    EXPECT_GT(expect_both_ends_agree(1), 0);
    for (uint32_t rank = 0; rank < 3; rank++) {
        // NCCL 2.27 does not tell a graph's replays from launches.
        EXPECT_TRUE(progress(rank).launch_count == 1 || progress(rank).has_unsure_launches);
        EXPECT_EQ(progress(rank, 1).launch_count, 2);
    }
}

TEST_F(RankProgress, TheyAgreeOnHostsOfTwoGpusAndEachRankNamesItsOwn)
{
    run_job({.hosts = 2, .gpus = 2}, {.ranks = 4, .steps = "allreduce:2400000 alltoall:2400000"});
    EXPECT_GT(expect_both_ends_agree(), 0);
    for (uint32_t rank = 0; rank < 4; rank++)
        EXPECT_STREQ(agents[rank].page().gpus[progress(rank).gpu].pci_address,
                     rank % 2 == 0 ? "0000:e0:00.0" : "0000:e1:00.0");
}

// Of the two GPUs of each host, the first relays the second's sends.
TEST_F(RankProgress, ARelayedSendIsMissingFromItsOwnRanksCounts)
{
    run_job({.hosts = 2, .gpus = 2, .has_gdr = true}, {.ranks = 4, .steps = "shift:2400000"});

    // Releases differ in the channels that they choose.
    const auto total = [&](uint32_t rank, uint32_t peer, auto count) {
        uint32_t sum = 0;

        for (uint32_t entry = 1; entry <= progress(rank).peer_count; entry++) {
            const page_peer &each = progress(rank).peers[entry];

            sum += each.rank == peer && each.channel != PEER_LAUNCHES ? each.*count : 0;
        }
        return sum;
    };

    EXPECT_GT(total(2, 1, &page_peer::consumed), 0);
    EXPECT_EQ(total(1, 2, &page_peer::offered), 0);
    EXPECT_EQ(total(0, 2, &page_peer::offered), 0);
    EXPECT_GT(agents[0].slot().counters.sent_bytes, 0);
}
