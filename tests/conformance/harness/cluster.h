// A scheduler, an agent for each host, and jobs that the whole of a real NCCL runs on emulated
// GPUs. TACTUS_NCCL names another libnccl.so.2 than the one that the build found.
#pragma once

#include "tests/conformance/harness/job.h"

#include <optional>

// For the Soft-RoCE machine, where NCCL takes its IB transport and the hosts share one network.
enum class Rdma {
    none,
    loopback, // all hosts use one device
    wire,     // two hosts have a device each, at the ends of a shaped veth
    spines,   // the same, with hashing switches between them
};

struct Site {
    int hosts = 4; // named h0, h1 and so on
    int gpus = 1;  // on each host
    // Shaped veths on each host, which the default fabric has as rails. With none, NCCL uses
    // loopback.
    Words nics;
    int mbps = 400;
    // NVLink, and NICs that reach GPU memory, as nccl_topology() has them. PXN and registered
    // buffers need this.
    bool has_gdr = false;
    Rdma rdma = Rdma::none;

    std::string fabric; // the file's content, in any format; by default the site as it is
    Words scheduler_flags;
    Words agent_flags;
    bool has_scheduler = true;
    bool has_agents = true;
};

struct Launch {
    std::string name = "a";
    int ranks = 2; // they fill the GPUs of one host after another
    int first_host = 0;
    std::string steps;
    Words variables;      // as a site or a user would set them
    Words late_variables; // set after `tactus run` has set its own
    Words run_flags;
    bool is_bare = false; // without `tactus run`
    // Makes a rank differ from the others.
    std::function<void(int rank, Launch &)> adjust;
};

// Who moves the bytes, and the variables that choose that.
struct Path {
    std::string label;
    std::string transport; // as NCCL names it
    Words variables;
};

void PrintTo(const Path &path, std::ostream *stream);

inline const Path kDefault = {"default", "Socket", {}};
inline const Path kTcp = {"tcp", "Tactus-TCP", {"TACTUS_TRANSPORT=tcp"}};
inline const Path kWrapped = {"wrapped", "Site", {"NCCL_NET_PLUGIN=site"}};

inline const std::string kEmulator = TACTUS_BUILD_DIR "/lib/libtactus-emulator.so";

// Steps with every kind of collective, large and small.
std::string every_kind();

class Cluster
{
public:
    explicit Cluster(const Site &site = {});

    Job start(const Launch &launch);

    // Starts the job and waits for it. Throws, which fails the test, unless it ends well.
    Job run(const Launch &launch);

    // The job begins its steps once the limit is in force. It takes two of its own before them.
    Job start_limited(const std::string &rate, const Launch &launch);

    // What `tactus WORD... --scheduler ...` prints. Throws if that fails.
    std::string ask(const Words &words) const;
    void limit(const std::string &job, const std::string &rate) const;
    Json status() const;
    Json status_of(const std::string &job) const;

    // The scheduler's counts of a job that has ended, once they reach these or never will.
    Counts counts(const std::string &job, const Counts &awaited) const;

    // Checks that the scheduler's counts are the job's own, and that no rank warned.
    void expect_counted(const Job &job) const;

    // Stops the scheduler, and returns the path of its recording.
    std::string finish_recording();

    // What to put before a command to run it as a rank on the host would, with NCCL but no
    // launcher.
    Words environment(int host, const Words &variables = {}) const;

    const Process &agent(int host) const;
    std::string endpoint() const;

private:
    Words enter(int host) const;
    Words command(const Launch &launch, int rank, const std::string &meeting) const;

    const Site site_;
    const Scratch scratch_;
    std::optional<Network> network_;
    std::optional<Process> scheduler_;
    std::deque<Process> agents_;
    int jobs_ = 0;
};

// The fixture of a test that makes a Cluster. It skips where this machine cannot.
class WholeNccl : public testing::Test
{
protected:
    void SetUp() override;
};

class OnEachPath : public WholeNccl, public testing::WithParamInterface<Path>
{
};

std::string nccl_library();
