// The scheduler's counts against the job's own and the emulated GPU's, for all that NCCL can plan.
#include "tests/conformance/harness/cluster.h"

class Counting : public WholeNccl
{
protected:
    static void expect_exact(const Site &site, const Launch &launch)
    {
        Cluster cluster(site);

        cluster.expect_counted(cluster.run(launch));
    }

    // Of the two GPUs of each host, the first relays the second's sends. Their launches come 20 ms
    // apart.
    static void expect_ten_relayed_alltoalls(int first_to_launch)
    {
        Cluster cluster({.hosts = 2, .gpus = 2, .has_gdr = true});

        cluster.expect_counted(cluster.run({.ranks = 4, .adjust = [&](int rank, Launch &launch) {
                                                launch.steps = "alltoall:4000 alltoall:6000000:10:";
                                                launch.steps +=
                                                    rank % 2 == first_to_launch ? "-40" : "20";
                                            }}));
        EXPECT_EQ(
            Json(
                run({kTactus, "why", "a", "--json", cluster.finish_recording()}).out)["collectives"]
                .number(),
            10);
    }
};

using CountingOnEachPath = OnEachPath;
INSTANTIATE_TEST_SUITE_P(, CountingOnEachPath, testing::Values(kDefault, kTcp, kWrapped));

TEST_P(CountingOnEachPath, EveryKindOfCollective)
{
    Cluster cluster;

    cluster.expect_counted(
        cluster.run({.ranks = 4, .steps = every_kind(), .variables = GetParam().variables}));
    EXPECT_EQ(cluster.status_of("a")["held_s"].number(), 0) << "a job alone is never held";
}

TEST_P(CountingOnEachPath, AChildThatOutlivesTheParentWhoseProxyItShares)
{
    Cluster cluster({.hosts = 2});

    cluster.expect_counted(cluster.run(
        {.steps = "allreduce:1000 split:1 orphan allreduce:2400000:3",
         .variables = GetParam().variables + Words{"NCCL_COMM_SPLIT_SHARE_RESOURCES=1"}}));
}

TEST_F(Counting, Trees)
{
    expect_exact({}, {.ranks = 4, .steps = "allreduce:2400000:3", .variables = {"NCCL_ALGO=Tree"}});
}

TEST_F(Counting, Pat)
{
    for (const int ranks : {4, 6})
        expect_exact(
            {.hosts = ranks},
            {.ranks = ranks,
             .steps = "allgather:4800000 reducescatter:4800000 allgather:48000 reducescatter:48000",
             .variables = {"NCCL_ALGO=allgather:PAT;reducescatter:PAT"}});
}

TEST_F(Counting, TheLlProtocol)
{
    expect_exact({}, {.ranks = 3, .steps = "allreduce:1200000:2", .variables = {"NCCL_PROTO=LL"}});
}

TEST_F(Counting, TheLl128Protocol)
{
    expect_exact({},
                 {.ranks = 3, .steps = "allreduce:1200000:2", .variables = {"NCCL_PROTO=LL128"}});
}

TEST_F(Counting, GroupsGraphsAndALongQueue)
{
    expect_exact({.hosts = 2}, {.steps = "group=40/allreduce:600000 graph=3/allreduce:1200000:5 "
                                         "queue=300/allreduce:400000 group=3/shift:500000"});
}

TEST_F(Counting, GroupsAndGraphsOfMixedKindsAndSizes)
{
    expect_exact({.hosts = 3},
                 {.ranks = 3,
                  .steps = "group=1/allreduce:1200+allreduce:4800000+allgather:1200000:3 "
                           "graph=1/allreduce:1200+allreduce:4800000+shift:600000:3"});
}

TEST_F(Counting, TwoCommunicatorsAtOnce)
{
    expect_exact({.hosts = 2}, {.steps = "allreduce:1000 split:1 allreduce:2400000 "
                                         "beside:1024:2400000:200 behind:1024:2400000:2"});
}

TEST_F(Counting, HostsOfTwoGpus)
{
    expect_exact({.hosts = 2, .gpus = 2}, {.ranks = 4, .steps = every_kind()});
}

TEST_F(Counting, HostsOfTwoGpusAndTwoRails)
{
    expect_exact({.hosts = 2, .gpus = 2, .nics = {"north", "south"}, .has_gdr = true},
                 {.ranks = 4, .steps = "allreduce:2400000:2 alltoall:2400000:2"});
}

TEST_F(Counting, SendsThatPxnRelays)
{
    expect_exact({.hosts = 2, .gpus = 2, .has_gdr = true}, {.ranks = 4, .steps = every_kind()});
}

TEST_F(Counting, RelayedAlltoallsWhereTheRelayLaunchesFirst)
{
    expect_ten_relayed_alltoalls(0);
}

TEST_F(Counting, RelayedAlltoallsWhereTheRelayLaunchesLast)
{
    expect_ten_relayed_alltoalls(1);
}

TEST_F(Counting, RegisteredBuffers)
{
    for (const std::string steps :
         {"graph=1/shift:24000000:2 graph=1/allreduce:12000000:2",
          "register shift:24000000 allreduce:12000000 allgather:24000000 broadcast:12000000"}) {
        Cluster cluster({.hosts = 3, .has_gdr = true});
        // NCCL registers only with connections that are there, so the first steps make them.
        const Job job = cluster.run({.ranks = 3,
                                     .steps = "allreduce:1200 shift:1200000 " + steps,
                                     .variables = {"NCCL_ALGO=Ring", "NCCL_PROTO=Simple",
                                                   "NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=REG"}});

        EXPECT_THAT(job.log(),
                    testing::ContainsRegex("NET register userbuff .* buffSize 24000000"));
        EXPECT_THAT(job.log(),
                    testing::ContainsRegex("NET register userbuff .* buffSize 12000000"));
        cluster.expect_counted(job);
    }
}

TEST_F(Counting, SendsThatNoProfilerAnnounces)
{
    Cluster cluster({.hosts = 2});
    const Job job = cluster.run({.steps = "allreduce:2400000:2",
                                 .variables = kTcp.variables,
                                 .late_variables = {"NCCL_PROFILER_PLUGIN=none"}});

    EXPECT_EQ(cluster.counts("a", job.truth()), (Counts{0, 0, job.truth().sent_bytes}));
}

TEST_F(Counting, BroadcastsThatNcclMerges)
{
    Cluster cluster({.hosts = 3});
    const Job job = cluster.run({.ranks = 3, .steps = "broadcasts:4800000 broadcast:2400000"});

    EXPECT_GE(job.truth().sent_bytes, 2 * (4800000 + 2400000));
    cluster.expect_counted(job);
}

TEST_F(Counting, AlltoallsThatAreLaunchedWithoutWaiting)
{
    expect_exact({.hosts = 2},
                 {.steps = "queue=12/alltoall1:1048576:2 queue=12/alltoall:8388608:2"});
}
