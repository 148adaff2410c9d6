#include "tests/cli/launch/site.h"

#include <optional>

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct Doctor : testing::Test, Site {
    Doctor()
    {
        add("libnccl-net-site.so", "libnccl-net-site.so");
    }

    std::string says(const std::vector<std::string> &more = {}) const
    {
        return run({kTactus, "doctor"}, more).out;
    }

    // As an administrator would set it up without `tactus run`.
    void put_plugin_on_path() const
    {
        std::filesystem::create_symlink(kPlugin, scratch.path("lib/libnccl-net-tactus.so"));
    }

    void add_rdma_port(const std::string &device, const std::string &state) const
    {
        scratch.write("sys/class/infiniband/" + device + "/ports/1/state", state + "\n");
        scratch.write("sys/class/infiniband/" + device + "/ports/1/rate", "400 Gb/sec (4X NDR)\n");
    }

    const std::string endpoint = "ipc://" + scratch.path("scheduler");
};

TEST_F(Doctor, PassesAHostThatIsReady)
{
    const Process scheduler({kTactus, "scheduler", "--listen", endpoint});
    const Process agent(
        {kTactus, "agent", "--scheduler", endpoint, "--socket", scratch.path("agent.sock")});
    Outcome outcome;

    ASSERT_TRUE(eventually([&] {
        outcome = run({kTactus, "doctor", "--json", "--scheduler", endpoint},
                      {"STUB_RELEASE=22809", "TACTUS_TRANSPORT=tcp"});
        return outcome.out.find("agents 1") != std::string::npos && outcome.status == 0;
    })) << outcome.out;
    const Json report(outcome.out);

    EXPECT_TRUE(report["healthy"].is_true());
    EXPECT_EQ(report["nccl_release"].string(), "2.28.9");
    EXPECT_EQ(report["net_version"].number(), 11);
    EXPECT_EQ(report["profiler_version"].number(), 5);
    EXPECT_THAT(report["findings"].find("topic", "NICs")["text"].string(),
                testing::StartsWith("lo"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("warning")));
    EXPECT_EQ(
        Json(::run({kTactus, "status", "--json", "--scheduler", endpoint}).out)["jobs"].size(), 0u)
        << "the doctor is not a job";
}

TEST_F(Doctor, FailsWithoutAnAgentAndAsksNoSchedulerThatWasNotNamed)
{
    const Outcome outcome = run({kTactus, "doctor"});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("failure  agent      none at " + scratch.path()),
                                   HasSubstr("start `tactus agent`"), HasSubstr("not asked")));
}

TEST_F(Doctor, TakesASchedulerAloneAsEnoughAndNamesItsMode)
{
    const Process scheduler({kTactus, "scheduler", "--listen", endpoint, "--mode", "shadow"});
    Outcome outcome;

    ASSERT_TRUE(eventually([&] {
        outcome = run({kTactus, "doctor"}, {"TACTUS_SCHEDULER=" + endpoint});
        return outcome.status == 0;
    })) << outcome.out;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("the job runs its own"), HasSubstr("in mode shadow")));
}

TEST_F(Doctor, DoesNotTakeItsOwnKeyForTheJobs)
{
    const std::string keys = scratch.path("keys");

    ASSERT_EQ(::run({kTactus, "keygen", keys}).status, 0);

    const Process scheduler({kTactus, "scheduler", "--listen", endpoint, "--keys", keys});
    const std::string named = "TACTUS_SCHEDULER=" + endpoint;

    ASSERT_TRUE(eventually([&] {
        return run({kTactus, "doctor"}, {named, "TACTUS_KEYS=" + keys}).status == 0;
    }));
    EXPECT_THAT(run({kTactus, "doctor", "--keys", keys}, {named, "TACTUS_KEYS="}).out,
                HasSubstr("failure  key        the job has none"));
}

TEST_F(Doctor, SaysWhenTheSchedulerIsSilent)
{
    EXPECT_THAT(says({"TACTUS_SCHEDULER=" + endpoint}), HasSubstr("failure  scheduler"));
}

TEST_F(Doctor, NamesTheVersionsThatEachReleaseTakes)
{
    const auto with = [&](const char *release) { return says({"TACTUS_TRANSPORT=tcp", release}); };

    EXPECT_THAT(with("STUB_RELEASE=22703"), HasSubstr("net v10 and profiler v4"));
    EXPECT_THAT(with("STUB_RELEASE=23007"), HasSubstr("net v12 and profiler v5"));
    EXPECT_THAT(with("STUB_RELEASE=22605"), HasSubstr("failure  NCCL       2.26.5 is too old"));
    EXPECT_THAT(with("STUB_RELEASE=2708"), HasSubstr("2.7.8 is too old"));
    EXPECT_THAT(with("STUB_RELEASE=0"), HasSubstr("failure  NCCL       none in"));
}

TEST_F(Doctor, NamesTheNicsThatNcclWouldUse)
{
    EXPECT_THAT(says(), HasSubstr("NCCL's own Socket"));
    add_rdma_port("mlx5_0", "4: ACTIVE");
    add_rdma_port("mlx5_1", "1: DOWN");
    add_rdma_port("mlx5_2", "4: ACTIVE");

    EXPECT_THAT(says(), AllOf(HasSubstr("NCCL's own IB"),
                              HasSubstr("mlx5_0:1 (400Gbps), mlx5_2:1 (400Gbps)\n")));
    EXPECT_THAT(says({"NCCL_IB_HCA=^mlx5_0"}), HasSubstr("NICs       mlx5_2:1 (400Gbps)\n"));
    EXPECT_THAT(says({"NCCL_IB_DISABLE=1"}), HasSubstr("NCCL's own Socket"));
    EXPECT_THAT(says({"TACTUS_TRANSPORT=tcp"}), HasSubstr("tcp leaves these unused: mlx5_0"));
}

TEST_F(Doctor, StartsAWrappedPluginToLearnItsNics)
{
    EXPECT_THAT(says({"NCCL_NET_PLUGIN=site"}),
                AllOf(HasSubstr("libnccl-net-site.so), wrapped"), HasSubstr("site0 (25Gbps)")));
    EXPECT_THAT(says({"TACTUS_TRANSPORT=absent"}),
                AllOf(HasSubstr("failure  transport"), HasSubstr("libnccl-net-absent.so")));
    EXPECT_THAT(says({"TACTUS_TRANSPORT=tcp", "NCCL_NET=Socket"}), HasSubstr("pass over tcp"));
    EXPECT_THAT(says({"NCCL_NET=IB"}), HasSubstr("NCCL_NET=IB names no transport"));
}

TEST_F(Doctor, SaysWhyAPluginIsLeftInPlaceAndWhenItWouldBeLost)
{
    add("libnccl-net.so", "stubs/libstub_old.so");
    put_plugin_on_path();

    EXPECT_THAT(says(), HasSubstr("left to NCCL, because it is older than net v10"));
    EXPECT_THAT(says({"NCCL_NET_PLUGIN=tactus"}), HasSubstr("failure  transport  libnccl-net.so"));
}

TEST_F(Doctor, JudgesVariablesSetByHandAsTheyStand)
{
    const std::string named = "NCCL_NET_PLUGIN=tactus";

    EXPECT_THAT(says({named}), HasSubstr("failure  plugin     NCCL_NET_PLUGIN=tactus"));
    put_plugin_on_path();
    EXPECT_THAT(says({named}), HasSubstr("ok       plugin"));
    EXPECT_THAT(says({named, "STUB_RELEASE=22707"}), HasSubstr("set NCCL_PROFILER_PLUGIN="));
    EXPECT_THAT(says({"NCCL_NET_PLUGIN=" + kPlugin, "STUB_RELEASE=22703"}),
                HasSubstr("by its path"));
    EXPECT_THAT(says({named, "TACTUS_TRANSPORT=tcp", "STUB_RELEASE=22809"}),
                HasSubstr("NCCL_NET_PLUGIN_REF_COUNT=1"));
    EXPECT_THAT(says({"NCCL_PROFILER_PLUGIN=libnccl-net-tactus.so", "TACTUS_TRANSPORT=tcp"}),
                HasSubstr("TACTUS_TRANSPORT=tcp is ignored"));
    EXPECT_THAT(says({"NCCL_PROFILER_PLUGIN=libnccl-net-tactus.so", "NCCL_NET_PLUGIN=site"}),
                HasSubstr("site is left to NCCL"));
    EXPECT_THAT(says({"NCCL_NET_PLUGIN=tactus,site"}), HasSubstr("site is left to NCCL"));
}

TEST_F(Doctor, SeesAForeignProfilerDisplaceOursUnlessItIsChained)
{
    const std::string foreign = add("libnccl-profiler-inspector.so", "stubs/libstub_profiler.so");
    put_plugin_on_path();

    EXPECT_THAT(says({"NCCL_NET_PLUGIN=tactus", "NCCL_PROFILER_PLUGIN=inspector"}),
                HasSubstr("failure  profiler   " + foreign + " displaces Tactus"));
    EXPECT_THAT(says({"NCCL_NET_PLUGIN=tactus", "NCCL_PROFILER_PLUGIN=none"}),
                HasSubstr("failure  profiler"));
    EXPECT_THAT(run({kTactus, "run", kTactus, "doctor"}, {"NCCL_PROFILER_PLUGIN=inspector"}).out,
                HasSubstr(foreign + " runs behind Tactus"));
}

TEST_F(Doctor, FailsWhereThePluginIsPreloadedUnlessRunHasTakenItOut)
{
    const std::vector<std::string> preload = {"LD_PRELOAD=" + kPlugin, kPreloadBeforeSanitizer};

    EXPECT_THAT(says(preload), HasSubstr("failure  plugin     LD_PRELOAD does not load"));
    EXPECT_THAT(run({kTactus, "run", kTactus, "doctor"}, preload).out,
                HasSubstr("ok       plugin"));
}

TEST_F(Doctor, WarnsOfSettingsThatDefeatUsOrTheJob)
{
    EXPECT_THAT(says({"NCCL_COLLNET_ENABLE=1"}), HasSubstr("never held"));
    EXPECT_THAT(says(), HasSubstr("NCCL_ALLGATHERV_ENABLE=0"));
    EXPECT_THAT(says({"NCCL_ALLGATHERV_ENABLE=0"}), Not(HasSubstr("settings")));

    scratch.write(".nccl.conf", "NCCL_IB_TC=106\n");
    EXPECT_THAT(says(), HasSubstr("NCCL_IB_TC=106 overrides the traffic class"));
}

TEST_F(Doctor, NamesTheSettingsThatMakeChunksTooLargeToPace)
{
    add_rdma_port("mlx5_0", "4: ACTIVE");
    EXPECT_THAT(says(),
                testing::ContainsRegex("warning +buffers[^\n]*\n[^\n]*NCCL_GRAPH_REGISTER=0"));
    EXPECT_THAT(says({"NCCL_GRAPH_REGISTER=0", "NCCL_BUFFSIZE=16777216"}),
                Not(HasSubstr("buffers")));
    EXPECT_THAT(says({"NCCL_BUFFSIZE=33554432"}), HasSubstr("too large to pace"));
}

TEST_F(Doctor, SaysThatTheTransportsOfALaterReleaseAreNotPaced)
{
    EXPECT_THAT(says({"STUB_RELEASE=23207"}), Not(HasSubstr("not paced")));
    EXPECT_THAT(says({"STUB_RELEASE=23301"}), HasSubstr("not paced: NCCL 2.33.1 is newer"));
    EXPECT_THAT(says({"STUB_RELEASE=23301", "TACTUS_TRANSPORT=tcp"}), Not(HasSubstr("not paced")));
}

TEST_F(Doctor, SaysWhetherTheTransportCanBeSteered)
{
    EXPECT_THAT(says(), HasSubstr("keeps the ECMP paths that it is hashed to"));
    EXPECT_THAT(says({"TACTUS_TRANSPORT=tcp"}), HasSubstr("the tcp transport can be steered"));
}
