// `tactus testbed`, as a user runs it.
#include "tests/support/samples.h"
#include "tests/testbed/fixture.h"

#include <csignal>
#include <filesystem>
#include <set>
#include <sstream>

using testing::HasSubstr;

static const std::string kDumbbell =
    "fabric:\n"
    "  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 1Gbps, "
    "spine_link: 200Mbps}\n";

// Jobs end by their count of iterations, so that a slow machine changes no result.
static const std::string kContenders = kDumbbell + R"(duration: 1h
jobs:
  - {name: a, hosts: [h0, h2], iterations: 4, steps: [{compute: 1ms}, {allreduce: 1MB}]}
  - {name: b, hosts: [h1, h3], iterations: 4, steps: [{compute: 1ms}, {allreduce: 1MB}]}
)";

class TestbedRanks : public Testbed, public testing::WithParamInterface<const char *>
{
    std::string ranks() const override
    {
        return GetParam();
    }
};

INSTANTIATE_TEST_SUITE_P(Of, TestbedRanks, testing::Values("nccl", "stand-in"),
                         [](const auto &kind) { return kind.index == 0 ? "Nccl" : "StandIns"; });

static const std::string kBrief = kDumbbell + R"(duration: 1h
jobs: [{name: a, hosts: [h0, h2], iterations: 1, steps: [{allreduce: 8KB}]}]
)";

TEST_F(Testbed, RunsRealNcclOverItsOwnTransportByDefault)
{
    const Outcome outcome =
        run(words(kBrief, {"--policy", "tactus", "--json"}), {"NCCL_DEBUG=INFO"});

    EXPECT_EQ(Json(outcome.out)["ranks"].string(), "nccl");
    EXPECT_THAT(outcome.err, HasSubstr("NCCL INFO Using network Socket"));
}

TEST_F(Testbed, PassesOnThePluginsWarningsAndNothingElseOfNccls)
{
    const Outcome outcome = run(words(kBrief, {"--policy", "tactus", "--transport", "tcp"}),
                                {"NCCL_DEBUG", "TACTUS_TCP_SPEED=fast"});

    EXPECT_THAT(outcome.out, HasSubstr("with real NCCL on an emulated GPU"));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("job \"a\": .*TACTUS_TCP_SPEED"));
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("NCCL version")));
}

// As the packages have it: the program and the plugins, and nothing that needs NCCL.
TEST_F(Testbed, FallsBackOnStandInsAndSaysSo)
{
    std::vector<std::string> call = words(kBrief, {"--policy", "tactus"});

    for (const std::filesystem::path file :
         {"bin/tactus", "lib/libnccl-net-tactus.so", "lib/libtactus-testbed-vendor.so"}) {
        std::filesystem::create_directory(scratch_.path(file.parent_path()));
        std::filesystem::copy(TACTUS_BUILD_DIR / file, scratch_.path(file));
    }
    call[0] = scratch_.path("bin/tactus");

    const Outcome fallen_back = run(call);

    EXPECT_THAT(fallen_back.err,
                HasSubstr("in the place of NCCL, because there is no tactus-gpu-job"));
    EXPECT_THAT(fallen_back.out, HasSubstr("with stand-in ranks"));
    call.insert(call.end(), {"--ranks", "nccl"});

    const Outcome refused = run(call);

    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("--ranks nccl: there is no tactus-gpu-job"));
}

TEST_F(Testbed, PassesOnWhatARankSaidWhenItFails)
{
    const Outcome outcome = run(words(kBrief), {"NCCL_ALGO=none-such"});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, testing::ContainsRegex("job \"a\": rank .: .*ncclCommInitRank"));
}

// The job only has to outlast a scrape or two.
TEST_F(Testbed, GivesTheSchedulerTheCountersOfItsSwitches)
{
    const std::string path = scratch_.write("watch.tsv", "");

    runs(kDumbbell + "duration: 1h\njobs:\n  - {name: a, hosts: [h0, h2], iterations: 2, "
                     "steps: [{compute: 1500ms}, {allreduce: 100KB}]}\n",
         {"--policy", "tactus", "--watch", path});
    EXPECT_THAT(read_file(path), HasSubstr("\tlink\tleaf0:spine0\t200000000\tscrape\n"));
}

TEST_P(TestbedRanks, HoldsContendersUnderTactusAndNeverUnderFair)
{
    // Nothing is held until the link has been seen to hold the jobs back.
    const Json results = runs(replace_all(kContenders, "iterations: 4", "iterations: 20"), {});
    const Json fair = results.find("policy", "fair");
    const Json tactus = results.find("policy", "tactus");

    for (const size_t job : {0, 1}) {
        EXPECT_EQ(fair["jobs"][job]["iterations"].number(), 20);
        EXPECT_EQ(fair["jobs"][job]["held_s"].number(), 0);
        EXPECT_EQ(tactus["jobs"][job]["iterations"].number(), 20);
        // The link takes 40 ms for a megabyte, less its burst. No load can make that shorter.
        EXPECT_GT(fair["jobs"][job]["solo_comm_s"].number(), 0.035);
    }
    EXPECT_GT(tactus["jobs"][0]["held_s"].number() + tactus["jobs"][1]["held_s"].number(), 0);
    EXPECT_GT(fair["queue_p99_bytes"].number(), 0);
}

// The shared link takes 40 ms for a megabyte, less its burst. No load can make that shorter.
TEST_F(Testbed, MovesReadsWritesAndStandaloneTransfersOverItsLinks)
{
    const Json results = runs(kDumbbell + R"(duration: 1h
jobs:
  - name: a
    hosts: [h0, h2]
    iterations: 2
    steps:
      - {read: 1MB, from: h3, files: 10, open: 2ms}
      - {read: 1KB, from: h0, prefetch: 2}
      - {compute: 1ms}
      - {allreduce: 100KB}
      - {write: 2MB, to: h3, every: 2, coordinated: false}
transfers:
  - {name: warm-up, read: 2MB, from: h3, to: h1, by: 1h}
  - {name: drain, write: 2MB, from: h1, to: h3}
)",
                              {});

    for (const char *policy : {"fair", "tactus"}) {
        const Json run = results.find("policy", policy);

        EXPECT_EQ(run["jobs"][0]["iterations"].number(), 2);
        EXPECT_GT(run["jobs"][0]["data_wait_s"].number(), 0.05);
        EXPECT_GT(run["jobs"][0]["checkpoint_wait_s"].number(), 0.035);
        for (const size_t i : {0, 1}) {
            EXPECT_EQ(run["transfers"][i]["moved_bytes"].number(), 2e6);
            EXPECT_GT(run["transfers"][i]["time_s"].number(), 0.07);
        }
    }
}

TEST_F(Testbed, GivesUpTransfersThatOutlastTheScenario)
{
    const Json run = runs(kDumbbell + R"(duration: 200ms
jobs: [{name: a, hosts: [h0], steps: [{read: 1TB, from: h2}, {compute: 1ms}]}]
transfers: [{name: t, write: 1TB, from: h1, to: h3, by: 1s}]
)",
                          {"--policy", "tactus"})[0];

    EXPECT_EQ(run["jobs"][0]["iterations"].number(), 0);
    EXPECT_EQ(run["transfers"][0]["late_seeds"].number(), 1);
}

TEST_F(Testbed, NeverHoldsJobsThatShareNoLink)
{
    const Json jobs = runs(kDumbbell + R"(duration: 1h
jobs:
  - {name: a, hosts: [h0, h1], iterations: 10, steps: [{allreduce: 1MB}, {compute: 2ms}]}
  - {name: b, hosts: [h2, h3], iterations: 10, steps: [{allreduce: 1MB}, {compute: 2ms}]}
)",
                           {"--policy", "tactus"})[0]["jobs"];

    EXPECT_EQ(jobs[0]["held_s"].number(), 0);
    EXPECT_EQ(jobs[1]["held_s"].number(), 0);
}

TEST_P(TestbedRanks, RunsEveryKindOfStepOnEveryTransportOverEcmp)
{
    const std::string scenario = R"(
fabric:
  leaf_spine: {leaves: 3, hosts_per_leaf: 1, spines: 2, host_link: 1Gbps, spine_link: 1Gbps}
duration: 1h
jobs:
  - name: a
    hosts: [h0, h1, h2]
    gpus_per_host: 2
    groups: {rails: [[0, 2, 4], [1, 3, 5]]}
    iterations: 2
    steps:
      - {allreduce: 500001B, async: first}
      - {allgather: 300KB, group: rails, async: second}
      - {compute: 1ms}
      - {reducescatter: 300KB}
      - {wait: second}
      - {alltoall: 120KB}
      - {broadcast: 100KB}
      - {reduce: 100KB}
      - {sendrecv: 100KB, group: rails}
      - {allreduce: 4B}
)";

    for (const char *transport : {"tcp", "wrapped", "nccl"}) {
        const Json jobs = runs(scenario, {"--policy", "tactus", "--transport", transport,
                                          "--channels", "2", "--chunk", "40000B"})[0]["jobs"];
        EXPECT_EQ(jobs[0]["iterations"].number(), 2) << transport;
    }
}

TEST_P(TestbedRanks, AppliesALimitOnEveryTransport)
{
    const std::string scenario = kDumbbell + R"(duration: 1h
jobs: [{name: a, hosts: [h0, h1], iterations: 4, steps: [{allreduce: 1MB}, {compute: 1ms}]}]
)";

    for (const char *transport : {"tcp", "wrapped", "nccl"}) {
        const Json jobs = runs(scenario, {"--policy", "fair", "--transport", transport, "--limit",
                                          "a=100Mbps"})[0]["jobs"];
        EXPECT_GT(jobs[0]["held_s"].number(), 0) << transport;
    }
}

TEST_F(Testbed, CarriesOutDisturbances)
{
    const std::string job = kDumbbell + R"(duration: 1h
jobs: [{name: a, hosts: [h0, h2], iterations: 1, start: 300ms, steps: [{allreduce: 500KB}]}]
disturbances: )";
    const Json slowed =
        runs(job + "[{at: 0s, link: \"leaf0:spine0\", capacity: 10%}]", {"--policy", "fair"})[0];
    const Json flooded = runs(job + "[{at: 0s, until: 400ms, from: h1, to: h3, rate: 400Mbps}]",
                              {"--policy", "fair"})[0];

    EXPECT_GT(slowed["jobs"][0]["comm_s"].number(), 0.19);
    // More than the job could ever have in flight.
    EXPECT_GT(flooded["queue_p99_bytes"].number(), 1e6);
}

static void collect_descendants(pid_t pid, std::set<pid_t> &found)
{
    const std::string number = std::to_string(pid);
    std::error_code gone;

    for (const auto &task :
         std::filesystem::directory_iterator("/proc/" + number + "/task", gone)) {
        std::istringstream children(read_file(task.path() / "children"));
        for (pid_t child; children >> child; found.insert(child))
            collect_descendants(child, found);
    }
}

static bool is_alive(pid_t pid)
{
    // A zombie, which only waits for init, has no namespaces left.
    std::error_code gone;
    return std::filesystem::exists("/proc/" + std::to_string(pid) + "/ns/net", gone);
}

TEST_F(Testbed, LeavesNothingBehindWhenInterrupted)
{
    const std::string endless = kDumbbell + R"(duration: 1h
jobs: [{name: a, hosts: [h0, h2], steps: [{allreduce: 8KB}, {compute: 1ms}]}]
)";
    // Two that hold the sandbox, two agents, a launcher and its two ranks.
    const size_t kProcesses = 7;

    for (const int number : {SIGINT, SIGKILL}) {
        const Scratch temporary;
        Process testbed(words(endless, {"--policy", "tactus"}), {"TMPDIR=" + temporary.path()});
        std::set<pid_t> processes;

        ASSERT_TRUE(eventually([&] {
            processes.clear();
            collect_descendants(testbed.pid(), processes);
            return processes.size() >= kProcesses;
        })) << testbed.err();
        testbed.signal(number);
        EXPECT_EQ(testbed.wait().status, 128 + number);
        EXPECT_TRUE(
            eventually([&] { return std::none_of(processes.begin(), processes.end(), is_alive); }));
        EXPECT_THAT(read_file("/proc/self/net/dev"), testing::Not(HasSubstr("tactus")));
        EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
    }
}

TEST_F(Testbed, SaysSoWhereNamespacesAreNotAllowed)
{
    // The limit belongs to the user namespace that `unshare` makes, and goes with it.
    const Outcome outcome =
        run({"/usr/bin/env", "unshare", "--map-root-user", "sh", "-c",
             "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$0\" testbed --check", kTactus});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("needs user namespaces"));
}

TEST_F(Testbed, PassesOnWhatTheSchedulerSaidWhenItFails)
{
    // As another scheduler would hold it.
    const std::string path = scratch_.write("taken", "");
    const Process holder({"flock", "--no-fork", path, "sh", "-c", "echo held; exec sleep 1000"});

    ASSERT_TRUE(eventually([&] { return !holder.out().empty(); }));

    const Outcome outcome = run(words(kContenders, {"--policy", "fair", "--record", path}));

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("the scheduler failed: "));
    EXPECT_THAT(outcome.err, HasSubstr(path));
}

TEST_F(TestbedCommand, RefusesWhatItCouldNotReproduce)
{
    const auto scenario = [](const std::string &fabric, const std::string &job = "") {
        return "fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 1, spines: 2, " + fabric +
               "}\nduration: 1s\njobs: [{name: a, hosts: [h0, h1], " + job +
               "steps: [{allreduce: 1MB}]}]\n";
    };
    const std::string links = "host_link: 1Gbps, spine_link: 1Gbps";

    expect_refusal(scenario("host_link: 400Gbps, spine_link: 400Gbps}"),
                   "h0 reaches h1 at 400Gbps");
    expect_refusal(scenario("host_link: 1Gbps, spine_link: 1Mbps}"), "speed of at least 10Mbps");
    expect_refusal(scenario(links + "}, routing: spray"), "set routing: ecmp");
    expect_refusal(scenario(links + "}, latency: 5ms"), "cannot add any");
    expect_refusal(scenario(links + ", nics: 17}"), "has 17 NICs");
    expect_refusal(scenario(links + ", nics: 2}"), "stand-in ranks use one");
    expect_refusal(scenario(links + "}", "gpus_per_host: 64, "), "128 ranks");
    expect_refusal(scenario(links + "}") +
                       "disturbances: [{at: 0s, link: \"h0:leaf0\", capacity: 0%}]",
                   "disturbance 1: ");
}

TEST_F(Testbed, RefusesWhatNcclCouldNotReproduce)
{
    const std::string hosts = R"(
fabric: {leaf_spine: {leaves: 1, hosts_per_leaf: 2, spines: 0, nics: 2, host_link: 1Gbps}}
jobs:
  - name: a
    hosts: [h0, h1]
)";

    expect_refusal(hosts + "    gpus_per_host: 17\n    steps: [{allreduce: 1MB}]",
                   "17 GPUs on a host", "nccl");
    expect_refusal(hosts + "    gpus_per_host: 2\n    groups: {across: [0, 3]}\n"
                           "    steps: [{allreduce: 1MB, group: across}]",
                   "group \"across\": rank 0 is on rail 0", "nccl");
}

TEST_F(TestbedCommand, RejectsAWrongCall)
{
    const std::vector<std::vector<std::string>> calls = {
        {"--transport", "udp"}, {"--chunk", "1000"}, {"--channels", "0"},
        {"--limit", "100Mbps"}, {"--record", "two"}, {"--policy", "fastest"},
        {"--ranks", "gpu"},
    };

    for (const auto &flags : calls) {
        const Outcome outcome = run(words(kContenders, flags));

        EXPECT_EQ(outcome.status, 2) << flags[0];
        EXPECT_THAT(outcome.err, HasSubstr(flags[0]));
    }
}
