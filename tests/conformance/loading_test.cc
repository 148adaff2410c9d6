// What NCCL's own loader makes of the plugin, and of the environment that `tactus run` prepares.
#include "tests/conformance/harness/cluster.h"

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Loading = WholeNccl;
using LoadingOnEachPath = OnEachPath;
INSTANTIATE_TEST_SUITE_P(, LoadingOnEachPath, testing::Values(kDefault, kTcp, kWrapped));

// These run no collective, so scripts/test-nccl also runs them on releases without debug
// information.
using Starting = OnEachPath;
INSTANTIATE_TEST_SUITE_P(, Starting, testing::Values(kDefault, kTcp, kWrapped));

const Words kStartingOnly = {"TACTUS_EMULATOR_KERNELS=0", "NCCL_DEBUG=INFO",
                             "NCCL_DEBUG_SUBSYS=INIT,NET"};

TEST_P(Starting, NcclChoosesTheVersionsThatDoctorNames)
{
    Cluster cluster({.hosts = 2});
    const Path &path = GetParam();
    const Words variables = path.variables + kStartingOnly;
    const Json doctor(run(cluster.environment(0, variables) +
                          Words{kTactus, "doctor", "--json", "--nccl", nccl_library()})
                          .out);
    const auto version = [&](const char *key) {
        return "v" + std::to_string(int(doctor[key].number()));
    };
    const Job job = cluster.run({.variables = variables});

    EXPECT_THAT(job.log(), HasSubstr("Using network " + path.transport));
    EXPECT_THAT(job.log(), ContainsRegex("PROFILER/Plugin: [Ll]oaded [Tt]actus"));
    EXPECT_THAT(job.warnings(), testing::IsEmpty());
    // 2.27 does not log the version, but v4 is the only one of ours that it knows.
    if (doctor["nccl_release"].string().starts_with("2.27."))
        EXPECT_EQ(version("profiler_version"), "v4");
    else
        EXPECT_THAT(job.log(), HasSubstr("actus (" + version("profiler_version") + ")"));
    if (path.label == kDefault.label)
        EXPECT_TRUE(doctor["net_version"].is_null());
    else
        EXPECT_THAT(job.log(), HasSubstr("Loaded net plugin " + path.transport + " (" +
                                         version("net_version") + ")"));
}

// For releases before 2.27 only; scripts/test-nccl runs it.
TEST_F(Loading, DISABLED_AnOldReleaseGetsAWarningAndRunsUnchanged)
{
    Cluster cluster({.hosts = 2});
    const Job job = cluster.run({.variables = kTcp.variables + kWrapped.variables + kStartingOnly});

    EXPECT_THAT(job.log(), HasSubstr("Tactus needs 2.27 or later; the job runs unchanged"));
    EXPECT_THAT(job.log(), HasSubstr("Using network Site"));
    EXPECT_THAT(job.log(), Not(HasSubstr("libnccl-net-tactus")));
}

// NCCL unloads its plugins with the last communicator, and loads them again for the next.
TEST_P(LoadingOnEachPath, ReloadsLeakNothingAndEachCommunicatorIsCounted)
{
    constexpr int kReloads = 8;
    Cluster cluster({.hosts = 2});
    std::string steps;

    for (int i = 0; i < kReloads; i++)
        steps += " allreduce:600000 renew";
    const Job job = cluster.run({.steps = steps, .variables = GetParam().variables});

    // A thread that has been told to end may still be listed.
    for (const char *kind : {"threads", "descriptors"})
        EXPECT_LT(job.step(-2)[kind].number() - job.step(1)[kind].number(), kReloads / 2) << kind;
    cluster.expect_counted(job);
}

TEST_P(LoadingOnEachPath, AJobRunsWithNeitherAgentNorScheduler)
{
    Cluster cluster({.hosts = 2, .has_scheduler = false});

    const Job job =
        cluster.run({.steps = "allreduce:2400000:2", .variables = GetParam().variables});

    EXPECT_THAT(job.warnings(), testing::SizeIs(2)) << "one from each rank";
}

TEST_F(Loading, AWrappedPluginKeepsItsNameTunerCollNetAndTrafficClass)
{
    Cluster cluster({.hosts = 2});
    const Job job = cluster.run({.steps = "renew:106 allreduce:2400000",
                                 .variables = kWrapped.variables + Words{"NCCL_NET=site"}});

    EXPECT_THAT(job.log(), HasSubstr("site tuner: asked"));
    EXPECT_THAT(job.log(), HasSubstr("site CollNet: started"));
    EXPECT_THAT(job.log(), HasSubstr("site net: traffic class 106"));
    cluster.expect_counted(job);
}

TEST_F(Loading, APluginLeftInPlaceIsCounted)
{
    Cluster cluster({.hosts = 2});

    cluster.expect_counted(cluster.run(
        {.steps = "allreduce:2400000",
         .variables = kWrapped.variables + Words{"TACTUS_TRANSPORT=nccl", "NCCL_NET=Site"}}));
}

// The site's plugin writes to its own table by name, and a preloaded copy of ours has that name
// too.
TEST_F(Loading, PreloadingThePluginHarmsNoJobWithOrWithoutRun)
{
    Cluster cluster({.hosts = 2});
    const Words variables =
        kWrapped.variables + Words{"LD_PRELOAD=" + kEmulator + ":" + kPlugin, "NCCL_NET=Site"};
    const Job bare = cluster.run(
        {.name = "bare", .steps = "allreduce:2400000", .variables = variables, .is_bare = true});
    const Job job = cluster.run({.steps = "allreduce:2400000", .variables = variables});

    EXPECT_THAT(bare.warnings(), testing::IsEmpty());
    EXPECT_THAT(job.log(), HasSubstr("out of LD_PRELOAD"));
    cluster.expect_counted(job);
    EXPECT_EQ(cluster.status()["jobs"].size(), 1U) << "only the second was coordinated";
}

TEST_F(Loading, TheSitesProfilerRunsBehindOurs)
{
    Cluster cluster({.hosts = 2});
    const Job job =
        cluster.run({.steps = "allreduce:2400000:4", .variables = {"NCCL_PROFILER_PLUGIN=site"}});

    EXPECT_THAT(job.log(), HasSubstr("site profiler: 4 collectives, 4 stops, 0 unwanted"));
    cluster.expect_counted(job);
}

TEST_F(Loading, NcclKeepsItsOwnTransportWhereOurNetHalfHasNothingToWrap)
{
    Cluster cluster({.hosts = 2});

    cluster.expect_counted(
        cluster.run({.steps = "allreduce:2400000",
                     .variables = {"NCCL_NET_PLUGIN=tactus", "NCCL_NET=Socket"}}));
}

TEST_F(Loading, ARankWithoutThePluginUnderstandsOneWithIt)
{
    Cluster cluster({.hosts = 2});

    for (const Path &path : {kDefault, kWrapped}) {
        const Job job =
            cluster.run({.name = path.label,
                         .steps = "allreduce:2400000",
                         .variables = path.variables,
                         .adjust = [](int rank, Launch &own) { own.is_bare = rank == 1; }});
        const Counts half = {1, 2400000, job.step(-1)["sent_bytes"].number()};

        EXPECT_EQ(cluster.counts(path.label, half), half);
    }
}

TEST_F(Loading, ASchedulerAloneIsEnough)
{
    Cluster cluster({.hosts = 2, .has_agents = false});
    Job job =
        cluster.start({.steps = "allreduce:2400000:3 pause", .adjust = [&](int rank, Launch &own) {
                           own.variables = {"TACTUS_SCHEDULER=" + cluster.endpoint(),
                                            "TACTUS_HOST=h" + std::to_string(rank)};
                       }});

    ASSERT_TRUE(eventually([&] {
        const Json seen = cluster.status_of("a");
        return seen["hosts"].number() == 2 && seen["collectives"].number() >= 3;
    })) << job.log();
    job.resume();
    EXPECT_TRUE(job.finish());
}
