// A stand-in for NCCL: it loads the built plugin, and calls it as NCCL's threads do.
#pragma once

#include "tests/plugin/rig/log.h"
#include "tests/plugin/rig/world.h"

#include <deque>
#include <dlfcn.h>

extern "C" {
#include "plugin/nccl/net.h"
#include "plugin/nccl/profiler.h"
#include "tests/plugin/mocks/profiler.h"
#include "tests/plugin/mocks/vendor.h"
}

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kMbps = 1000000;
// What a sender under a limit may save up, and so starts with.
inline constexpr double kLimitCreditS = 0.02;

// Removes every variable that would tell the plugin something.
inline const std::vector<std::string> kCleanEnvironment = {
    "TACTUS_KEYS",
    "TACTUS_JOB",
    "TACTUS_SCHEDULER",
    "TACTUS_TRANSPORT",
    "TACTUS_PROFILER",
    "NCCL_NET_PLUGIN",
    "NCCL_TUNER_PLUGIN",
    "NCCL_GIN_PLUGIN",
    "SLURM_JOB_ID",
    "MASTER_ADDR",
    "TORCHELASTIC_RUN_ID",
    "KUBERNETES_SERVICE_HOST",
    "PET_MASTER_ADDR",
    "LWS_LEADER_ADDRESS",
    "RAY_JOB_ID",
    "RAY_CLUSTER_NAME",
    "JAX_COORDINATOR_ADDRESS",
};

// "vendor_v10" gives the path of libmock_vendor_v10.so.
std::string mock_path(const std::string &name);

// Libraries stay loaded and keep their state, so each test loads copies of its own.
struct Library {
    Library(const std::string &original, const std::string &copy);
    explicit Library(const std::string &path);

    template <class T> T *find(const std::string &symbol) const
    {
        return static_cast<T *>(dlsym(handle, symbol.c_str()));
    }

    std::string path;
    void *handle;
};

struct Collective {
    const char *function = "AllReduce";
    size_t count = kMiB;
    const char *datatype = "ncclFloat32";
    const char *algorithm = "RING";
    const char *protocol = "SIMPLE";
    uint8_t channels = 1;
    void *call = nullptr;
    uint64_t sequence = 0; // by default it stands still, as when a CUDA graph is replayed
};

struct P2p {
    const char *function;
    int peer;
    size_t bytes;
};

// One channel's sends to one peer.
struct Op {
    void *context;
    void *handle;
    size_t left_bytes;
    size_t chunk_bytes;
    void *sender;
    void *receive = nullptr; // the op of one step that runs beside it
    int next_step = 0;
    std::deque<void *> steps; // that the GPU has a slot for, and that are not yet sent
};

struct OpOptions {
    int peer = 1;
    uint8_t channel = 0;
    bool receives = true;
    void *sender = nullptr; // in place of the rank's first
};

struct RankOptions {
    uint64_t communicator = 0xc0ffee;
    int rank = 0;
    int size = 2;
    int profiler_version = 5; // or 0 for none
    int device = 0;
};

// One rank of one communicator. Its sends go to the mock vendor's sink, if there is one:
// through the net half if that starts, and else through the vendor's own table.
class Rank
{
public:
    explicit Rank(const Library &plugin, const RankOptions &options = {});
    ~Rank();
    Rank(const Rank &) = delete;

    void finalize();

    // The launching thread's calls, from the group's start to its stop.
    void *launch(const Collective &collective = {});
    std::vector<void *> launch_group(const std::vector<Collective> &collectives);
    std::vector<void *> launch_p2p(const std::vector<P2p> &parts);
    // The application's call of a collective, which from v5 comes before its launch.
    void *call(const Collective &collective, bool is_captured = false);
    // The two halves of launch_p2p(). A graph makes the first once, and the second for each replay.
    std::vector<void *> call_p2p(size_t count, bool is_captured = false);
    std::vector<void *> announce_p2p(const std::vector<P2p> &parts, void *const *calls);

    // The service thread's.
    void *connect(int device);

    // The proxy thread's.
    Op start_op(void *launch, size_t bytes, size_t chunk_bytes, OpOptions options = {});
    Op start_relayed_op(void *foreign_context, void *launch, size_t bytes, size_t chunk_bytes);
    // Offers the next chunk once; true if it went. After the last, the op is still to be stopped.
    bool try_send(Op &op);
    // The last chunk of the op's receive arrives.
    void arrive(Op &op);
    // Sends the rest, sleeping between tries, and stops the op and its receive.
    void finish(Op &op);
    // An all-reduce of this size, of which a rank of two sends as much.
    void allreduce(size_t bytes, size_t chunk_bytes = 64 * kKiB);
    // An `isend` that no profiler event announces.
    bool try_bare_send(size_t bytes, void *through = nullptr);

    void *start(nccl_event_v5 event, void *context);
    void record(void *handle, int state, size_t bytes = 0);
    void stop(void *handle);

    const nccl_net_v11 *net;
    void *net_context = nullptr;
    void *sender = nullptr; // NULL for a transport that the plugin has not found
    void *context = nullptr;
    int mask = 0;
    std::function<bool()> loses_stop;

private:
    Op start_any_op(void *context, pid_t pid, void *launch, size_t bytes, size_t chunk_bytes,
                    OpOptions options);

    RankOptions options_;
    const nccl_profiler_v4 *v4_;
    const nccl_profiler_v5 *v5_;
};

// How the plugin comes to stand before the vendor's `isend`.
enum class Holding {
    kWrapped,
    kIntercepted
};

// An agent, and a fresh plugin that is loaded when first used.
class PluginTest : public testing::Test
{
protected:
    PluginTest();

    // Call these before the plugin is first used. The vendor is a sink.
    mock_vendor &wrap(const std::string &mock = "vendor_all");
    mock_vendor &leave_in_place(const std::string &mock = "vendor_all");
    mock_vendor &vendor_state();

    Library &plugin();
    std::string socket_path() const;

    Scratch scratch;
    Variables variables{kCleanEnvironment};
    std::optional<FakeAgent> agent;
    std::optional<Library> vendor;

private:
    mock_vendor &load_vendor(const std::string &mock);

    std::optional<Library> plugin_;
};

// Runs each test with both ways of holding.
class BothWays : public PluginTest, public testing::WithParamInterface<Holding>
{
protected:
    BothWays();
};

std::string holding_name(const testing::TestParamInfo<Holding> &info);

#define INSTANTIATE_BOTH_WAYS(suite)                                                             \
    INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Holding::kWrapped, Holding::kIntercepted), \
                             holding_name)
