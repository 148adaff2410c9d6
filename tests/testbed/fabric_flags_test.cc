// The flags that add to the file of `tactus testbed --fabric`.
#include "tests/testbed/fixture.h"

TEST_F(Testbed, TellsTheSchedulerTheNicsAndRailsOfItsFabric)
{
    const Scratch files;
    const std::string scenario = R"(
fabric: {leaf_spine: {leaves: 1, hosts_per_leaf: 2, spines: 0, host_link: 200Mbps}}
jobs: [{name: a, hosts: [h0, h1], iterations: 1, steps: [{allreduce: 1MB}]}]
)";
    const Outcome outcome =
        run(words(scenario, {"--policy", "tactus", "--record", files.path("run"), "--fabric",
                             files.write("topology.conf", "SwitchName=tor Nodes=h[0-1]\n"),
                             "--host-link", "200Mbps", "--nics", "2", "--rails", "2"}));

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(read_file(files.path("run")), testing::HasSubstr("tor/rail1"));
    EXPECT_THAT(run(words(scenario, {"--nics", "2"})).err,
                testing::HasSubstr("add to the file of --fabric"));
}
