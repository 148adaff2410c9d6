// How many connections the simulator hashes, and what that makes of published measurements.
#include "tests/sim/fluid/simulated.h"
#include "tests/support/samples.h"

#include <cmath>
#include <fstream>
#include <map>
#include <set>

using testing::ElementsAre;
using testing::HasSubstr;

// h0 h1 - leaf0 - two spines - leaf1 - h2 h3. An uplink moves 1 MB in a millisecond, a host 4 MB.
static std::string one_step(const std::string &keys, const std::string &step = "sendrecv: 120MB")
{
    return "fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 2, host_link: 32Gbps, "
           "spine_link: 8Gbps}" +
           keys + "}\njobs: [{name: a, hosts: [h0, h2], iterations: 1, steps: [{" + step + "}]}]\n";
}

static std::set<long> times_ms(const std::string &yaml)
{
    Simulated run(yaml);
    std::set<long> times;

    for (run.options.seed = 1; run.options.seed <= 64; run.options.seed++)
        times.insert(lround(run.under("fair").comm_ms()[0]));
    return times;
}

TEST(Connections, CarryEqualPartsAndAreHashedEachOnItsOwn)
{
    EXPECT_THAT(times_ms(one_step(", connections: 1")), ElementsAre(120));
    EXPECT_THAT(times_ms(one_step("")), ElementsAre(60, 120));
    EXPECT_THAT(times_ms(one_step(", connections: 3")), ElementsAre(80, 120));
    EXPECT_THAT(times_ms(one_step(", connections: 3, routing: spray")), ElementsAre(60));
}

TEST(Connections, ThatAreListedOneByOneAreSplitOnlyWhereTheyAreTooFew)
{
    const std::string listed = "sendrecv: 120MB, flows: [{from: h0, to: h2, bytes: 60MB}, "
                               "{from: h2, to: h0, bytes: 1MB}, {from: h0, to: h2, bytes: 60MB}]";

    EXPECT_THAT(times_ms(one_step(", connections: 1", listed)), ElementsAre(60, 120));
    EXPECT_THAT(times_ms(one_step("", listed)), ElementsAre(60, 120));
    EXPECT_THAT(times_ms(one_step(", connections: 4", listed)), ElementsAre(60, 90, 120));
}

TEST(Connections, EachGetAnEqualShareOfALink)
{
    Simulated run(kTwoLeaves + R"(  connections: 1
jobs:
- {name: a, hosts: [h0, h3], iterations: 1, steps: [{sendrecv: 150MB, flows: [
    {from: h0, to: h3, bytes: 50MB}, {from: h0, to: h3, bytes: 50MB}, {from: h0, to: h3, bytes: 50MB}]}]}
- {name: b, hosts: [h1, h4], iterations: 1, steps: [{sendrecv: 100MB}]})");

    EXPECT_THAT(run.under("fair").comm_ms(), Exactly({200, 250}));
}

TEST(Connections, FlagOverridesTheKeyAndIsWrittenByImport)
{
    const Scratch scratch;
    const std::string path = scratch.write("in.yaml", one_step(", connections: 3"));
    const Outcome outcome = run({kTactus, "import", path, "--connections", "5", "-o", "-"});

    EXPECT_THAT(outcome.out, HasSubstr("\n  connections: 5\n"));
    EXPECT_THAT(outcome.out, HasSubstr("gives connections 3: taking 5 from --connections"));
    EXPECT_THAT(run({kTactus, "import", path, "-o", "-"}).out, HasSubstr("\n  connections: 3\n"));
}

TEST(Connections, BeyondTheLimitAreRefused)
{
    const Scratch scratch;

    for (const std::string count : {"0", "129", "two"}) {
        const std::string keyed = scratch.write("keyed.yaml", one_step(", connections: " + count));
        const std::string plain = scratch.write("plain.yaml", one_step(""));

        EXPECT_THAT(run({kTactus, "sim", keyed}).err,
                    testing::ContainsRegex("keyed.yaml:1: .*1 to 128"));
        EXPECT_THAT(run({kTactus, "sim", plain, "--connections", count}).err,
                    testing::ContainsRegex("--connections: .*1 to 128"));
    }
}

// The mean time in one of the MCCS tables, whose rows are solution, job, bytes, type, microseconds.
static double measured_s(const std::string &table, const std::string &solution, uint64_t bytes)
{
    std::ifstream file(public_file("mccs/" + table));
    double sum_us = 0;
    int count = 0;

    for (std::string line; getline(file, line);) {
        uint64_t row_bytes;
        double us;

        if (line.starts_with(solution + ",") &&
            sscanf(line.c_str(), "%*[^,],%*[^,],%lu,%*[^,],%lf", &row_bytes, &us) == 2 &&
            row_bytes == bytes) {
            sum_us += us;
            count++;
        }
    }
    return sum_us / count / 1e6;
}

// Over 400 draws of the hashes, each run for some tens of collectives.
static double simulated_s(const std::string &name, uint64_t bytes)
{
    const std::string folder = TACTUS_SOURCE_DIR "/traces/published/mccs/";
    std::string yaml = read_file(folder + name + ".yaml");

    yaml = replace_all(yaml, "fabric.yaml", folder + "fabric.yaml");
    yaml = replace_all(yaml, "128MiB", std::to_string(bytes) + "B");
    yaml = replace_all(yaml, "duration: 2s", "duration: " + std::to_string(15 * bytes) + "ns");

    Simulated run(yaml);
    double sum_ms = 0;

    for (run.options.seed = 1; run.options.seed <= 400; run.options.seed++)
        sum_ms += run.under("fair").comm_ms()[0];
    return sum_ms / 400 / 1e3;
}

TEST(PublicData, SimulatorPredictsNcclOnTheMccsTestbedWithin8Percent)
{
    if (!getenv("TACTUS_DATA") || !std::filesystem::exists(public_file("mccs")))
        GTEST_SKIP() << "TACTUS_DATA names no folder with the MCCS measurements";

    const std::map<std::string, std::string> orders = {{"rack-order", "NCCL GR"},
                                                       {"crossing", "NCCL BR"}};

    for (const auto &[order, solution] : orders) {
        for (const uint64_t bytes : {2 << 20, 8 << 20, 32 << 20, 128 << 20, 512 << 20}) {
            const double real_s = measured_s("allreduce_4gpu.csv", solution, bytes);

            EXPECT_NEAR(simulated_s("one-job-" + order, bytes) / real_s, 1, 0.08) << order << bytes;
        }

        const double real_s = measured_s("setting3.csv", solution, 128 << 20);

        EXPECT_NEAR(simulated_s("two-jobs-" + order, 128 << 20) / real_s, 1, 0.08) << order;
    }
}
