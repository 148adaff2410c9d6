// Steering under real NCCL, with the kernel's own hashing. Every rank checks its sums.
#include "tests/testbed/fixture.h"

#include <map>
#include <sstream>

class TestbedSteering : public Testbed
{
protected:
    // Alone, a job's two connections each way can use only two of the four spines.
    void run_split_job(const std::string &more, std::vector<std::string> flags = {})
    {
        flags.insert(flags.end(), {"--policy", "tactus"});
        results = runs(R"(
fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 1, spines: 4, host_link: 200Mbps, spine_link: 50Mbps}}
duration: 6s
jobs: [{name: a, hosts: [h0, h1], steps: [{compute: 20ms}, {allreduce: 2MB}]}]
)" + more,
                       flags);
        EXPECT_GT(results[0]["jobs"][0]["iterations"].number(), 1);
    }

    Json results{""};
    const std::string watch = scratch_.path("watch");
};

TEST_F(TestbedSteering, SplitsAJobsConnectionsOverEverySpine)
{
    std::map<std::string, double> sent_bytes;

    run_split_job("", {"--watch", watch});

    std::istringstream lines(read_file(watch));

    for (std::string line; getline(lines, line);) {
        std::string time, kind, link;
        double bytes = 0;

        if (std::istringstream(line) >> time >> kind >> link >> bytes && kind == "sent" &&
            link.starts_with("leaf0:spine"))
            sent_bytes[link] = bytes;
    }
    EXPECT_THAT(sent_bytes,
                testing::AllOf(testing::SizeIs(4),
                               testing::Each(testing::Pair(testing::_, testing::Gt(1e6)))));
    EXPECT_THAT(read_file(watch), testing::HasSubstr("\tsteering\ta\tsteered\t"));
}

TEST_F(TestbedSteering, SaysSoWhenNoSwitchAnswers)
{
    run_split_job("", {"--watch", watch, "--fault", "no-icmp"});
    EXPECT_THAT(read_file(watch), testing::HasSubstr("\tsteering\ta\tunanswered\t"));
}

TEST_F(TestbedSteering, AJobOutlivesAnUplinkAChangeOfHashAndItsScheduler)
{
    run_split_job("disturbances: [{at: 3s, link: \"leaf0:spine0\", capacity: 0%}]",
                  {"--fault", "rehash"});
    run_split_job("", {"--fault", "kill-scheduler"});
}
