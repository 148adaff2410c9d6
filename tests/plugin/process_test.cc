// The library as a file, and the plugin in processes of their own, with a real scheduler.
#include "tests/plugin/rig/nccl.h"

#include <filesystem>
#include <set>
#include <sstream>

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_IF_SANITIZED() GTEST_SKIP() << "a sanitizer adds its runtime to the library"
#else
#define SKIP_IF_SANITIZED()
#endif

// The rest of each line that holds `marker`, without spaces.
static std::set<std::string> after_each(const std::string &marker, const std::string &text)
{
    std::set<std::string> found;
    std::istringstream lines(text);

    for (std::string line; std::getline(lines, line);) {
        const size_t at = line.find(marker);

        if (at == std::string::npos)
            continue;
        line.erase(0, at + marker.size());
        std::erase(line, ' ');
        found.insert(line);
    }
    return found;
}

TEST(PluginFile, ExportsOnlyNamesThatNcclLooksUp)
{
    EXPECT_THAT(
        after_each("", run({"nm", "--dynamic", "--defined-only", "--just-symbols", kPlugin}).out),
        testing::ElementsAre("ncclCollNetPlugin_v10", "ncclCollNetPlugin_v11",
                             "ncclCollNetPlugin_v12", "ncclNetPlugin_v10", "ncclNetPlugin_v11",
                             "ncclNetPlugin_v12", "ncclProfiler_v4", "ncclProfiler_v5"));
}

TEST(PluginFile, NeedsOnlyTheCRuntimeOfGlibc228)
{
    SKIP_IF_SANITIZED();

    const std::string headers = run({"objdump", "--private-headers", kPlugin}).out;
    const std::set<std::string> minors = after_each("GLIBC_2.", headers);

    EXPECT_THAT(
        after_each("NEEDED", headers),
        testing::AllOf(testing::Contains("libc.so.6"),
                       testing::Each(ContainsRegex("^(lib(c|m|dl|pthread)\\.so|ld-linux)"))));
    ASSERT_FALSE(minors.empty());
    for (const std::string &minor : minors)
        EXPECT_LE(std::stoi(minor), 28) << "see common/old_glibc.h";
}

TEST(PluginFile, StaysLoadedAndNeedsNoStaticThreadLocalStorage)
{
    const std::string dynamic = run({"readelf", "--dynamic", kPlugin}).out;

    EXPECT_THAT(dynamic, HasSubstr("NODELETE"));
    EXPECT_THAT(dynamic, Not(HasSubstr("STATIC_TLS")));
}

class Job : public PluginTest
{
protected:
    Job()
    {
        // The name is part of an abstract socket's, which tests that run at once would share.
        variables.set("TACTUS_JOB=" + name);
        variables.set("TACTUS_HOST=h0");
        variables.set("NCCL_SOCKET_IFNAME=lo");
    }

    std::vector<std::string> command(std::vector<std::string> steps, int rank = 0, int size = 1)
    {
        steps.insert(steps.begin(), {TACTUS_BUILD_DIR "/tests/bin/plugin_job", plugin_path,
                                     std::to_string(rank), std::to_string(size)});
        return steps;
    }

    Outcome succeed(const std::vector<std::string> &steps,
                    const std::vector<std::string> &settings = {})
    {
        const Outcome outcome = run(command(steps), settings);

        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return outcome;
    }

    const std::string name = scratch.path();
    std::string plugin_path = kPlugin;
};

TEST_F(Job, FinalizesFromAnExitHandlerThatRunsLate)
{
    succeed({"finalize-at-exit", "start", "half-allreduce"});
    EXPECT_EQ(agent->slot().state, PAGE_SLOT_CLOSED);
}

TEST_F(Job, ExitsWithoutFinalizing)
{
    succeed({"start", "half-allreduce"});
    EXPECT_EQ(agent->slot().state, PAGE_SLOT_OPEN);
    EXPECT_TRUE(agent->has_hung_up());
}

TEST_F(Job, EndsItsHoldsWhenItExits)
{
    wrap();

    Process job(command({"send-at-exit", "start-without-profiler", "send-until-held"}));

    ASSERT_TRUE(eventually([&] { return agent->has_page(); })) << job.err();
    ASSERT_TRUE(eventually([&] {
        agent->limit(kMbps);
        return agent->has_hung_up();
    }));
    EXPECT_EQ(job.wait().out, "sent\n");
}

TEST_F(Job, IgnoresAZeroMqThatTheJobHasMadeGlobal)
{
    succeed({"load-other-zmq-globally", "start", "allreduce"});
    EXPECT_EQ(agent->slot().counters.sent_bytes, kMiB);
}

TEST_F(Job, WrapsThePluginThatNcclWouldHaveLoaded)
{
    std::filesystem::copy_file(mock_path("vendor_all"), scratch.path("libnccl-net.so"));
    EXPECT_THAT(succeed({"start"}, {"TACTUS_TRANSPORT", "LD_LIBRARY_PATH=" + scratch.path(),
                                    "NCCL_NET_PLUGIN=tactus"})
                    .err,
                HasSubstr("wrapping the net plugin Mock Vendor"));
}

TEST_F(Job, WarnsWhenThePluginThatNcclWouldHaveLoadedIsUnusable)
{
    scratch.write("libnccl-net.so", "not a library");
    EXPECT_THAT(succeed({"start"}, {"TACTUS_TRANSPORT", "LD_LIBRARY_PATH=" + scratch.path()}).err,
                HasSubstr("WARN Tactus: cannot wrap libnccl-net.so"));
}

TEST_F(Job, DoesNothingInAProgramThatItIsPreloadedInto)
{
    SKIP_IF_SANITIZED();

    const Outcome outcome =
        run({"cat", "/proc/self/maps"},
            {"LD_PRELOAD=" + kPlugin, "TACTUS_TRANSPORT=" + mock_path("vendor_all")});

    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(outcome.out, HasSubstr("libnccl-net-tactus.so"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("mock_vendor")));
    EXPECT_FALSE(agent->has_page());
}

TEST_F(Job, WrapsAVendorThatWritesToItsOwnTablesThoughWeArePreloaded)
{
    SKIP_IF_SANITIZED();
    EXPECT_THAT(succeed({"start", "finalize"}, {"LD_PRELOAD=" + kPlugin, "NCCL_NET_PLUGIN=tactus",
                                                "TACTUS_TRANSPORT=" + mock_path("vendor_all")})
                    .err,
                HasSubstr("wrapping the net plugin Mock Vendor"));
}

TEST_F(Job, LeavesAVendorThatNcclLoadsItsOwnTablesThoughWeArePreloaded)
{
    SKIP_IF_SANITIZED();
    plugin_path = mock_path("vendor_all");
    for (const char *setting :
         {"NCCL_NET_PLUGIN", "NCCL_NET_PLUGIN=mock", "NCCL_NET_PLUGIN=mock,tactus"})
        EXPECT_THAT(
            succeed({"init-net"}, {"LD_PRELOAD=" + kPlugin, "TACTUS_TRANSPORT=tcp", setting}).err,
            HasSubstr("the table is filled in"));
}

class JobWithoutAgent : public Job
{
protected:
    JobWithoutAgent()
    {
        agent.reset();
        leave_in_place();
        variables.set("TACTUS_SCHEDULER=" + endpoint);
        // ZeroMQ is not instrumented, so its queues look unsynchronised. And a forked child cannot
        // wait for its parent's threads.
        variables.set("TSAN_OPTIONS=report_thread_leaks=0 atexit_sleep_ms=0 suppressions=" +
                      scratch.write("races", "called_from_lib:libzmq.so\n"));
    }

    void start_scheduler()
    {
        scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint});
        ASSERT_TRUE(eventually([&] { return std::filesystem::exists(scratch.path("scheduler")); }));
    }

    Json status()
    {
        return Json(run({kTactus, "status", "--scheduler", endpoint, "--json"}).out);
    }

    Json job_status()
    {
        return status()["jobs"].find("name", name);
    }

    static bool comes_to_say(const Process &process, const std::string &text)
    {
        return eventually([&] { return process.err().find(text) != std::string::npos; });
    }

    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    std::optional<Process> scheduler;
};

TEST_F(JobWithoutAgent, ReportsThroughAnAgentOfItsOwnBesideAnotherZeroMq)
{
    start_scheduler();

    Process job(command({"load-other-zmq", "start", "wait", "allreduce", "allreduce"}));

    ASSERT_TRUE(comes_to_say(job, "waiting"));
    ASSERT_TRUE(eventually([&] { return job_status().exists(); }));
    job.signal(SIGUSR1);

    const Outcome outcome = job.wait();

    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, Not(HasSubstr("WARN")));
    EXPECT_TRUE(eventually([&] { return job_status()["sent_bytes"].number() == 2 * kMiB; }));
    EXPECT_EQ(job_status()["collectives"].number(), 2);
}

TEST_F(JobWithoutAgent, IsTheTenantOfItsKey)
{
    const std::string keys = scratch.path("keys");

    ASSERT_EQ(run({kTactus, "keygen", keys}).status, 0);
    ASSERT_EQ(run({kTactus, "keygen", keys, "--tenant", "k8s:vision"}).status, 0);
    scheduler.emplace(
        std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint, "--keys", keys});
    variables.set("TACTUS_KEYS=" + keys + "/tenant-k8s:vision.key");

    const Process job(command({"start", "serve"}));

    EXPECT_TRUE(eventually([&] {
        const Json all(run({kTactus, "status", "--scheduler", endpoint, "--json"}).out);

        return all["jobs"].find("name", name)["tenant"].string() == "k8s:vision";
    }));
    EXPECT_THAT(
        succeed({"start", "allreduce"}, {"TACTUS_JOB=b", "TACTUS_KEYS=" + keys + "/agent.key"}).err,
        HasSubstr("a job needs a tenant's"));
}

TEST_F(JobWithoutAgent, ObeysALimit)
{
    start_scheduler();

    const Process job(command({"start", "serve"}));

    ASSERT_TRUE(eventually([&] { return job_status().exists(); }));
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", endpoint, "limit", name, "10Mbps"}).status, 0);
    EXPECT_TRUE(eventually([&] { return job_status()["held_s"].number() > 0; }));
}

TEST_F(JobWithoutAgent, SharesOneAgentOnAHostAndTakesOverWhenItsProcessDies)
{
    start_scheduler();
    variables.set("CHILD_LIVES_WHILE=" + scratch.write("child", ""));

    Process first(command({"start", "leave-a-child", "serve"}, 0, 2));

    ASSERT_TRUE(comes_to_say(first, "is the job's agent"));

    const Process second(command({"start", "serve"}, 1, 2));

    ASSERT_TRUE(comes_to_say(second, "has joined its agent"));
    EXPECT_THAT(second.err(), Not(HasSubstr("is the job's agent")));
    first.signal(SIGKILL);
    ASSERT_TRUE(comes_to_say(second, "is the job's agent"));
    ASSERT_TRUE(eventually([&] { return job_status().exists(); }));

    // The first can have added at most one last report, so two rises show the second's.
    for (int rise = 0; rise < 2; rise++) {
        const double before = job_status()["sent_bytes"].number();

        EXPECT_TRUE(eventually([&] { return job_status()["sent_bytes"].number() > before; }));
    }
}

TEST_F(JobWithoutAgent, IsLeftAloneWhenOnlySomeOfItsRanksHaveThePlugin)
{
    start_scheduler();

    const Process job(command({"start", "serve"}, 0, 2));

    ASSERT_TRUE(eventually([&] { return job_status()["collectives"].number() > 2; }));
    EXPECT_THAT(job_status()["left_alone_because"].string(), HasSubstr("partly covered"));
    EXPECT_EQ(job_status()["held_s"].number(), 0);
}

TEST_F(JobWithoutAgent, KeepsItsSessionAndCountsThroughForks)
{
    start_scheduler();

    // In a child, the other threads' memory looks leaked.
    Process job(command({"finalize-at-exit", "start", "fork", "allreduce", "wait"}),
                {"ASAN_OPTIONS=detect_leaks=0"});

    ASSERT_TRUE(comes_to_say(job, "waiting")) << job.err();

    const double collectives = std::stod(job.out()) + 1;

    EXPECT_TRUE(
        eventually([&] { return job_status()["sent_bytes"].number() == collectives * kMiB; }));
    EXPECT_EQ(job_status()["collectives"].number(), collectives);
    EXPECT_FALSE(job_status()["ended"].is_true());
    job.signal(SIGUSR1);
    EXPECT_EQ(job.wait().status, 0);
}

TEST_F(JobWithoutAgent, ExitsWithTheSchedulerAbsentFrozenOrKilled)
{
    EXPECT_THAT(succeed({"start", "allreduce", "finalize"}).err, HasSubstr("is the job's agent"));
    start_scheduler();
    for (const int signal : {SIGSTOP, SIGKILL}) {
        Process job(command({"start", "wait", "allreduce", "half-allreduce"}));

        ASSERT_TRUE(comes_to_say(job, "waiting"));
        if (signal == SIGSTOP) {
            ASSERT_TRUE(eventually([&] { return job_status().exists(); }));
        }
        scheduler->signal(signal);
        job.signal(SIGUSR1);
        EXPECT_EQ(job.wait().status, 0);
    }
}

TEST_F(JobWithoutAgent, RunsWithOneWarningWhenItsAgentCannotStart)
{
    const std::string one_warning =
        "^net [^\n]*\nWARN [^\n]*runs uncoordinated[^\n]*\n(INFO [^\n]*\n)*$";

    EXPECT_THAT(succeed({"start", "allreduce"}, {"TACTUS_SCHEDULER=nonsense"}).err,
                testing::AllOf(ContainsRegex(one_warning), HasSubstr("nonsense")));

    plugin_path = plugin().path;
    EXPECT_THAT(succeed({"start", "allreduce"}).err,
                testing::AllOf(ContainsRegex(one_warning), HasSubstr("libtactus-agent.so")));
}
