// Steering under real NCCL, with the kernel's own hashing. Every rank checks its sums.
#include "tests/testbed/fixture.h"

#include <map>
#include <sstream>

class TestbedSteering : public Testbed
{
protected:
    // Unsplit, its two connections each way could use only two of the spines. Returns the messages.
    std::string run_split_job(const std::string &more, std::vector<std::string> flags = {})
    {
        flags.insert(flags.end(), {"--policy", "tactus", "--ranks", "nccl", "--json"});

        const Outcome outcome = run(words(R"(
fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 1, spines: 4, host_link: 200Mbps, spine_link: 50Mbps}}
duration: 6s
jobs: [{name: a, hosts: [h0, h1], steps: [{compute: 20ms}, {allreduce: 2MB}]}]
)" + more,
                                          flags));

        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_GT(Json(outcome.out)["runs"][0]["jobs"][0]["iterations"].number(), 1);
        return outcome.err;
    }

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

TEST_F(TestbedSteering, MovesAJobAgainAfterAChangeOfHashAndADeadUplink)
{
    run_split_job("disturbances: [{at: 4s, until: 5s, link: \"leaf0:spine0\", capacity: 0%}]",
                  {"--fault", "rehash", "--watch", watch});
    EXPECT_THAT(read_file(watch),
                testing::ContainsRegex("\tsteering\ta\t[a-z]+\t([5-9]|[1-9][0-9]+)\n"));
}

TEST_F(TestbedSteering, AJobOutlivesASchedulerThatIsKilledAtItsFirstMove)
{
    EXPECT_THAT(run_split_job("", {"--fault", "kill-scheduler"}),
                testing::Not(testing::HasSubstr("not killed")));
    EXPECT_THAT(run_split_job("", {"--fault", "kill-scheduler", "--steering", "off"}),
                testing::HasSubstr("not killed"));
}
