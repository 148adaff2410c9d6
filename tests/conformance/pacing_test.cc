// How well a job is paced, with NCCL's own chunk sizes. These look at the clock, so they run alone.
// A busy machine only ever slows a job, and not in every try, while a fault in pacing spoils them
// all. The bounds are loose; scripts/bench/nccl measures.
#include "tests/conformance/harness/cluster.h"

#include <cmath>

class Pacing : public OnEachPath
{
protected:
    static constexpr int kTries = 5;
    // TCP's payload, of Ethernet frames of 1514 bytes.
    static constexpr double kGoodput = 1448.0 / 1514;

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

    void expect_rate(const Site &site, int limit_mbps, double expected_mbps) const
    {
        Cluster cluster(site);
        const auto deviation = [&](const std::string &name) {
            const Job job =
                cluster
                    .start_limited(
                        std::to_string(limit_mbps) + "Mbps",
                        {.name = name, .steps = "allreduce:12000000:5", .variables = variables})
                    .finished();

            return std::abs(job.step(2)["steady_mbps"].number() / expected_mbps - 1);
        };

        EXPECT_LT(best_below(0.1, deviation), 0.1);
    }
};

INSTANTIATE_TEST_SUITE_P(, Pacing, testing::Values(kDefault, kTcp));

TEST_P(Pacing, ALimitIsReachedAndKept)
{
    expect_rate({.hosts = 2}, 200, 200);
}

TEST_P(Pacing, ALimitOfTheLinksOwnRateLeavesItFull)
{
    expect_rate(wired, wired.mbps, kGoodput * wired.mbps);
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
    // Against the link's own pace too, lest a slow turn in observe mode excuse anything.
    const double link_ms = 6000000 * 8e-3 / (kGoodput * wired.mbps);
    const auto slowdown = [&](const std::string &name) {
        const double observed_ms = std::min(median_ms("observe", name), 1.1 * link_ms);

        return median_ms("active", name) / observed_ms;
    };

    EXPECT_LT(best_below(1.1, slowdown), 1.1);
}

// One proxy thread serves both communicators, so a hold that stopped it would stop them both.
// NCCL runs their kernels in turn, so the send fits in one channel's slots, and its kernel can end.
TEST_P(Pacing, ASmallCollectiveDoesNotWaitForAHeldSend)
{
    Cluster cluster;
    const auto median_ms = [&](const std::string &name) {
        const Job job =
            cluster
                .start_limited(
                    "25Mbps", {.name = name,
                               .ranks = 4,
                               .steps = "split:2 allreduce:1000 stage:1024:500000:5",
                               .variables = variables + Words{"NCCL_COMM_SPLIT_SHARE_RESOURCES=1"}})
                .finished();

        return job.step(4)["median_ms"].number();
    };

    EXPECT_LT(best_below(20, median_ms), 20);
}
