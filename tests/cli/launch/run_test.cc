#include "tests/cli/launch/site.h"

#include <map>
#include <sstream>

using testing::AllOf;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

using Variables = std::map<std::string, std::string>;

Variables variables_in(const Outcome &outcome)
{
    Variables variables;
    std::istringstream lines(outcome.out);

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    for (std::string line; getline(lines, line);)
        variables[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
    return variables;
}

struct RunCommand : testing::Test, Site {
    Variables job_sees(const std::vector<std::string> &more = {}) const
    {
        const Variables once = variables_in(run({kTactus, "run", "--", "env"}, more));

        EXPECT_EQ(variables_in(run({kTactus, "run", kTactus, "run", "env"}, more)), once)
            << "running it twice must change nothing";
        return once;
    }

    // The path in the warning that an old NCCL earns.
    std::string nccl_found_for(std::vector<std::string> command) const
    {
        command.insert(command.begin(), {kTactus, "run"});
        const std::string warning = run(command, {"STUB_RELEASE=22605"}).err;
        const size_t start = warning.find('/');
        return warning.substr(start, warning.find(" is NCCL") - start);
    }
};

TEST_F(RunCommand, LoadsOnlyTheProfilerHalfWhereTheSiteHasNoPlugin)
{
    Variables expected = variables_in(run({"env"}));
    expected["LD_LIBRARY_PATH"].insert(
        0, std::filesystem::canonical(kPlugin).parent_path().string() + ":");
    expected["NCCL_PROFILER_PLUGIN"] = "libnccl-net-tactus.so";

    EXPECT_EQ(job_sees(), expected);
}

TEST_F(RunCommand, TakesOnlyThePluginOutOfLdPreload)
{
    variables.push_back(kPreloadBeforeSanitizer);
    EXPECT_THAT(job_sees({"LD_PRELOAD=" + kPlugin}), Not(Contains(Key("LD_PRELOAD"))));
    EXPECT_EQ(job_sees({"LD_PRELOAD=libm.so.6 " + kPlugin + ":libdl.so.2"})["LD_PRELOAD"],
              "libm.so.6:libdl.so.2");
    EXPECT_THAT(run({kTactus, "run", "true"}, {"LD_PRELOAD=" + kPlugin}).err,
                HasSubstr("out of LD_PRELOAD"));
}

TEST_F(RunCommand, BecomesTheJobAndNamesIt)
{
    const Outcome outcome =
        run({kTactus, "run", "--job", "big one", "sh", "-c", "echo $TACTUS_JOB; exit 7"});

    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "big one\n");
    EXPECT_EQ(outcome.err, "");
}

TEST_F(RunCommand, SaysInOneLineWhatIsWrongWithACall)
{
    const Outcome missing = run({kTactus, "run", "--", "no-such-program"});

    EXPECT_EQ(missing.status, 1);
    EXPECT_EQ(missing.err, "tactus: cannot run \"no-such-program\": No such file or directory\n");
    EXPECT_EQ(run({kTactus, "run"}).status, 2);
    EXPECT_EQ(run({kTactus, "run", "--job", "a\nb", "true"}).status, 2);
    EXPECT_THAT(run({kTactus, "run", "--nccl", kPlugin, "true"}).err, HasSubstr("is not NCCL"));
}

TEST_F(RunCommand, LoadsAndPinsTheNetHalfForOurOwnTransport)
{
    Variables variables = job_sees({"TACTUS_TRANSPORT=tcp"});

    EXPECT_EQ(variables["NCCL_NET_PLUGIN"], "tactus");
    EXPECT_EQ(variables["NCCL_NET_PLUGIN_REF_COUNT"], "1");
    EXPECT_THAT(run({kTactus, "run", "true"}, {"TACTUS_TRANSPORT=tcp", "NCCL_NET=IB"}).err,
                HasSubstr("NCCL_NET=IB keeps NCCL from using"));
    EXPECT_EQ(run({kTactus, "run", "true"}, {"TACTUS_TRANSPORT=tcp", "NCCL_NET=Tactus-TCP"}).err,
              "");
}

TEST_F(RunCommand, WrapsTheSitesPluginAndKeepsItsOtherRoles)
{
    const std::string path = add("libnccl-net-ofi.so", "stubs/libstub_full.so");
    Variables variables = job_sees({"NCCL_NET_PLUGIN=ofi", "NCCL_NET_PLUGIN_REF_COUNT=3"});

    EXPECT_EQ(variables["NCCL_NET_PLUGIN"], "tactus,ofi");
    EXPECT_EQ(variables["TACTUS_TRANSPORT"], "ofi");
    EXPECT_EQ(variables["NCCL_TUNER_PLUGIN"], "libnccl-net-ofi.so");
    EXPECT_EQ(variables["NCCL_GIN_PLUGIN"], "libnccl-net-ofi.so");
    EXPECT_EQ(variables["TACTUS_PROFILER"], path);
    EXPECT_EQ(variables["NCCL_NET_PLUGIN_REF_COUNT"], "3");
    EXPECT_THAT(variables, Not(Contains(Key("NCCL_RMA_PLUGIN"))));
}

TEST_F(RunCommand, WrapsThePluginThatNcclLoadsUnasked)
{
    add("libnccl-net.so", "stubs/libstub_plain.so");

    EXPECT_EQ(job_sees()["TACTUS_TRANSPORT"], "libnccl-net.so");
    EXPECT_EQ(job_sees({"NCCL_NET_PLUGIN=none"})["NCCL_NET_PLUGIN"], "none");
}

TEST_F(RunCommand, LeavesATunerThatTheSiteChose)
{
    add("libnccl-net.so", "stubs/libstub_full.so");
    EXPECT_EQ(job_sees({"NCCL_TUNER_PLUGIN=none"})["NCCL_TUNER_PLUGIN"], "none");

    add("libnccl-tuner.so", "stubs/libstub_full.so");
    EXPECT_THAT(job_sees(), Not(Contains(Key("NCCL_TUNER_PLUGIN"))));
}

TEST_F(RunCommand, LeavesInPlaceAPluginThatWrappingWouldHarm)
{
    const std::string path = add("libnccl-net-full.so", "stubs/libstub_full.so");
    add("libnccl-net-old.so", "stubs/libstub_old.so");
    add("libnccl-net-sharp.so", "stubs/libstub_old_collnet.so");

    for (const auto &[plugin, setting] : std::vector<std::pair<std::string, std::string>>{
             {"old", "WHY=net v9"},
             {"old,full", "WHY=a list"},
             {"sharp", "WHY=CollNet v9"},
             {"full", "STUB_RELEASE=22809"},
             {"full", "TACTUS_TRANSPORT=nccl"},
             {path, "STUB_RELEASE=22703"},
         }) {
        Variables variables = job_sees({"NCCL_NET_PLUGIN=" + plugin, setting});

        EXPECT_EQ(variables["NCCL_NET_PLUGIN"], plugin) << setting;
        EXPECT_EQ(variables["NCCL_PROFILER_PLUGIN"], "libnccl-net-tactus.so") << setting;
    }
}

TEST_F(RunCommand, NamesATunerWithoutAPathForTheReleaseThatIgnoresPaths)
{
    const std::string path = add("libvendor.so", "stubs/libstub_full.so", "vendor");
    Variables variables = job_sees({"TACTUS_TRANSPORT=" + path, "STUB_RELEASE=22703"});

    EXPECT_EQ(variables["NCCL_TUNER_PLUGIN"], "libvendor.so");
    EXPECT_THAT(variables["LD_LIBRARY_PATH"], EndsWith(":" + scratch.path("vendor")));
}

TEST_F(RunCommand, ChainsTheSitesProfiler)
{
    EXPECT_EQ(job_sees({"NCCL_PROFILER_PLUGIN=inspector"})["TACTUS_PROFILER"], "inspector");

    add("libnccl-profiler.so", "stubs/libstub_profiler.so");
    EXPECT_EQ(job_sees()["TACTUS_PROFILER"], "libnccl-profiler.so");
    EXPECT_THAT(job_sees({"NCCL_PROFILER_PLUGIN=none"}), Not(Contains(Key("TACTUS_PROFILER"))));
}

TEST_F(RunCommand, ReadsNcclsConfigurationFiles)
{
    add("libnccl-net-ofi.so", "stubs/libstub_plain.so");
    scratch.write(".nccl.conf",
                  "#NCCL_NET_PLUGIN=no\r\n\r\nNCCL_NET_PLUGIN=ofi\r\nNCCL_NET_PLUGIN=b");

    EXPECT_EQ(job_sees()["NCCL_NET_PLUGIN"], "tactus,ofi");
    EXPECT_THAT(job_sees({"NCCL_CONF_FILE=" + scratch.write("other", "")}),
                Not(Contains(Key("NCCL_NET_PLUGIN"))));
}

TEST_F(RunCommand, SurvivesATruncatedPlugin)
{
    std::filesystem::resize_file(add("libnccl-net-ofi.so", "stubs/libstub_plain.so"), 1024);
    const Outcome outcome = run({kTactus, "run", "true"}, {"NCCL_NET_PLUGIN=ofi"});

    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("\"ofi\" does not load here"));
}

TEST_F(RunCommand, WarnsAndChangesNothingOnAnOldNccl)
{
    const std::vector<std::string> old = {"STUB_RELEASE=22605", "NCCL_NET_PLUGIN=ofi"};
    const Outcome outcome = run({kTactus, "run", "--job", "a", "env"}, old);

    EXPECT_EQ(outcome.out, run({"env"}, old).out);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("NCCL 2.26.5"), HasSubstr("runs unchanged")));
}

TEST_F(RunCommand, RunsTheJobUnchangedWhereThePluginIsMissing)
{
    std::filesystem::copy_file(kTactus, scratch.path("bin/tactus"));
    const Outcome outcome = run({scratch.path("bin/tactus"), "run", "env"});

    EXPECT_EQ(outcome.out, run({"env"}).out);
    EXPECT_THAT(outcome.err, HasSubstr("there is no libnccl-net-tactus.so"));
}

TEST_F(RunCommand, FindsTheNcclThatTheJobWouldLoad)
{
    EXPECT_EQ(nccl_found_for({"true"}), scratch.path("lib/libnccl.so.2"));

    const std::string wheel = add("libnccl.so.2", "stubs/libnccl.so.2", "venv/nvidia/nccl/lib");
    scratch.write("venv/python3.11", "#!/bin/sh\nprintf \"sys.path = [\\n    '/none',\\n    '" +
                                         scratch.path("venv") + "',\\n]\\n\"\n");
    scratch.write("bin/torchrun", "#!" + make_executable("venv/python3.11") + "\n");
    make_executable("bin/torchrun");
    EXPECT_EQ(nccl_found_for({"nice", "-n", "1", "torchrun", "train.py"}), wheel);

    variables.push_back("LD_LIBRARY_PATH=");
    EXPECT_EQ(nccl_found_for({"nice", TACTUS_BUILD_DIR "/tests/bin/stub_linked"}),
              TACTUS_BUILD_DIR "/tests/lib/stubs/libnccl.so.2");

    const std::string preloaded = add("libother.so", "stubs/libnccl.so.2", "other");
    variables.insert(variables.end(), {"LD_PRELOAD=" + preloaded, kPreloadBeforeSanitizer});
    EXPECT_EQ(nccl_found_for({"--", "no-such-program", "torchrun"}), preloaded);
}

TEST_F(RunCommand, GivesNcclTheStandInForLibibverbsOnlyWhenAskedToSteer)
{
    const std::vector<std::string> steer = {kTactus, "run", "--steer", "--", "env"};
    Variables recent = variables_in(run(steer));
    Variables older = variables_in(run(steer, {"STUB_RELEASE=22809"}));

    EXPECT_THAT(job_sees(), Not(Contains(Key("NCCL_IBVERBS_LIB"))));
    EXPECT_TRUE(std::filesystem::exists(recent["NCCL_IBVERBS_LIB"]));
    EXPECT_THAT(recent["LD_LIBRARY_PATH"], Not(HasSubstr("/steer")));
    EXPECT_THAT(older["LD_LIBRARY_PATH"], HasSubstr("/steer:"));
}

TEST_F(RunCommand, KeepsTheSitesOwnLibibverbs)
{
    const Outcome outcome =
        run({kTactus, "run", "--steer", "--", "env"}, {"NCCL_IBVERBS_LIB=/opt/verbs.so"});

    EXPECT_EQ(variables_in(outcome)["NCCL_IBVERBS_LIB"], "/opt/verbs.so");
    EXPECT_THAT(outcome.err, HasSubstr("is not steered"));
}
