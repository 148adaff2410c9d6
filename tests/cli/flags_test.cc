// Each flag about the input takes effect, or is refused.
#include "tests/cli/folder.h"

using testing::HasSubstr;

class Flags : public InFolder
{
protected:
    Flags()
    {
        scratch_.write("clos.yaml", R"(
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 2, host_link: 8Gbps, spine_link: 4Gbps}
  routing: ecmp
jobs: [{name: a, hosts: [h0, h2], iterations: 1, steps: [{allreduce: 100MB}]}]
)");
        scratch_.write("keyed.yaml", "fabric: {file: topology.conf, host_link: 1Gbps, uplink: "
                                     "1Gbps, uplinks: 2}\n");
        scratch_.write("node.prom", read_file(sample("prometheus/node.prom")));
        scratch_.write("ports.out", read_file(sample("ibnetdiscover/ports.out")));
        std::filesystem::create_directory(scratch_.path("ranks"));
        scratch_.write("ranks/0.json", content("a.json"));
    }

    void expect_refusal(const std::string &call, const std::string &flag)
    {
        const Outcome outcome = shell("tactus " + call + " " + flag);

        EXPECT_NE(outcome.status, 0) << call << " " << flag;
        EXPECT_THAT(outcome.err, HasSubstr(flag.substr(0, flag.find(' ')) + " has no effect"));
    }
};

TEST_F(Flags, EachChangesTheScenarioOrIsRefused)
{
    for (const std::string input : {"clos.yaml", "jobs.yaml", "recording", "coflows", "a.json",
                                    "ranks", "moe.txt a.json --fabric topology.conf"}) {
        const std::string call = "tactus import -o - " + input;
        const auto without_notes = [](const std::string &text) {
            return text.substr(std::min(text.find("fabric:\n"), text.size()));
        };
        const Outcome plain = shell(call);

        ASSERT_EQ(plain.status, 0) << plain.err;
        for (const std::string flag :
             {"--host-link 3Gbps", "--uplink 3Gbps", "--uplinks 3", "--routing spray",
              "--connections 3", "--nics 2", "--placement spread", "--ranks 16",
              "--gpus-per-host 4", "--seed 2"}) {
            const Outcome outcome = shell(call + " " + flag);

            if (outcome.status == 0)
                EXPECT_NE(without_notes(outcome.out), without_notes(plain.out)) << input << flag;
            else
                EXPECT_THAT(outcome.err, HasSubstr(flag.substr(0, flag.find(' ')))) << input;
        }
    }
}

TEST_F(Flags, RoutingOverridesThatOfAScenario)
{
    const auto comm_s = [&](const std::string &flags) {
        const Json result(shell("tactus sim clos.yaml --policy fair --json " + flags).out);

        return result["runs"][0]["jobs"][0]["comm_s"].number();
    };

    EXPECT_NEAR(comm_s("--connections 1"), 0.2, 1e-6) << "one spine's 4Gbps";
    EXPECT_NEAR(comm_s("--routing spray"), 0.1, 1e-6) << "both spines";
}

TEST_F(Flags, WhatAFabricDoesNotLeaveOpenIsRefused)
{
    for (const char *call :
         {"sim clos.yaml", "inspect clos.yaml", "inspect keyed.yaml", "inspect ports.out",
          "sim a.json --fabric keyed.yaml", "testbed clos.yaml --fabric clos.yaml",
          "scheduler --listen ipc://s --fabric clos.yaml", "scheduler --listen ipc://s"}) {
        for (const char *flag : {"--host-link 3Gbps", "--uplink 3Gbps", "--uplinks 3"})
            expect_refusal(call, flag);
    }
    EXPECT_EQ(shell("tactus inspect keyed.yaml --uplinks 2").status, 0) << "they agree";
}

TEST_F(Flags, WhatDescribesNothingInTheCallIsRefused)
{
    for (const char *input : {"a.json", "ranks", "recording", "recording recording", "node.prom"})
        expect_refusal(std::string("inspect ") + input, "--routing spray");
    expect_refusal("sim jobs.yaml", "--placement packed");
    expect_refusal("sim jobs.yaml", "--iteration 1s");
    expect_refusal("sim a.json", "--iteration 1s");
    expect_refusal("sim recording", "--fabric topology.conf");
    expect_refusal("scheduler --listen ipc://s", "--record-size 1MB");
    expect_refusal("scheduler --listen ipc://s", "--metrics-jobs 1");
}

TEST_F(Flags, AConfigFileWithAKeyThatDoesNothingStillStartsTheScheduler)
{
    const Process scheduler(
        {kTactus, "scheduler", "--listen", "ipc://" + scratch_.path("s"), "--config",
         scratch_.write("c.yaml", "uplinks: 3\nfabric: " + scratch_.path("clos.yaml"))});

    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(scratch_.path("s")); }));
    EXPECT_THAT(scheduler.err(), HasSubstr("--uplinks has no effect"));
}
