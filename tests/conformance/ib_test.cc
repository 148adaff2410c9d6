// NCCL's own IB transport, on the default path. scripts/test-verbs runs these in its virtual
// machine, which is slow and unsteady, so each bound is far from what a sound plugin does.
#include "tests/conformance/harness/cluster.h"

TEST(NcclOnSoftRoce, CountsAreExact)
{
    Cluster cluster({.hosts = 2, .rdma = Rdma::loopback});

    cluster.expect_counted(
        cluster.run({.steps = "allreduce:2400000:2 allreduce:4800:2 allgather:2400000 "
                              "alltoall:2400000 graph=1/shift:600000:2"}));
}

TEST(NcclOnSoftRoce, ALimitHolds)
{
    Cluster cluster({.hosts = 2, .rdma = Rdma::loopback});
    const Job job = cluster.start_limited("16Mbps", {.steps = "allreduce:2000000:6"}).finished();

    EXPECT_LT(job.step(2)["steady_mbps"].number(), 1.15 * 16);
    cluster.expect_counted(job);
    EXPECT_GT(cluster.status_of("a")["held_s"].number(), 0);
}

// At the limit the send would take four seconds, and a small all-reduce takes about a tenth of one.
TEST(NcclOnSoftRoce, ASmallCollectiveDoesNotWaitForALimitedSendOnASharedProxy)
{
    Cluster cluster({.rdma = Rdma::loopback});
    const Job job =
        cluster
            .start_limited("1Mbps", {.ranks = 4,
                                     .steps = "split:2 allreduce:1000 stage:1024:500000:3",
                                     .variables = {"NCCL_COMM_SPLIT_SHARE_RESOURCES=1"}})
            .finished();

    EXPECT_LT(job.step(4)["min_ms"].number(), 1500);
}

// The broadcast fits in NCCL's buffers. At the limit it would leave them in sixteen seconds.
TEST(NcclOnSoftRoce, ARankThatExitsLosesNoSend)
{
    Cluster cluster({.hosts = 2, .rdma = Rdma::loopback});

    EXPECT_TRUE(
        cluster.start_limited("1Mbps", {.steps = "broadcast:2000000 sleep:4000 exit"}).finish());
}
