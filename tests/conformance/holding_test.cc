// A job that is being held must still end, however it chooses to and whatever befalls Tactus.
#include "tests/conformance/harness/cluster.h"

#include <csignal>

class Holding : public OnEachPath
{
protected:
    // Under its limit, this job would take longer than a test may.
    Job start_held()
    {
        Job job = cluster().start_limited(
            "1Mbps", {.steps = "allreduce:1000000:60", .variables = GetParam().variables});

        EXPECT_TRUE(eventually([&] { return cluster().status_of("a")["held_s"].number() > 0.1; }))
            << job.log();
        return job;
    }

    // The root's kernel can end with megabytes of this broadcast still in NCCL's buffers. Without
    // Tactus they leave within milliseconds; at the limit they would take longer than the sleep.
    void expect_nothing_lost(const std::string &ending)
    {
        EXPECT_TRUE(
            cluster()
                .start_limited("25Mbps", {.steps = "broadcast:12000000 sleep:1000 " + ending,
                                          .variables = variables_for_broadcasts()})
                .finish());
        EXPECT_TRUE(eventually([&] { return cluster().status_of("a")["held_s"].number() > 0; }));
    }

    static Words variables_for_broadcasts()
    {
        return GetParam().variables + Words{"NCCL_ALLGATHERV_ENABLE=0"};
    }

    Cluster &cluster()
    {
        return cluster_ ? *cluster_ : cluster_.emplace(Site{.hosts = 2});
    }

private:
    std::optional<Cluster> cluster_;
};

INSTANTIATE_TEST_SUITE_P(, Holding, testing::Values(kDefault, kTcp, kWrapped));

TEST_P(Holding, ALimitHoldsSendsUntilItIsLifted)
{
    Job job = start_held();

    cluster().limit("a", "off");
    ASSERT_TRUE(job.finish());
    cluster().expect_counted(job);
}

TEST_P(Holding, AJobGoesOnWhenItsAgentsFreeze)
{
    Job job = start_held();

    cluster().agent(0).signal(SIGSTOP);
    cluster().agent(1).signal(SIGSTOP);
    EXPECT_TRUE(job.finish());
}

TEST_P(Holding, AnAbortDoesNotWaitForTheCollective)
{
    // The all-reduce would take 26 seconds.
    const Job job = cluster()
                        .start_limited("20Mbps", {.steps = "abort:64000000:500",
                                                  .variables = GetParam().variables})
                        .finished();

    EXPECT_LT(job.step(-1)["abort_ms"].number(), 10000);
    EXPECT_LT(job.step(-1)["sent_bytes"].number(), 64000000) << "it was never held";
}

TEST_P(Holding, ARankThatExitsLosesNoSend)
{
    expect_nothing_lost("exit");
}

TEST_P(Holding, ARankThatExitsWithoutHandlersLosesNoSend)
{
    expect_nothing_lost("_exit");
}

TEST_P(Holding, ARankThatAbortsAfterItsCollectiveLosesNoSend)
{
    expect_nothing_lost("abort");
}

TEST_P(Holding, ALimitedRankThatExitsWaitsForAPeerThatIsBehind)
{
    const auto adjust = [](int rank, Launch &launch) {
        launch.steps += rank == 0 ? " broadcast:8000000 exit" : " sleep:1500 broadcast:8000000";
    };

    EXPECT_TRUE(cluster()
                    .start_limited("1Gbps", {.steps = "broadcast:8000000",
                                             .variables = variables_for_broadcasts(),
                                             .adjust = adjust})
                    .finish());
}

TEST_P(Holding, ARankThatExitsAfterAShortBroadcastLosesNoSend)
{
    // All of it fits in NCCL's buffers, and newer releases do not announce it.
    EXPECT_TRUE(cluster()
                    .start_limited("10Mbps", {.steps = "broadcast:4000000 sleep:1000 _exit",
                                              .variables = GetParam().variables})
                    .finish());
}
