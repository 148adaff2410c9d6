#include "tests/sim/fluid/simulated.h"
#include "tests/support/samples.h"

namespace storage_test
{

using testing::DoubleNear;

// One job on h0, which runs ten iterations of these steps.
std::string single_job(const std::string &steps, const std::string &hosts = "h0")
{
    return kTwoLeaves + "jobs:\n  - {name: a, hosts: [" + hosts + "], iterations: 10, steps: [" +
           steps + "]}\n";
}

// Two jobs that keep the shared link busy for so much of each 100 ms, and a transfer across it.
std::string beside_jobs(int sending_ms, const std::string &transfer)
{
    const std::string steps = "steps: [{compute: " + std::to_string(100 - sending_ms) +
                              "ms}, {allreduce: " + std::to_string(sending_ms) + "MB}]}\n";

    return kTwoLeaves + "duration: 10s\njobs:\n  - {name: a, hosts: [h0, h3], " + steps +
           "  - {name: b, hosts: [h1, h4], start: 50ms, " + steps +
           "transfers:\n  - {name: t, from: h5, to: h2, " + transfer + "}\n";
}

std::string shipped(const std::string &name)
{
    return read_file(TACTUS_SOURCE_DIR "/traces/storage/" + name + ".yaml");
}

double mean_iteration_ms(const Simulated &run)
{
    return (run.iteration_ms()[0] + run.iteration_ms()[1]) / 2;
}

TEST(Reads, WithoutPrefetchWaitForEveryFileAndByte)
{
    Simulated run(single_job("{read: 20MB, from: h5, files: 100, open: 100us}, {compute: 50ms}"));
    const job_result &job = run.under("fair").job(0);

    EXPECT_THAT(run.iteration_ms(), Exactly({80}));
    EXPECT_NEAR(job.data_wait_s, 0.030, 1e-8);
    EXPECT_NEAR(job_result_gpu_utilisation(&job), 50.0 / 80, 1e-6);
    EXPECT_EQ(job_result_collective_wait_s(&job), 0);
}

TEST(Reads, WithPrefetchOnlyTheFirstIsWaitedFor)
{
    Simulated run(single_job("{read: 20MB, from: h5, open: 10ms, prefetch: 1}, {compute: 50ms}"));

    EXPECT_THAT(run.under("tactus").iteration_ms(), Exactly({50 + 30.0 / 10}));
}

TEST(Reads, ALoaderThatIsTooSlowSetsThePaceHoweverDeepItsPrefetch)
{
    Simulated run(single_job("{read: 80MB, from: h5, prefetch: 50}, {compute: 50ms}"));

    EXPECT_THAT(run.under("fair").iteration_ms(), Exactly({80 + 50.0 / 10}));
}

TEST(Reads, EachHostMakesItsOwnAndTheJobWaitsForTheLast)
{
    Simulated run(single_job("{read: 20MB, from: h5}, {compute: 50ms}", "h0, h1, h5"));

    EXPECT_THAT(run.under("fair").iteration_ms(), Exactly({90}));
}

TEST(Writes, BlockUnlessTheyHaveADeadline)
{
    Simulated blocking(single_job("{compute: 50ms}, {write: 100MB, to: h5, every: 5}"));
    Simulated behind(single_job("{compute: 50ms}, {write: 100MB, to: h5, every: 5, by: 1s}"));

    EXPECT_NEAR(blocking.under("fair").job(0).checkpoint_wait_s, 0.020, 1e-8);
    EXPECT_THAT(blocking.iteration_ms(), Exactly({70}));
    EXPECT_THAT(behind.under("fair").iteration_ms(), Exactly({50}));
}

TEST(Writes, InTheBackgroundWaitForTheOneBefore)
{
    Simulated run(single_job("{compute: 50ms}, {write: 80MB, to: h5, by: 1s}"));

    EXPECT_NEAR(run.under("fair").job(0).checkpoint_wait_s, 0.030 * 9 / 10, 1e-8);
}

TEST(StandaloneTransfer, HasAllOfAnIdleLink)
{
    Simulated run(single_job("{compute: 1ms}") +
                  "transfers: [{name: t, write: 2GB, from: h2, to: h5, start: 1s, by: 1min}]\n");

    EXPECT_NEAR(run.under("tactus").transfer(0).time_s, 2, 1e-8);
}

TEST(StandaloneTransfer, WithoutADeadlineKeepsOnlyAFloorOnAFullLink)
{
    Simulated run(beside_jobs(90, "read: 5GB"));
    const transfer_result &transfer = run.under(unchecked_tactus()).transfer(0);

    EXPECT_TRUE(std::isnan(transfer.time_s));
    EXPECT_THAT(transfer.moved_bytes, testing::AllOf(testing::Gt(0.1e9), testing::Lt(0.4e9)));
}

TEST(StandaloneTransfer, TakesFromCollectivesOnlyWhatItsDeadlineNeeds)
{
    Simulated run(beside_jobs(50, "read: 2GB, by: 8s"));

    EXPECT_THAT(run.under("tactus").transfer(0).time_s, DoubleNear(7.5, 0.4));
}

TEST(StandaloneTransfer, CannotStarveJobsWithADeadlineThatIsImpossible)
{
    Simulated run(beside_jobs(50, "read: 50GB, by: 1s"));
    const double fair_ms = mean_iteration_ms(run.under("fair"));

    EXPECT_LT(mean_iteration_ms(run.under("tactus")), 1.2 * fair_ms);
    EXPECT_GT(run.transfer(0).moved_bytes, 3e9);
}

TEST(StandaloneTransfer, RunsAsBackgroundTrafficUnderEveryBaseline)
{
    Simulated coordinated(beside_jobs(30, "read: 2GB, by: 8s"));
    Simulated outside(beside_jobs(30, "read: 2GB, by: 8s, coordinated: false"));

    for (size_t i = 0; policy_at(i); i++) {
        if (policy_at(i)->paces_transfers)
            continue;
        EXPECT_NEAR(coordinated.under(policy_at(i)).transfer(0).time_s,
                    outside.under(policy_at(i)).transfer(0).time_s, 1e-3)
            << policy_at(i)->name;
    }
}

// Outside, the transfer is seen in the counters or is not. The better of the two is the baseline.
TEST(WarmUp, CoordinationWinsBackMostOfWhatItCostsAndMeetsItsDeadline)
{
    const std::string yaml = shipped("warm-up");
    Simulated coordinated(yaml);
    Simulated outside(replace_all(yaml, "coordinated: true", "coordinated: false"));
    Simulated absent(yaml.substr(0, yaml.find("transfers:")));

    for (uint64_t seed = 1; seed <= 5; seed++) {
        coordinated.options.seed = outside.options.seed = absent.options.seed = seed;
        outside.options.telemetry = TELEMETRY_COUNTERS;

        const double seen_ms = mean_iteration_ms(outside.under("tactus"));

        outside.options.telemetry = TELEMETRY_NONE;

        const double outside_ms = std::min(seen_ms, mean_iteration_ms(outside.under("tactus")));
        const double cost_ms = outside_ms - mean_iteration_ms(absent.under("tactus"));

        EXPECT_GT(cost_ms, 5);
        EXPECT_GT(outside_ms - mean_iteration_ms(coordinated.under(unchecked_tactus())),
                  0.7 * cost_ms);
        EXPECT_LT(coordinated.transfer(0).time_s, 8);
    }
}

TEST(Shards, PrefetchedTheyKeepGpusAsBusyAsLocalDataWhereSmallFilesStarveThem)
{
    Simulated small_files(shipped("small-files"));
    Simulated shards(shipped("shards"));
    Simulated local(shipped("local"));

    for (Simulated *run : {&small_files, &shards, &local})
        run->under("tactus");
    for (size_t job = 0; job < 2; job++) {
        EXPECT_LT(job_result_gpu_utilisation(&small_files.job(job)), 0.6);
        EXPECT_GT(job_result_gpu_utilisation(&shards.job(job)),
                  0.95 * job_result_gpu_utilisation(&local.job(job)));
    }
}

} // namespace storage_test
