// tactus-gpu-job by itself, as on a cluster, with real NCCL on the emulated GPU over loopback.
#include "tests/testbed/fixture.h"

#include <list>

extern "C" {
#include "common/base/collective.h"
#include "testbed/emulator/emulator.h"
}

using testing::HasSubstr;

class GpuWorkload : public testing::Test
{
protected:
    // `job` holds its keys, one to a line.
    void describe(const std::string &job)
    {
        scenario_ = scratch_.write("job.yaml", R"(
fabric:
  leaf_spine: {leaves: 1, hosts_per_leaf: 3, spines: 0, host_link: 1Gbps}
duration: 1h
jobs:
- name: a
  iterations: 3
)" + job);
    }

    std::vector<std::string> words(int rank) const
    {
        return {kGpuJob,  scenario_,           "--job",  "a",
                "--meet", scratch_.path("id"), "--rank", std::to_string(rank)};
    }

    static std::vector<std::string> variables(int host)
    {
        return {"LD_PRELOAD=" TACTUS_BUILD_DIR "/lib/" EMULATOR_LIBRARY ":" LAZY_NCCL,
                "NCCL_HOSTID=h" + std::to_string(host),
                "NCCL_SOCKET_IFNAME=lo",
                "NCCL_IB_DISABLE=1",
                "NCCL_RAS_ENABLE=0",
                "NCCL_DEBUG",
                std::string("ASAN_OPTIONS=") + kEmulatorAsanOptions};
    }

    Outcome run_alone_with_good_allgathers(int count)
    {
        std::vector<std::string> lazy = variables(0);

        lazy.push_back("GOOD_ALLGATHERS=" + std::to_string(count));
        describe("  hosts: [h0]\n  steps: [{allgather: 4KiB}, {compute: 1ms}]\n");
        return run(words(0), lazy);
    }

private:
    static constexpr const char *kGpuJob = TACTUS_BUILD_DIR "/bin/tactus-gpu-job";
    const Scratch scratch_;
    std::string scenario_;
};

TEST_F(GpuWorkload, RunsEveryKindOfCollectiveOnEveryKindOfGroup)
{
    std::string job = "  hosts: [h0, h1, h2]\n  groups: {pair: [2, 0], each: [[0], [1], [2]]}\n"
                      "  steps:\n"
                      "  - {allreduce: 8B, async: first}\n  - {compute: 10ms}\n  - {wait: first}\n";
    std::list<Process> others;

    for (int kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        for (const char *group : {"all", "pair", "each"})
            job += std::string("  - {") + collective_name(collective_kind(kind)) +
                   ": 4099B, group: " + group + "}\n";
    }
    describe(job);
    for (const int rank : {1, 2})
        others.emplace_back(words(rank), variables(rank));

    const Outcome first = run(words(0), variables(0));

    ASSERT_EQ(first.status, 0) << first.err;
    for (Process &other : others)
        EXPECT_EQ(other.wait().status, 0) << other.err();

    const Json result(first.out);

    EXPECT_EQ(result["iterations"].number(), 3);
    EXPECT_GT(result["iteration_s"].number(), 0.01);
    EXPECT_GT(result["comm_s"].number(), 0);
}

TEST_F(GpuWorkload, NoticesAWrongResultBeforeTheClockStarts)
{
    const Outcome outcome = run_alone_with_good_allgathers(0);

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("tactus: step 1 (allgather): element"));
}

TEST_F(GpuWorkload, NoticesAResultLeftOverFromAnEarlierIteration)
{
    const Outcome outcome = run_alone_with_good_allgathers(2);

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("iteration 2: step 1 (allgather): element"));
}

TEST_F(GpuWorkload, SaysThatItNeedsAGpu)
{
    describe("  hosts: [h0]\n  steps: [{allreduce: 4KiB}, {compute: 1ms}]\n");

    const Outcome outcome = run(words(0), {"CUDA_VISIBLE_DEVICES="});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("needs an NVIDIA GPU and its driver"));
}
