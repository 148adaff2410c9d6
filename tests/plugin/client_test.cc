// The plugin's life in a process: finding its agent, and forks, reloads and exits.
#include "tests/plugin/rig/nccl.h"

#include <filesystem>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>

extern "C" {
#include "common/gate/doorbell.h"
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Naming {
    const char *source;
    std::vector<std::string> variables;
    const char *name;
};

class JobName : public PluginTest, public testing::WithParamInterface<Naming>
{
};

INSTANTIATE_TEST_SUITE_P(
    , JobName,
    testing::Values(
        Naming{"Given", {"TACTUS_JOB=my\tjob", "SLURM_JOB_ID=7"}, "my?job"},
        Naming{"Slurm", {"TACTUS_JOB=", "SLURM_JOB_ID=7", "TORCHELASTIC_RUN_ID=x"}, "slurm-7"},
        Naming{"Kubeflow", {"KUBERNETES_SERVICE_HOST=k", "MASTER_ADDR=llama-master-0"}, "llama"},
        Naming{"Trainer",
               {"KUBERNETES_SERVICE_HOST=k", "PET_MASTER_ADDR=big-7-node-0-0.big-7",
                "MASTER_ADDR=10.0.0.1"},
               "big-7"},
        Naming{"TrainerJax",
               {"KUBERNETES_SERVICE_HOST=k", "JAX_COORDINATOR_ADDRESS=llama-node-0-0.llama:29500"},
               "llama"},
        Naming{"JobSetInANamespace",
               {"KUBERNETES_SERVICE_HOST=k",
                "MASTER_ADDR=llama-workers-0-3.llama.team.svc.cluster.local"},
               "llama.team"},
        Naming{"JobSetInASharedSubdomain",
               {"KUBERNETES_SERVICE_HOST=k", "MASTER_ADDR=team-a-workers-0-0.team"},
               "team-a-workers"},
        Naming{"JobSetReplica",
               {"KUBERNETES_SERVICE_HOST=k", "MASTER_ADDR=sweep-workers-2-0.sweep"},
               "sweep-workers-2"},
        Naming{"NodeNamedByAddress",
               {"KUBERNETES_SERVICE_HOST=k", "MASTER_ADDR=ip-10-0-0-7.ec2.internal"},
               "ip-10-0-0-7.ec2.internal"},
        Naming{"LeaderWorkerSet",
               {"KUBERNETES_SERVICE_HOST=k", "LWS_LEADER_ADDRESS=vllm-1.vllm.default",
                "MASTER_ADDR=10.0.0.1"},
               "vllm-1"},
        Naming{"KubeRay",
               {"KUBERNETES_SERVICE_HOST=k", "RAY_JOB_ID=02000000", "RAY_CLUSTER_NAME=tune",
                "MASTER_ADDR=10.0.0.1", "MASTER_PORT=41234"},
               "tune-10.0.0.1:41234"},
        Naming{"Ray",
               {"RAY_JOB_ID=01000000", "MASTER_ADDR=10.0.0.1", "MASTER_PORT=5"},
               "ray-10.0.0.1:5"},
        Naming{"Torchrun", {"TORCHELASTIC_RUN_ID=x", "MASTER_ADDR=node1"}, "torchrun-x"},
        Naming{"Communicator",
               {"TORCHELASTIC_RUN_ID=none", "KUBERNETES_SERVICE_HOST=k", "MASTER_ADDR=localhost"},
               "nccl-0000000000c0ffee"}),
    [](const auto &each) { return each.param.source; });

static void PrintTo(const Naming &naming, std::ostream *stream)
{
    *stream << naming.name;
}

TEST_P(JobName, ComesFromTheFirstSourceThatAllRanksShare)
{
    for (const std::string &setting : GetParam().variables)
        variables.set(setting);

    const Rank rank(plugin());

    EXPECT_STREQ(agent->page().job, GetParam().name);
}

using Session = PluginTest;
using Client = BothWays;
INSTANTIATE_BOTH_WAYS(Client);

static long count_entries(const char *folder)
{
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

static int wait_for(pid_t child)
{
    int status = -1;

    waitpid(child, &status, 0);
    return status;
}

TEST_P(Client, RunsWithOneWarningUntilAnAgentComesAndTellsItNothingStale)
{
    FakeClock clock;

    agent.reset();

    Rank rank(plugin());

    for (int i = 0; i < 5; i++) {
        clock.advance(SECOND_NS);
        rank.allreduce(kMiB);
    }
    agent.emplace(socket_path());
    clock.advance(400 * MILLISECOND_NS);
    rank.allreduce(kMiB);
    EXPECT_FALSE(agent->has_page()) << "it looks at most twice a second";
    clock.advance(100 * MILLISECOND_NS);
    rank.allreduce(kMiB);
    EXPECT_EQ(agent->events().size(), 3) << "of the last collective alone";
    EXPECT_EQ(agent->slot().counters.collectives, 7);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("no agent answers")));
}

TEST_P(Client, HandsItsPageToANewAgentThoughItHasOnlySmallCollectives)
{
    FakeClock clock;
    Rank rank(plugin());
    const long descriptors = (agent->page(), count_entries("/proc/self/fd"));

    for (uint64_t restarts = 1; restarts <= 3; restarts++) {
        agent.emplace(socket_path());
        clock.advance(SECOND_NS);
        rank.allreduce(8);
        EXPECT_EQ(agent->slot().counters.collectives, restarts);
    }
    EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
}

TEST_P(Client, WarnsOnceOfAnAgentThatKeepsHangingUp)
{
    FakeClock clock;
    Rank rank(plugin());

    for (size_t hang_ups = 1; hang_ups <= 4; hang_ups++) {
        agent.emplace(socket_path());
        clock.advance(SECOND_NS);
        rank.allreduce(8);
        EXPECT_EQ(logged(NCCL_LOG_WARN).size(), hang_ups > 1 ? 1 : 0);
    }
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("keeps hanging up")));
}

TEST_F(Session, HandsItsPageToANewAgentThoughItHasOnlyUnattributedSends)
{
    FakeClock clock;

    wrap();

    Rank rank(plugin(), {.profiler_version = 0});

    rank.try_bare_send(100);
    agent.emplace(socket_path());
    clock.advance(SECOND_NS);
    rank.try_bare_send(100);
    EXPECT_EQ(agent->slot().counters.sent_bytes, 200);
}

TEST_P(Client, GoesOnBesideAFrozenAgentAndCountsWhatItDrops)
{
    Rank rank(plugin());

    // Enough to fill both the page's ring and the socket.
    for (int i = 0; i < 2000; i++)
        rank.allreduce(kMiB, kMiB);
    EXPECT_EQ(agent->slot().counters.sent_bytes, 2000 * kMiB);
    EXPECT_EQ(agent->slot().counters.dropped_events, 2000 - PAGE_EVENTS / 3);
    EXPECT_THAT(logged(NCCL_LOG_WARN), IsEmpty());
}

TEST_P(Client, RunsWithOneWarningWhenItsSharedMemoryCannotBeHad)
{
    rlimit before;

    plugin();
    getrlimit(RLIMIT_FSIZE, &before);

    const rlimit tight = {4096, before.rlim_max};
    const auto handler = signal(SIGXFSZ, SIG_IGN);

    setrlimit(RLIMIT_FSIZE, &tight);

    Rank rank(plugin());

    setrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, handler);
    rank.allreduce(kMiB);
    Rank(plugin()).allreduce(kMiB);
    EXPECT_EQ(rank.mask, 0);
    EXPECT_FALSE(agent->has_page());
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("cannot create the shared page")));
}

TEST_F(Session, LeaksNoThreadOrDescriptorOverAThousandReloads)
{
    wrap();

    const std::string path = plugin().path;
    long descriptors = 0;
    long threads = 0;

    dlclose(plugin().handle);
    for (uint64_t cycle = 0; cycle <= 1000; cycle++) {
        const Library reloaded(path);

        Rank(reloaded, {.communicator = cycle}).allreduce(kMiB, kMiB);
        dlclose(reloaded.handle);
        ASSERT_EQ(agent->slot().counters.sent_bytes, kMiB);
        ASSERT_EQ(agent->slot().stream_id, cycle);
        agent->slot().state = PAGE_SLOT_FREE;
        if (cycle == 0) {
            descriptors = count_entries("/proc/self/fd");
            threads = count_entries("/proc/self/task");
        }
    }
    EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
    EXPECT_EQ(count_entries("/proc/self/task"), threads);
    EXPECT_THAT(logged(NCCL_LOG_WARN), IsEmpty());
}

// Each child finalizes, as an exit handler that it inherited would.
TEST_F(Session, IsUntouchedByChildrenThatAreForkedDuringTraffic)
{
    wrap();

    Rank rank(plugin());
    std::atomic<bool> is_forking = true;
    std::atomic<uint64_t> collectives = 0;

    agent->page();

    std::thread traffic([&] {
        for (; is_forking; collectives++) {
            rank.allreduce(kMiB);
            clock_sleep_until(clock_now_ns() + 20 * MICROSECOND_NS);
        }
    });

    EXPECT_TRUE(eventually([&] { return collectives > 0; }));
    for (int i = 0; i < 32; i++) {
        const pid_t child = fork();

        if (child == 0) {
            rank.try_bare_send(kMiB);
            plugin().find<nccl_profiler_v5>("ncclProfiler_v5")->finalize(rank.context);
            _exit(0);
        }
        EXPECT_EQ(wait_for(child), 0);
    }
    is_forking = false;
    traffic.join();
    EXPECT_FALSE(agent->has_hung_up());
    EXPECT_EQ(agent->page().slot_count, 1);
    EXPECT_EQ(agent->slot().state, PAGE_SLOT_OPEN);
    EXPECT_EQ(agent->slot().counters.collectives, collectives);
    EXPECT_EQ(agent->slot().counters.sent_bytes, collectives * kMiB);
}

// The agent inside a job listens on an abstract socket, whose name any user could have taken.
TEST_F(Session, KeepsItsPageFromAnotherUsersListener)
{
    constexpr uid_t kNobody = 65534;
    const std::string path = "@" + scratch.path();
    struct error error;
    int page_fd;

    if (geteuid() != 0 || seteuid(kNobody) != 0)
        GTEST_SKIP() << "only root can listen as another user";

    FakeAgent other_user(path);

    ASSERT_EQ(seteuid(0), 0);
    page_unmap(page_create("job", &page_fd, &error));
    EXPECT_EQ(doorbell_connect_own(path.c_str(), page_fd, &error), -1);
    EXPECT_FALSE(other_user.has_page());
    close(page_fd);
}
