#include "tests/conformance/harness/cluster.h"

#include "tests/conformance/harness/spines.h"
#include "tests/conformance/harness/topology.h"

#include <csignal>
#include <filesystem>
#include <thread>

static std::string host_name(int host)
{
    return "h" + std::to_string(host);
}

namespace
{

std::string true_fabric(const Site &site)
{
    const std::string rails = std::to_string(std::max<size_t>(site.nics.size(), 1));

    return "fabric:\n  leaf_spine: {leaves: " + rails + ", rails: " + rails +
           ", hosts_per_leaf: " + std::to_string(site.hosts) +
           ", spines: 0, host_link: " + std::to_string(site.mbps) + "Mbps}\n";
}

// As eventually(), but it leaves most of the processor to what it waits for.
bool patiently(const std::function<bool()> &condition)
{
    return eventually([&] {
        const auto start = std::chrono::steady_clock::now();

        if (condition())
            return true;
        std::this_thread::sleep_for(3 * (std::chrono::steady_clock::now() - start));
        return false;
    });
}

Words interfaces(const Site &site)
{
    return site.nics.empty() ? Words{"lo"} : site.nics;
}

std::string rdma_device(const Site &site, int host)
{
    if (site.rdma == Rdma::spines)
        return "rxe" + std::to_string(host + 3);
    return "rxe" + std::to_string(site.rdma == Rdma::wire ? host + 1 : 0);
}

Words transport_variables(const Site &site, int host)
{
    std::string names;

    // NCCL crashes in setting up GIN where no device is an mlx5. Brisk polling would take all of
    // that machine's one slow processor.
    if (site.rdma != Rdma::none)
        return {"NCCL_SOCKET_IFNAME=dummy0", "NCCL_NET=IB",
                "NCCL_IB_HCA=" + rdma_device(site, host), "NCCL_GIN_TYPE=0",
                "TACTUS_EMULATOR_POLL_NS=2000000"};
    for (const std::string &nic : interfaces(site))
        names += (names.empty() ? "=" : ",") + nic;
    return {"NCCL_SOCKET_IFNAME=" + names, "NCCL_IB_DISABLE=1"};
}

} // namespace

std::string nccl_library()
{
    return getenv("TACTUS_NCCL") ? getenv("TACTUS_NCCL") : TACTUS_NCCL_LIBRARY;
}

std::string every_kind()
{
    std::string steps;

    for (const std::string kind : {"allreduce", "allgather", "reducescatter", "broadcast", "reduce",
                                   "alltoall", "alltoall1", "shift"})
        steps += " " + kind + ":2400000:2 " + kind + ":4800:2";
    return steps;
}

void PrintTo(const Path &path, std::ostream *stream)
{
    *stream << path.label;
}

void WholeNccl::SetUp()
{
    if (!Network::is_possible())
        SKIP_OUTSIDE_CI("this machine does not allow user namespaces with a sysfs of their own");
}

Cluster::Cluster(const Site &site) : site_(site)
{
    const std::string fabric =
        scratch_.write("fabric", site.fabric.empty() ? true_fabric(site) : site.fabric);

    if (site.rdma == Rdma::none)
        network_.emplace(site.hosts, site.nics, site.mbps);
    if (site.rdma == Rdma::wire)
        wire_soft_roce(site.mbps);
    if (site.rdma == Rdma::spines)
        build_spines();
    if (site.has_gdr)
        scratch_.write("topology.xml", nccl_topology(site.gpus, interfaces(site)));
    if (!site.has_scheduler)
        return;
    scheduler_.emplace(enter(0) +
                       Words{kTactus, "scheduler", "--listen", endpoint(), "--fabric", fabric,
                             "--record", scratch_.path("recording")} +
                       site.scheduler_flags);
    for (int host = 0; host < site.hosts && site.has_agents; host++)
        agents_.emplace_back(
            enter(host) +
            Words{kTactus, "agent", "--scheduler", endpoint(), "--host", host_name(host),
                  "--socket", scratch_.path(host_name(host)), "--release-file",
                  scratch_.path("release")} +
            (site.rdma == Rdma::none ? Words{} : Words{"--nics", rdma_device(site, host)}) +
            site.agent_flags);
    if (!patiently([&] { return status()["agents"].number() == agents_.size(); }))
        throw std::runtime_error("the daemons did not start: " + scheduler_->err() +
                                 (agents_.empty() ? "" : agents_.front().err()));
}

Words Cluster::enter(int host) const
{
    return network_ ? network_->enter(host) : Words{};
}

Words Cluster::environment(int host, const Words &variables) const
{
    const std::string nccl_folder = std::filesystem::path(nccl_library()).parent_path();
    Words words =
        enter(host) +
        Words{
            "env",
            "--ignore-environment",
            "PATH=/usr/bin:/bin",
            // The emulator is loaded ahead of the sanitizer's runtime. For the other, see .ci/run.
            "ASAN_OPTIONS=verify_asan_link_order=0:intercept_tls_get_addr=0",
            "LD_PRELOAD=" + kEmulator,
            "LD_LIBRARY_PATH=" + nccl_folder + ":" TACTUS_BUILD_DIR "/tests/lib",
            "NCCL_CONF_FILE=/dev/null",
            "NCCL_DEBUG=WARN",
            "NCCL_HOSTID=" + host_name(host),
            "TACTUS_AGENT=" + scratch_.path(host_name(host)),
            "TACTUS_EMULATOR_GPUS=" + std::to_string(site_.gpus),
        };

    if (site_.has_gdr)
        words = words +
                Words{"NCCL_TOPO_FILE=" + scratch_.path("topology.xml"), "TACTUS_EMULATOR_GDR=1"};
    return words + transport_variables(site_, host) + variables;
}

Words Cluster::command(const Launch &launch, int rank, const std::string &meeting) const
{
    Launch own = launch;

    if (launch.adjust)
        launch.adjust(rank, own);
    return environment(own.first_host + rank / site_.gpus, own.variables) +
           (own.is_bare ? Words{}
                        : Words{kTactus, "run", "--nccl", nccl_library(), "--job", own.name} +
                              own.run_flags + Words{"--"}) +
           (own.late_variables.empty() ? Words{} : Words{"env"} + own.late_variables) +
           Words{TACTUS_BUILD_DIR "/tests/bin/nccl_job", std::to_string(rank),
                 std::to_string(own.ranks), meeting} +
           split(own.steps, ' ');
}

Job Cluster::start(const Launch &launch)
{
    const std::string folder = scratch_.path("job" + std::to_string(jobs_++));
    std::vector<Words> commands;

    std::filesystem::create_directory(folder);
    for (int rank = 0; rank < launch.ranks; rank++)
        commands.push_back(command(launch, rank, folder + "/meeting"));
    return Job(launch.name, commands, folder);
}

Job Cluster::run(const Launch &launch)
{
    return start(launch).finished();
}

Job Cluster::start_limited(const std::string &rate, const Launch &launch)
{
    Launch paused = launch;

    paused.adjust = [&](int rank, Launch &own) {
        if (launch.adjust)
            launch.adjust(rank, own);
        own.steps = "allreduce:1000 pause " + own.steps;
    };
    limit(launch.name, rate);
    Job job = start(paused);

    job.await_step(0);
    // The scheduler sends the limit to each host that it has heard from.
    if (!patiently(
            [&] { return status_of(launch.name)["hosts"].number() * site_.gpus >= launch.ranks; }))
        throw std::runtime_error("the scheduler did not see the job: " + job.log());
    job.resume("sleep:200");
    return job;
}

std::string Cluster::ask(const Words &words) const
{
    const Outcome outcome = ::run(Words{kTactus} + words + Words{"--scheduler", endpoint()});

    if (outcome.status != 0)
        throw std::runtime_error("tactus " + words.front() + ": " + outcome.err);
    return outcome.out;
}

void Cluster::limit(const std::string &job, const std::string &rate) const
{
    ask({"ctl", "limit", job, rate});
}

Json Cluster::status() const
{
    return Json(::run({kTactus, "status", "--json", "--scheduler", endpoint()}).out);
}

Json Cluster::status_of(const std::string &job) const
{
    return status()["jobs"].find("name", job);
}

Counts Cluster::counts(const std::string &job, const Counts &awaited) const
{
    Counts counts;

    patiently([&] {
        const Json found = status_of(job);

        counts = {found["collectives"].number(), found["collective_bytes"].number(),
                  found["sent_bytes"].number()};
        return found["ended"].is_true() && counts.sent_bytes >= awaited.sent_bytes;
    });
    return counts;
}

void Cluster::expect_counted(const Job &job) const
{
    EXPECT_EQ(counts(job.name(), job.truth()), job.truth()) << job.name();
    EXPECT_THAT(job.warnings(), testing::IsEmpty());
    EXPECT_EQ(status()["dropped"]["page_garbage"].number(), 0);
}

std::string Cluster::finish_recording()
{
    scheduler_->signal(SIGTERM);
    scheduler_->wait();
    return scratch_.path("recording");
}

const Process &Cluster::agent(int host) const
{
    return agents_.at(host);
}

std::string Cluster::endpoint() const
{
    return "ipc://" + scratch_.path("scheduler");
}
