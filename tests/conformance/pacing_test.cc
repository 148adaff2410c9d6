// How well a job is paced, with NCCL's own chunk sizes. These look at the clock, so they run alone.
// A busy machine only ever slows a job, and not in every try, while a fault in pacing spoils them
// all. Each bound is a loose ratio within one try; scripts/bench/nccl measures.
#include "tests/conformance/harness/cluster.h"

#include <cmath>

class Pacing : public OnEachPath
{
protected:
    static constexpr int kTries = 5;

    const Site wired = {.hosts = 2, .nics = {"eth0"}};
    const Words variables = GetParam().variables + Words{"TACTUS_TCP_SPEED=400Mbps"};

    // The least that `measure` gives, in as many tries as it takes to get below the bound.
    static double best_below(double bound,
                             const std::function<double(const std::string &name)> &measure)
    {
        double best = INFINITY;

        for (int i = 0; i < kTries && !(best < bound); i++)
            best = std::min(best, measure("try" + std::to_string(i)));
        return best;
    }

    // Against the lesser of the limit and the best that the job has reached without one.
    void expect_rate(const Site &site, int limit_mbps) const
    {
        Cluster cluster(site);
        double free_mbps = 0;
        const auto deviation = [&](const std::string &name) {
            Launch launch = {
                .name = "free-" + name, .steps = "allreduce:12000000:4", .variables = variables};

            free_mbps = std::max(free_mbps, cluster.run(launch).step(0)["steady_mbps"].number());
            launch.name = name;

            const Job job =
                cluster.start_limited(std::to_string(limit_mbps) + "Mbps", launch).finished();

            return std::abs(
                job.step(2)["steady_mbps"].number() / std::min<double>(limit_mbps, free_mbps) - 1);
        };

        EXPECT_LT(best_below(0.1, deviation), 0.1);
    }
};

INSTANTIATE_TEST_SUITE_P(, Pacing, testing::Values(kDefault, kTcp));

TEST_P(Pacing, ALimitIsReachedAndKept)
{
    expect_rate({.hosts = 2}, 200);
}

TEST_P(Pacing, ALimitOfTheLinksOwnRateLeavesItFull)
{
    expect_rate(wired, wired.mbps);
}

TEST_P(Pacing, AJobBesideARareContenderIsNoSlowerForBeingCoordinated)
{
    Cluster cluster(wired);
    const auto median_ms = [&](const std::string &mode, const std::string &name) {
        cluster.ask({"ctl", "mode", mode});
        const Job contender =
            cluster.start({.name = mode + "-rare-" + name,
                           .steps = "allreduce:1000000 allreduce:1000000:1000:670",
                           .variables = variables});

        contender.await_step(0);
        const Job job = cluster.run({.name = mode + "-" + name,
                                     .steps = "allreduce:1000 allreduce:6000000:7:150",
                                     .variables = variables});

        return job.step(1)["median_ms"].number();
    };
    const auto slowdown = [&](const std::string &name) {
        const double observed_ms = median_ms("observe", name);

        return median_ms("active", name) / observed_ms;
    };

    EXPECT_LT(best_below(1.1, slowdown), 1.1);
}

TEST_P(Pacing, ASmallCollectiveOvertakesAHeldOneOfAnotherCommunicator)
{
    Cluster cluster({.hosts = 2});
    const auto share = [&](const std::string &name) {
        const Job job = cluster
                            .start_limited("20Mbps", {.name = name,
                                                      .steps = "split:1 allreduce:1000 "
                                                               "behind:1024:1000000:3",
                                                      .variables = variables})
                            .finished();

        EXPECT_TRUE(eventually([&] { return cluster.status_of(name)["held_s"].number() > 0; }));
        return job.step(4)["median_ms"].number() / job.step(4)["large_median_ms"].number();
    };

    EXPECT_LT(best_below(0.1, share), 0.1);
}

// One proxy thread serves both communicators, so a hold that stopped it would stop them both.
// NCCL runs their kernels in turn, so the send fits in one channel's slots, and its kernel can end.
TEST_P(Pacing, ASmallCollectiveDoesNotWaitForALimitedSendOnASharedProxy)
{
    constexpr double kSendAtLimitMs = 500000 * 8 / 25e3;
    Cluster cluster;
    const auto share = [&](const std::string &name) {
        const Job job =
            cluster
                .start_limited(
                    "25Mbps", {.name = name,
                               .ranks = 4,
                               .steps = "split:2 allreduce:1000 stage:1024:500000:5",
                               .variables = variables + Words{"NCCL_COMM_SPLIT_SHARE_RESOURCES=1"}})
                .finished();

        return job.step(4)["median_ms"].number() / kSendAtLimitMs;
    };

    EXPECT_LT(best_below(0.25, share), 0.25);
}
