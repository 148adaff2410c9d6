#include "tests/plugin/rig/nccl.h"

#include <filesystem>
#include <unistd.h>

// How long the testbed's ranks sleep between tries.
static constexpr int64_t kRetryNs = 150 * MICROSECOND_NS;

// Of each connection, as in NCCL.
static constexpr size_t kSlots = 8;

std::string mock_path(const std::string &name)
{
    return TACTUS_BUILD_DIR "/tests/lib/libmock_" + name + ".so";
}

static std::string copy_file(const std::string &original, const std::string &copy)
{
    std::filesystem::copy_file(original, copy);
    return copy;
}

Library::Library(const std::string &original, const std::string &copy)
    : Library(copy_file(original, copy))
{
}

Library::Library(const std::string &file)
    : path(file), handle(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL))
{
    if (!handle)
        throw std::runtime_error(dlerror());
}

static const nccl_net_v11 *find_site_table()
{
    const char *path = getenv("NCCL_NET_PLUGIN");

    if (!path || *path != '/')
        return nullptr;

    const Library vendor(path);
    bool &is_sink = vendor.find<mock_vendor>("mock_vendor")->is_sink;

    // Only the first rank writes, because its threads may be sending when the next one starts.
    if (!is_sink)
        is_sink = true;
    return vendor.find<nccl_net_v11>("ncclNetPlugin_v11");
}

Rank::Rank(const Library &plugin, const RankOptions &options)
    : net(plugin.find<nccl_net_v11>("ncclNetPlugin_v11")), options_(options),
      v4_(plugin.find<nccl_profiler_v4>("ncclProfiler_v4")),
      v5_(plugin.find<nccl_profiler_v5>("ncclProfiler_v5"))
{
    nccl_net_config config = {NCCL_UNSET};
    const auto start_net = [&](const nccl_net_v11 *table) {
        net = table ? table : net;
        return table && net->init(&net_context, options.communicator, &config, test_logger,
                                  nullptr) == NCCL_SUCCESS;
    };
    const bool has_net = start_net(net) || start_net(find_site_table());

    if (options.profiler_version == 4)
        v4_->init(&context, &mask, "test", options.communicator, options.size, options.size,
                  options.rank, test_logger);
    if (options.profiler_version == 5)
        v5_->init(&context, options.communicator, &mask, "test", options.size, options.size,
                  options.rank, test_logger);
    if (has_net)
        sender = connect(options.device);
}

void *Rank::connect(int device)
{
    char handle[NCCL_HANDLE_BYTES] = {};
    void *connected = nullptr;

    net->connect(net_context, device, handle, &connected, nullptr);
    return connected;
}

Rank::~Rank()
{
    finalize();
}

void Rank::finalize()
{
    if (sender)
        net->io.close_send(std::exchange(sender, nullptr));
    if (context)
        v5_->finalize(std::exchange(context, nullptr));
    net->finalize(std::exchange(net_context, nullptr));
}

void *Rank::start(nccl_event_v5 event, void *event_context)
{
    // NCCL reuses its slots uncleared.
    void *handle = &event;

    event.rank = options_.rank;
    if (options_.profiler_version == 5) {
        v5_->start_event(event_context, &handle, &event);
        return handle;
    }

    nccl_event_v4 older;

    memset(&older, 0xff, sizeof older);
    older.type = static_cast<uint8_t>(event.type);
    older.parent = event.type == NCCL_EVENT_COLLECTIVE ? event.collective.group
                   : event.type == NCCL_EVENT_P2P      ? event.p2p.group
                                                       : event.parent;
    older.rank = event.rank;
    older.details = event.details;
    v4_->start_event(event_context, &handle, &older);
    return handle;
}

void Rank::record(void *handle, int state, size_t bytes)
{
    nccl_state_arguments arguments = {bytes};

    if (handle)
        v5_->record_state(handle, state, &arguments);
}

void Rank::stop(void *handle)
{
    if (handle && !(loses_stop && loses_stop()))
        v5_->stop_event(handle);
}

void *Rank::launch(const Collective &collective)
{
    return launch_group({collective})[0];
}

std::vector<void *> Rank::launch_group(const std::vector<Collective> &collectives)
{
    void *group = start({NCCL_EVENT_GROUP}, context);
    std::vector<void *> handles;

    for (const Collective &each : collectives) {
        nccl_event_v5 event = {NCCL_EVENT_COLLECTIVE, each.call};

        event.collective = {{.sequence = each.sequence,
                             .function = each.function,
                             .count = each.count,
                             .datatype = each.datatype,
                             .channels = each.channels,
                             .algorithm = each.algorithm,
                             .protocol = each.protocol},
                            group};
        handles.push_back(start(event, context));
    }
    for (void *handle : handles)
        stop(handle);
    stop(group);
    return handles;
}

void *Rank::call(const Collective &collective, bool is_captured)
{
    nccl_event_v5 event = {NCCL_EVENT_COLLECTIVE_API};

    event.details.collective_call = {.function = collective.function,
                                     .count = collective.count,
                                     .datatype = collective.datatype,
                                     .is_captured = is_captured};

    void *handle = start(event, context);

    stop(handle);
    return handle;
}

std::vector<void *> Rank::call_p2p(size_t count, bool is_captured)
{
    std::vector<void *> calls(count);

    if (options_.profiler_version == 4)
        return calls;

    nccl_event_v5 event = {NCCL_EVENT_P2P_API, start({NCCL_EVENT_GROUP_API}, context)};

    event.details.p2p_call = {.is_captured = is_captured};
    for (void *&call : calls)
        stop(call = start(event, context));
    stop(start({NCCL_EVENT_KERNEL_LAUNCH, event.parent}, context));
    stop(event.parent);
    return calls;
}

std::vector<void *> Rank::announce_p2p(const std::vector<P2p> &parts, void *const *calls)
{
    void *group = start({NCCL_EVENT_GROUP}, context);
    std::vector<void *> handles;

    for (const P2p &part : parts) {
        nccl_event_v5 event = {NCCL_EVENT_P2P, *calls++};

        event.p2p = {{part.function, nullptr, "ncclInt8", part.bytes, part.peer, 1}, group};
        handles.push_back(start(event, context));
    }
    for (void *handle : handles)
        stop(handle);
    stop(group);
    return handles;
}

std::vector<void *> Rank::launch_p2p(const std::vector<P2p> &parts)
{
    return announce_p2p(parts, call_p2p(parts.size()).data());
}

Op Rank::start_any_op(void *op_context, pid_t pid, void *launch, size_t bytes, size_t chunk_bytes,
                      OpOptions options)
{
    nccl_event_v5 event = {NCCL_EVENT_PROXY_OP, launch};
    const auto steps = static_cast<int>((bytes + chunk_bytes - 1) / chunk_bytes);
    Op op = {op_context, nullptr, bytes, chunk_bytes, options.sender ? options.sender : sender};

    event.details.proxy_op = {pid, options.channel, options.peer, 1, static_cast<int>(chunk_bytes)};
    if (options.receives)
        op.receive = start(event, op_context);
    event.details.proxy_op.steps = steps;
    event.details.proxy_op.is_send = 1;
    op.handle = start(event, op_context);
    return op;
}

Op Rank::start_op(void *launch, size_t bytes, size_t chunk_bytes, OpOptions options)
{
    return start_any_op(context, getpid(), launch, bytes, chunk_bytes, options);
}

Op Rank::start_relayed_op(void *foreign_context, void *launch, size_t bytes, size_t chunk_bytes)
{
    return start_any_op(foreign_context, getpid() + 1, launch, bytes, chunk_bytes,
                        {.peer = 3, .receives = false});
}

bool Rank::try_bare_send(size_t bytes, void *through)
{
    // NCCL leaves a stale request in the slot.
    void *request = &request;

    if (net->io.isend(through ? through : sender, nullptr, bytes, 0, nullptr, nullptr, &request) !=
        NCCL_SUCCESS)
        throw std::runtime_error("isend failed");
    return request != nullptr;
}

bool Rank::try_send(Op &op)
{
    const size_t bytes = std::min(op.left_bytes, op.chunk_bytes);

    while (op.steps.size() < kSlots && op.steps.size() * op.chunk_bytes < op.left_bytes) {
        nccl_event_v5 event = {NCCL_EVENT_PROXY_STEP, op.handle};

        event.details.proxy_step = {op.next_step + static_cast<int>(op.steps.size())};
        op.steps.push_back(start(event, op.context));
        record(op.steps.back(), NCCL_STATE_SEND_GPU_WAIT);
    }
    // The size here is an earlier step's, and must not be believed.
    record(op.steps.front(), NCCL_STATE_SEND_PEER_WAIT, 12345);
    if (op.sender && !try_bare_send(bytes, op.sender))
        return false;
    record(op.steps.front(), NCCL_STATE_SEND_WAIT, bytes);
    stop(op.steps.front());
    op.steps.pop_front();
    op.next_step++;
    op.left_bytes -= bytes;
    return true;
}

void Rank::arrive(Op &op)
{
    if (!op.receive)
        return;

    void *step = start({NCCL_EVENT_PROXY_STEP, op.receive}, op.context);

    record(step, NCCL_STATE_RECEIVE_WAIT);
    record(step, NCCL_STATE_RECEIVE_FLUSH_WAIT);
    stop(step);
    stop(std::exchange(op.receive, nullptr));
}

void Rank::finish(Op &op)
{
    while (op.left_bytes > 0) {
        if (!try_send(op))
            clock_sleep_until(clock_now_ns() + kRetryNs);
    }
    stop(op.handle);
    arrive(op);
}

void Rank::allreduce(size_t bytes, size_t chunk_bytes)
{
    Op op = start_op(launch({.count = bytes / 4}), bytes, chunk_bytes);

    finish(op);
}

PluginTest::PluginTest()
{
    forget_log();
    variables.set("TACTUS_AGENT=" + socket_path());
    variables.set("TACTUS_TRANSPORT=nccl");
    agent.emplace(socket_path());
}

mock_vendor &PluginTest::load_vendor(const std::string &mock)
{
    vendor.emplace(mock_path(mock), scratch.path("libvendor.so"));
    vendor_state().is_sink = true;
    return vendor_state();
}

mock_vendor &PluginTest::wrap(const std::string &mock)
{
    variables.set("TACTUS_TRANSPORT=" + scratch.path("libvendor.so"));
    return load_vendor(mock);
}

mock_vendor &PluginTest::leave_in_place(const std::string &mock)
{
    variables.set("NCCL_NET_PLUGIN=" + scratch.path("libvendor.so"));
    return load_vendor(mock);
}

mock_vendor &PluginTest::vendor_state()
{
    return *vendor->find<mock_vendor>("mock_vendor");
}

Library &PluginTest::plugin()
{
    if (!plugin_)
        plugin_.emplace(kPlugin, scratch.path("libnccl-net-tactus.so"));
    return *plugin_;
}

std::string PluginTest::socket_path() const
{
    return scratch.path("agent.sock");
}

BothWays::BothWays()
{
    GetParam() == Holding::kWrapped ? wrap() : leave_in_place();
}

std::string holding_name(const testing::TestParamInfo<Holding> &info)
{
    return info.param == Holding::kWrapped ? "Wrapped" : "Intercepted";
}
