// Two stand-in jobs on loopback, while their scheduler or their agents fail.
#include "tests/support/support.h"

#include <algorithm>
#include <csignal>
#include <list>
#include <map>
#include <memory>
#include <span>

extern "C" {
#include "common/base/clock.h"
#include "common/rpc/control.h"
#include "sim/scenario/read.h"
#include "testbed/process_group.h"
#include "testbed/standin/job.h"
}

// The scheduler believes this, and paces the jobs so that one collective would outlast the test.
// Loopback finishes it in milliseconds. So a job gets on only if its gate has opened.
static const char kSlowFabric[] = R"(
fabric:
  leaf_spine: {leaves: 1, hosts_per_leaf: 2, spines: 0, host_link: 1Mbps}
duration: 1h
jobs:
  - {name: a, hosts: [h0, h1], steps: [{compute: 5ms}, {allreduce: 16MB}]}
  - {name: b, hosts: [h0, h1], steps: [{compute: 5ms}, {alltoall: 32MB}]}
)";

class Outage : public testing::TestWithParam<rank_transport>
{
protected:
    void SetUp() override
    {
        ASSERT_TRUE(scenario_load(&scenario_, path_.c_str(), &failure_)) << failure_.text;
    }

    void TearDown() override
    {
        process_group_clear(&ranks_);
        for (training &job : jobs_)
            training_clear(&job);
        scenario_clear(&scenario_);
    }

    // Call before anything that starts a thread, because it forks.
    void start_jobs()
    {
        for (size_t i = 0; i < scenario_.job_count; i++) {
            training &job = jobs_.emplace_back(training{.scenario = &scenario_, .index = i});

            ASSERT_TRUE(training_create(&job, 2, nullptr));

            const std::unique_ptr<standin_job, decltype(&standin_destroy)> standin(
                standin_create(&job, &options_), standin_destroy);

            for (uint32_t rank = 0; rank < 2; rank++) {
                Role role = {standin.get(), rank, agent_socket(rank)};
                ASSERT_TRUE(process_group_add(&ranks_, be_rank, &role, &failure_)) << failure_.text;
            }
        }
        await([](training &job) { return training_is_connected(&job); });
        for (training &job : jobs_)
            training_start(&job, clock_now_ns());
    }

    void start_held_jobs()
    {
        scheduler_.emplace_back(std::vector<std::string>{kTactus, "scheduler", "--listen",
                                                         endpoint_, "--fabric", path_});
        for (uint32_t host = 0; host < 2; host++) {
            agents_.emplace_back(std::vector<std::string>{kTactus, "agent", "--scheduler",
                                                          endpoint_, "--socket", agent_socket(host),
                                                          "--host", "h" + std::to_string(host)});
            ASSERT_TRUE(eventually([&] { return access(agent_socket(host).c_str(), F_OK) == 0; }));
        }
        ASSERT_NO_FATAL_FAILURE(start_jobs());
        await_holds();
    }

    void expect_jobs_to_finish()
    {
        std::map<size_t, uint64_t> begun;

        for (training &job : jobs_)
            begun[job.index] = training_measure(&job).begun_iterations;
        await([&](training &job) {
            return training_measure(&job).result.iterations > begun[job.index];
        });
        for (training &job : jobs_)
            training_stop(&job);
        await([](training &job) { return training_is_finished(&job); });
        for (training &job : jobs_)
            training_release(&job);
        await([&](training &) { return process_group_has_ended(&ranks_); });
    }

    void signal_and_finish(const std::list<Process> &victims, int number)
    {
        ASSERT_NO_FATAL_FAILURE(start_held_jobs());
        for (const Process &victim : victims)
            victim.signal(number);
        expect_jobs_to_finish();
    }

    std::list<Process> scheduler_;
    std::list<Process> agents_;

private:
    struct Role {
        standin_job *job;
        uint32_t rank;
        std::string agent;
    };

    static bool be_rank(void *argument, error *failure)
    {
        const auto *role = static_cast<const Role *>(argument);

        setenv("NCCL_SOCKET_IFNAME", "lo", 1);
        setenv("TACTUS_AGENT", role->agent.c_str(), 1);
        unsetenv("TACTUS_SCHEDULER");
        return standin_run_rank(role->job, role->rank, failure);
    }

    std::string agent_socket(uint32_t host) const
    {
        return scratch_.path("agent" + std::to_string(host));
    }

    // A rank that finds a wrong sum ends the wait, and fails the test with its message.
    void await(const std::function<bool(training &)> &condition)
    {
        bool is_sound = !HasFailure();

        EXPECT_TRUE(eventually([&] {
            is_sound = is_sound && process_group_check(&ranks_, &failure_);
            return !is_sound || std::all_of(jobs_.begin(), jobs_.end(), condition);
        }));
        ASSERT_TRUE(is_sound) << failure_.text;
    }

    // Until both jobs are being held by the policy's orders, in collectives that they began
    // earlier.
    void await_holds()
    {
        control *client = control_open(endpoint_.c_str(), "", &failure_);
        std::map<std::string, status_job> first_seen;

        ASSERT_NE(client, nullptr) << failure_.text;
        await([&](training &job) {
            const std::string name = training_measure(&job).result.name;
            status_job &first = first_seen[name];
            status now = {};

            control_status(client, &now, &failure_);
            for (const status_job &entry : std::span(now.jobs, now.job_count)) {
                if (entry.name != name)
                    continue;
                if (entry.collectives != first.collectives)
                    first = entry;
                return entry.orders > 0 && entry.held_s > first.held_s;
            }
            return false;
        });
        control_close(client);
    }

    const Scratch scratch_;
    const std::string path_ = scratch_.write("scenario.yaml", kSlowFabric);
    const std::string endpoint_ = "ipc://" + scratch_.path("scheduler");
    const rank_options options_ = {.kind = RANKS_STANDIN,
                                   .transport = GetParam(),
                                   .plugin_path = kPlugin.c_str(),
                                   .vendor_path =
                                       TACTUS_BUILD_DIR "/lib/libtactus-testbed-vendor.so"};
    scenario scenario_ = {};
    std::list<training> jobs_;
    process_group ranks_ = {};
    error failure_ = {};
};

TEST_P(Outage, JobsFinishWhenTheSchedulerIsKilled)
{
    signal_and_finish(scheduler_, SIGKILL);
}

TEST_P(Outage, JobsFinishWhenTheSchedulerFreezes)
{
    signal_and_finish(scheduler_, SIGSTOP);
}

TEST_P(Outage, JobsFinishWhenTheAgentsAreKilled)
{
    signal_and_finish(agents_, SIGKILL);
}

TEST_P(Outage, JobsFinishWhenTheAgentsFreeze)
{
    signal_and_finish(agents_, SIGSTOP);
}

TEST_P(Outage, JobsFinishWithNeither)
{
    ASSERT_NO_FATAL_FAILURE(start_jobs());
    expect_jobs_to_finish();
}

INSTANTIATE_TEST_SUITE_P(Held, Outage, testing::Values(RANK_TRANSPORT_TCP, RANK_TRANSPORT_NCCL),
                         [](const auto &path) {
                             return path.param == RANK_TRANSPORT_TCP ? "OverOurTransport"
                                                                     : "OverAnother";
                         });
