#include "tests/sim/scenario/loaded.h"

static const char kTwoLeaves[] = "SwitchName=a Nodes=n[1-4]\nSwitchName=b Nodes=n[5-8]\n"
                                 "SwitchName=top Switches=a,b\n";

TEST(Inspect, CountsEachCollectiveOnceByItsInputGzippedOrNot)
{
    const Scratch scratch;
    const std::string packed =
        scratch.write("t", run({"gzip", "-c", sample("kineto/new.json")}).out);

    for (const std::string &path : {sample("kineto/new.json"), packed}) {
        const Json collectives = Json(run({kTactus, "inspect", path, "--json"}).out)["collectives"];

        EXPECT_EQ(collectives["allreduce"]["count"].number(), 1);
        EXPECT_EQ(collectives["allreduce"]["bytes"].number(), 10e6);
        EXPECT_EQ(collectives["allgather"]["bytes"].number(), 5e6);
    }
}

TEST(Inspect, TakesAFolderAsOneJob)
{
    const Scratch scratch;
    const std::string trace = read_file(sample("kineto/new.json"));

    scratch.write("a.json", replace_all(replace_all(trace, "\"rank\": 0", "\"rank\": 1"),
                                        "BFloat16", "Float"));
    scratch.write("b.json", trace);
    scratch.write("README", "Our traces.\n");

    const Outcome outcome = run({kTactus, "inspect", scratch.path(), "--json"});

    EXPECT_EQ(Json(outcome.out)["collectives"]["allreduce"]["bytes"].number(), 10e6);
    EXPECT_THAT(outcome.err, HasSubstr("holds 2 of 4 ranks"));
    scratch.write("c.json", replace_all(trace, "\"world_size\": 4", "\"world_size\": 8"));
    EXPECT_THAT(run({kTactus, "inspect", scratch.path()}).err, HasSubstr("a folder holds one job"));
}

TEST(Inspect, SaysWhenATraceHasNoCollectives)
{
    const Scratch scratch;

    EXPECT_THAT(run({kTactus, "inspect", scratch.write("t", "{\"traceEvents\": []}")}).out,
                HasSubstr("It holds no collectives."));
}

TEST(Import, PlacesJobsAndSaysWhere)
{
    const Scratch scratch;
    const std::string trace = sample("kineto/new.json");
    const auto place = [&](const char *how, std::vector<std::string> words = {}) {
        words.insert(words.begin(), {kTactus, "import", trace, trace, "-o", "-", "--placement", how,
                                     "--fabric", scratch.write("topology.conf", kTwoLeaves)});
        return run(words).err;
    };

    EXPECT_THAT(place("packed"),
                HasSubstr("job \"new-2\" has 4 ranks, 2 in each host, packed: n[3-4]"));
    EXPECT_THAT(place("spread"),
                HasSubstr("job \"new-2\" has 4 ranks, 2 in each host, spread: n[2,6]"));
    EXPECT_EQ(place("random"), place("random"));
    EXPECT_NE(place("random"), place("random", {"--seed", "2"}));
}

TEST(Import, TakesTheRoutingFromAFlagOrSaysWhatItAssumed)
{
    const Scratch scratch;
    const auto import = [&](std::vector<std::string> flags) {
        flags.insert(flags.begin(), {kTactus, "import", sample("kineto/new.json"), "-o", "-",
                                     "--fabric", scratch.write("topology.conf", kTwoLeaves)});
        return run(flags);
    };
    const Outcome sprayed = import({"--uplinks", "2", "--routing", "spray"});

    EXPECT_THAT(sprayed.out, HasSubstr("routing: spray"));
    EXPECT_THAT(sprayed.err, testing::Not(HasSubstr("assumed ecmp")));
    EXPECT_THAT(import({"--uplinks", "2"}).err, HasSubstr("assumed ecmp"));
    EXPECT_THAT(import({}).err, testing::Not(HasSubstr("assumed ecmp")));
    EXPECT_THAT(import({"--routing", "best"}).err, HasSubstr("is not ecmp or spray"));
}

TEST(Import, SaysWhenSendingAloneOutlastsTheGivenIteration)
{
    EXPECT_THAT(
        run({kTactus, "import", sample("nccl_log/two-hosts.log"), "-o", "-", "--iteration", "1us"})
            .err,
        HasSubstr("more than an iteration of 1us: assumed no compute"));
}

TEST(Import, WritesWhatSimRunsWithoutIt)
{
    const Scratch scratch;
    const std::string fabric = scratch.write("topology.conf", kTwoLeaves);
    const auto on_traces = [&](std::vector<std::string> words) {
        words.insert(words.end(),
                     {sample("kineto/new.json"), sample("aicb/moe.txt"), "--fabric", fabric,
                      "--placement", "spread", "--host-link", "8Gbps", "--uplinks", "2"});
        return run(words);
    };

    ASSERT_EQ(on_traces({kTactus, "import", "-o", scratch.path("jobs.yaml")}).status, 0);
    EXPECT_THAT(read_file(scratch.path("jobs.yaml")), HasSubstr("file: topology.conf\n"));

    const Outcome direct = on_traces({kTactus, "sim", "--json", "--policy", "fair"});

    EXPECT_EQ(Json(direct.out)["runs"][0]["jobs"].size(), 2u);
    EXPECT_EQ(run({kTactus, "sim", "--json", "--policy", "fair", scratch.path("jobs.yaml")}).out,
              direct.out);
}

TEST(Import, KeepsNicsAndRailsInWhatItWrites)
{
    const Scratch scratch;
    const std::string fabric = scratch.write("topology.conf", kTwoLeaves);
    const auto on_trace = [&](std::vector<std::string> words) {
        words.insert(words.end(), {sample("kineto/new.json"), "--fabric", fabric, "--placement",
                                   "spread", "--nics", "mlx5_0,mlx5_3:2", "--rails", "2"});
        return run(words);
    };
    const auto simulate = [&](const char *name) {
        return run({kTactus, "sim", "--json", "--policy", "fair", scratch.path(name)}).out;
    };

    ASSERT_EQ(on_trace({kTactus, "import", "-o", scratch.path("named.yaml")}).status, 0);
    EXPECT_THAT(read_file(scratch.path("named.yaml")),
                HasSubstr("  nics: [mlx5_0, \"mlx5_3:2\"]\n  rails: 2\n"));
    EXPECT_EQ(simulate("named.yaml"), on_trace({kTactus, "sim", "--json", "--policy", "fair"}).out);

    const Outcome spelled = run({kTactus, "import", scratch.path("named.yaml"), "-o", "-"});

    EXPECT_THAT(spelled.out, HasSubstr("/rail1, nic: \"mlx5_3:2\", rate: 400Gbps}"));
    scratch.write("spelled.yaml", spelled.out);
    EXPECT_THAT(
        spelled.out,
        testing::EndsWith(run({kTactus, "import", scratch.path("spelled.yaml"), "-o", "-"}).out));
    EXPECT_EQ(Json(simulate("spelled.yaml"))["runs"][0]["jobs"].size(), 1u);
}

TEST(Import, RefusesNicsThatWouldDescribeNothing)
{
    const Scratch scratch;
    const std::string config = scratch.write("c.yaml", "listen: inproc://a\nnics: [eth0, eth1]\n");

    EXPECT_THAT(run({kTactus, "sim", sample("kineto/new.json"), "--nics", "8"}).err,
                HasSubstr("give one with --fabric"));
    EXPECT_THAT(
        run({kTactus, "scheduler", "--config", config, "--listen", "ipc://" + scratch.path("s")})
            .err,
        HasSubstr("c.yaml:2: nics: it describes the hosts of a topology"));
}

TEST(Import, AScenarioMayNameNicsThatItsHostsLack)
{
    const Scratch scratch;
    const Outcome outcome =
        run({kTactus, "sim", "--policy", "fair,tactus", scratch.write("s.yaml", R"(
fabric: {leaf_spine: {leaves: 1, hosts_per_leaf: 2, spines: 0, host_link: 8Gbps}}
duration: 1s
jobs:
  - name: a
    hosts: h[0-1]
    steps: [{alltoall: 6MB, flows: [{from: h0, to: h1, bytes: 6MB, from_nic: 3}]}]
)")});

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("s.yaml:7: h0 has no NIC 3"));
}

TEST(Import, LeavesAnEarlierOutputAloneWhenItFails)
{
    const Scratch scratch;
    const std::string output = scratch.path("jobs.yaml");
    const std::string trace = sample("kineto/new.json");

    ASSERT_EQ(run({kTactus, "import", sample("aicb/moe.txt"), "-o", output}).status, 0);

    const std::string earlier = read_file(output);

    EXPECT_EQ(
        run({kTactus, "import", trace, scratch.write("cut", "{\"trace"), "-o", output}).status, 1);
    EXPECT_EQ(run({kTactus, "import", output, "-o", output}).status, 2);
    // With no room for files, the write itself fails.
    EXPECT_EQ(run({"sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh", kTactus, "import",
                   trace, "-o", output})
                  .status,
              1);
    EXPECT_EQ(read_file(output), earlier);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 2);
}

TEST(Import, AJobOfAScenarioMayBeATraceBesideIt)
{
    const Scratch scratch;

    scratch.write("t.json", read_file(sample("kineto/new.json")));

    const std::string scenario = scratch.write(
        "s.yaml",
        "fabric: {leaf_spine: {leaves: 1, hosts_per_leaf: 2, spines: 0, host_link: 8Gbps}}\n"
        "jobs: [{name: a, hosts: [h0, h1], trace: t.json, iterations: 1}]");
    const Json result(run({kTactus, "sim", scenario, "--policy", "fair", "--json"}).out);

    EXPECT_NEAR(result["runs"][0]["jobs"][0]["iteration_s"].number(), 0.1, 1e-6);
}

TEST(Inspect, CsvRowsBetweenTwoStrayQuotesAreReported)
{
    const Scratch scratch;
    const std::string text = "host,leaf,notes\nh0,a,\"19 inch\nh1,a,ok\nh2,b,rack 19\"\nh3,b,x\n";

    EXPECT_THAT(run({kTactus, "inspect", scratch.write("f", text)}).err,
                HasSubstr("f:2: a quoted cell runs on over lines that look like rows"));
}
