#include "tests/sim/scenario/loaded.h"

static std::string steps_of(const std::string &text, import_options options = {})
{
    return LoadedScenario(text, options).steps();
}

// The all-reduce moves 15 MB from each host in 15 ms. At that rate the all-gather's 10 MB need
// 10 ms of its 30; the rest was spent waiting for a peer.
TEST(Kineto, RecoversComputeOverlapGroupsAndRate)
{
    const LoadedScenario loaded(read_file(sample("kineto/new.json")));

    EXPECT_EQ(loaded.steps(), "{compute: 10ms} {allreduce: 10MB, async: end} {compute: 60ms} "
                              "{allgather: 10MB, group: data} {compute: 20ms}");
    EXPECT_THAT(loaded.yaml(), HasSubstr("data: {size: 2, stride: 2}"));
    EXPECT_THAT(loaded.yaml(), HasSubstr("rate: 8Gbps"));
}

TEST(Kineto, WaitsWhereTheGpuFellIdle)
{
    const std::string shorter =
        replace_all(read_file(sample("kineto/new.json")), "\"dur\": 50000", "\"dur\": 16000");

    EXPECT_THAT(
        steps_of(shorter),
        HasSubstr("{allreduce: 10MB, async: c1} {compute: 6ms} {wait: c1} {compute: 45ms}"));
}

TEST(Kineto, TakesSizesFromOldAnnotationsAndSharesABatchsKernel)
{
    EXPECT_EQ(steps_of(read_file(sample("kineto/old.json"))),
              "{compute: 100us} {alltoall: 8KB} {compute: 668us} "
              "{sendrecv: 16B, group: back1, async: c1} {sendrecv: 16B, group: group2} {wait: c1} "
              "{compute: 839us}");
}

// Enough of them that some straddle the pieces in which the file is read.
TEST(Kineto, ReadsPastWhatTheProfilerFailsToEscape)
{
    const std::string clean = read_file(sample("kineto/new.json"));
    std::string events = "\"traceEvents\": [";

    for (int i = 0; i < 9000; i++)
        events +=
            "{\"name\": \"C:\\users\\\x01 \\\"inf\\\"\n\", \"args\": {\"a\": inf, \"b\": -nan, "
            "\"c\": N/A, \"d\": null, \"e\": Infinity}},";

    const std::string sloppy = replace_all(clean, "\"traceEvents\": [", events);

    ASSERT_NE(sloppy, clean);
    EXPECT_EQ(steps_of(sloppy), steps_of(clean));
}

TEST(Kineto, FindsIterationsThatNoStepMarks)
{
    std::string text = "{\"distributedInfo\": {\"world_size\": 2}, \"traceEvents\": [{}";

    for (int i = 0; i < 9; i++)
        text += R"(,{"cat": "kernel", "name": "ncclDevKernel", "dur": 1000, "ts": )" +
                std::to_string(1000 + i / 2 * 50000 + i % 2 * 10000) +
                R"(, "args": {"Collective name": "allreduce", "dtype": "Byte", "In msg nelems": )" +
                (i % 2 ? "2000000}}" : "1000000}}");
    EXPECT_EQ(steps_of(text + "]}"),
              "{compute: 500us} {allreduce: 1MB} {compute: 9ms} {allreduce: 2MB} {compute: 39ms}");
}

TEST(NcclLog, FoldsOneRanksCallsIntoTheGivenTime)
{
    const import_options options = {.topology = {8e9}, .iteration_ns = 36002000};

    EXPECT_EQ(steps_of(read_file(sample("nccl_log/two-hosts.log")), options),
              "{compute: 10ms} {allgather: 4MB} {compute: 10ms} {alltoall: 4KB} {compute: 10ms} "
              "{reducescatter: 8MB}");
}

TEST(NcclLog, ReadsTheSameThroughPrefixesColoursBarsAndACut)
{
    const std::string clean = read_file(sample("nccl_log/two-hosts.log"));

    for (const std::string &variant : {
             as_windows_saves(clean),
             std::string(300000, '.') + "\n" + clean,
             replace_all(clean, "\ngpu", "\n\033[36m(Worker pid=7)\033[0m 2025-01-01 10:00:00 gpu"),
             replace_all(clean, " NCCL INFO", " \033[1mNCCL\033[0m INFO"),
             replace_all(clean, "0x3\ngpu-a",
                         "0x3\n\r 40%|####  | 4/10 [00:01<00:02] loss -1gpu-a"),
             replace_all(clean, "0x3\ngpu-b", "0x3gpu-b"),
             clean.substr(0, clean.rfind("000 datatype")),
         })
        EXPECT_EQ(steps_of(variant), steps_of(clean)) << variant.substr(0, 400);
}

TEST(NcclLog, TellsApartTwoRanksOfOneProcess)
{
    const std::string call = "h:1:1 [0] NCCL INFO AllReduce: opCount 0 count 250 datatype 7 op 0 "
                             "root 0 comm 0x@ [nranks=2] stream 0x3\n";

    EXPECT_EQ(steps_of(replace_all(call, "@", "a") + replace_all(call, "@", "b")),
              "{compute: 1s} {allreduce: 1KB}");
}

TEST(Chakra, OverlapsWhatTheGraphLeavesIndependent)
{
    const LoadedScenario loaded(read_file(sample("chakra/groups.et")));

    EXPECT_EQ(loaded.steps(), "{compute: 3ms} {allgather: 2MB, group: group1, async: c1} "
                              "{compute: 1ms} {wait: c1} {compute: 2ms} {allreduce: 4MB} "
                              "{sendrecv: 500B, group: back2} {sendrecv: 500B, group: group3}");
    EXPECT_THAT(loaded.yaml(), HasSubstr("group1: {size: 2, stride: 2}"));
}

TEST(Chakra, NeedsNoMetadataRecord)
{
    const std::string whole = read_file(sample("chakra/groups.et"));

    EXPECT_EQ(steps_of(whole.substr(1 + whole[0])), steps_of(whole));
}

TEST(Aicb, PlaysForwardThenBackwardWithWeightGradientsBeside)
{
    const std::string text = read_file(sample("aicb/moe.txt"));

    EXPECT_EQ(steps_of(text),
              "{compute: 1ms} {allgather: 8MB, group: tensor} {compute: 4ms} "
              "{alltoall: 2MB, group: expert} {sendrecv: 3MB, group: pipeline} {compute: 5ms} "
              "{allreduce: 6MB, group: data, async: end} {compute: 5ms} "
              "{reducescatter: 4MB, group: expert_data, async: end} "
              "{sendrecv: 3MB, group: pipeline_back}");
    EXPECT_EQ(steps_of(as_windows_saves(text)), steps_of(text));
    EXPECT_THAT(LoadedScenario(text).yaml(), HasSubstr("expert_data: {size: 2, stride: 4}"));
}

TEST(Coflow, SplitsAReducersBytesOverTheMappersItsOwnPortIncluded)
{
    const LoadedScenario loaded(as_windows_saves(read_file(sample("coflow/three-ports.txt"))));

    EXPECT_EQ(loaded.shares(),
              (std::map<std::string, double>{{"from0>to1", 0.5}, {"from1>to1", 0.5}}));
    EXPECT_THAT(loaded.yaml(), HasSubstr("start: 500ms\n    iterations: 1"));
    EXPECT_EQ(LoadedScenario(loaded.yaml()).yaml(), loaded.yaml());
}

// 4 MB to one port and 8 MB to another leave one mapper in 96 ms. The smaller fetch has less left
// than the contender's 6 MB, but Varys weighs the whole coflow.
TEST(Coflow, VarysTakesACoflowsFetchesAsOne)
{
    const Scratch scratch;
    const std::string path = scratch.write("f", "4 2\n1 0 1 0 2 1:4 2:8\n2 0 1 0 1 3:6\n");
    const Json jobs =
        Json(run({kTactus, "sim", path, "--policy", "varys", "--json"}).out)["runs"][0]["jobs"];

    EXPECT_NEAR(jobs[0]["iteration_s"].number(), 0.048 + 0.096, 1e-6);
    EXPECT_NEAR(jobs[1]["iteration_s"].number(), 0.048, 1e-6);
}

TEST(Traces, ACutOffWrongOrOverDeepFileGetsPlaceAndCause)
{
    const auto cut = [](const char *name, size_t dropped) {
        const std::string text = read_file(sample(name));

        return text.substr(0, text.size() - dropped);
    };
    const std::pair<std::string, const char *> cases[] = {
        {cut("kineto/new.json", 20), "f:13: byte [0-9]+: the JSON is cut off"},
        {"{\"traceEvents\": [\n{\"ts\": }]}", "f:2: byte [0-9]+: not JSON"},
        {"{\"traceEvents\": " + std::string(100000, '['), "f:1: byte [0-9]+: nested over 64"},
        {"{\"nodes\": []}", "f:1: JSON without traceEvents"},
        {"{\"traceEvents\": []}", "f: holds no collectives"},
        {R"([{"name": "nccl:all_reduce", "ts": 1, "dur": 1}])", "record_shapes=True"},
        {"h:1:1 [0] NCCL INFO Bootstrap\n", "NCCL_DEBUG_SUBSYS=INIT,COLL"},
        {cut("chakra/groups.et", 3), "f: byte [0-9]+: a record runs past the end"},
        {cut("aicb/moe.txt", 20), "f:4: a row has 12 fields"},
        {replace_all(cut("aicb/moe.txt", 0), "\n2\n", "\n3\n"),
         "f:4: the file ends after 2 of its 3"},
        {cut("coflow/three-ports.txt", 7), "f:3: the line ends where a port should be"},
        {"3 1\n1 0 1 3 1 0:1.0\n", "f:2: found \"3\" where a port from 0 to 2"},
        {"\x1f\x8b\x08" + std::string(7, '\0'), "f: the gzip data is cut off"},
        {"Dear all,\n", "f:1: not a format that Tactus reads"},
    };

    for (const auto &[text, message] : cases)
        EXPECT_THAT(LoadedScenario(text).error, testing::ContainsRegex(message));
}
