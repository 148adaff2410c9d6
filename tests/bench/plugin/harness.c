#include "tests/bench/plugin/harness.h"

#include "common/gate/doorbell.h"
#include "common/gate/page.h"
#include "tests/plugin/mocks/vendor.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static int listener = -1;
static int doorbell = -1;
static struct page *page;
static struct plugins plugins;
static const char *vendor_path;

void harness_fail(const char *what)
{
    fprintf(stderr, "the benchmark could not %s (last warning: %s)\n", what,
            plugins_last_warning());
    exit(1);
}

void harness_load(const char *plugin, const char *transport)
{
    struct rank_options options = {.transport = RANK_TRANSPORT_WRAPPED,
                                   .is_quiet = true,
                                   .plugin_path = plugin,
                                   .vendor_path = transport};
    struct error error;

    require(transport, "find a transport");
    if (strcmp(transport, "nccl") == 0) {
        options.transport = RANK_TRANSPORT_NCCL;
        options.vendor_path = getenv("NCCL_NET_PLUGIN");
    }
    vendor_path = options.vendor_path;
    require(vendor_path && plugins_load(&plugins, &options, &error), "load the plugin");
}

const struct nccl_net_v11 *harness_find_vendor(bool is_sink)
{
    void *library = dlopen(vendor_path, RTLD_NOW);
    struct mock_vendor *mock = library ? dlsym(library, "mock_vendor") : NULL;

    require(mock, "load the mock vendor");
    mock->is_sink = is_sink;
    return dlsym(library, "ncclNetPlugin_v11");
}

void harness_listen(void)
{
    struct sockaddr_un address;
    unsigned length;
    struct error error;

    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    require(
        getenv("TACTUS_AGENT") && doorbell_address(doorbell_path(), &address, &length, &error) &&
            bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0,
        "listen at TACTUS_AGENT");
}

void harness_drain(void)
{
    struct error error;
    int page_fd;

    if (listener < 0)
        return;
    if (doorbell < 0)
        doorbell = accept(listener, NULL, NULL);
    require(doorbell_answer(doorbell, &page_fd), "hear from the plugin");
    if (page_fd >= 0)
        page = page_map(page_fd, &error);
    require(page, "map the plugin's page");
    for (uint32_t i = 0; i < page->slot_count; i++) {
        require(page->slots[i].counters.dropped_events == 0, "keep up with the plugin");
        page->slots[i].tail = page->slots[i].head;
    }
}

struct session harness_open(void)
{
    static struct session_identity identity = {.hosts = 2, .ranks = 2};
    struct session session;
    struct error error;

    identity.communicator++;
    require(session_open(&session, &plugins, &identity, &error), "start the plugin");
    harness_drain();
    return session;
}

void harness_connect(const struct session *session, void **sender, void **receiver)
{
    const struct nccl_net_v11 *net = session->net;
    struct nccl_device_handle *device = NULL;
    char handle[NCCL_HANDLE_BYTES];
    void *listening;

    require(!net->listen(session->net_context, 0, handle, &listening), "listen");
    while (!*sender || !*receiver) {
        require(*sender || !net->connect(session->net_context, 0, handle, sender, &device),
                "connect");
        require(*receiver || !net->io.accept(listening, receiver, &device), "accept");
    }
    net->io.close_listen(listening);
}

static void *start_event(const struct session *session, struct nccl_event_v5 *event)
{
    void *handle;

    session->profiler->start_event(session->profiler_context, &handle, event);
    return handle;
}

struct ops harness_start_ops(const struct session *session, size_t chunk_bytes, int steps)
{
    const struct nccl_collective_event allreduce = {
        .function = "AllReduce",
        .count = chunk_bytes * (size_t)steps / 2,
        .datatype = "ncclBfloat16",
        .channels = 1,
        .algorithm = "RING",
        .protocol = "SIMPLE",
    };
    const struct nccl_proxy_op_event send = {
        .peer = 1, .steps = steps, .chunk_bytes = (int)chunk_bytes, .is_send = 1};
    const struct nccl_proxy_op_event receive = {
        .peer = 1, .steps = steps, .chunk_bytes = (int)chunk_bytes};
    void *call = start_event(
        session,
        &(struct nccl_event_v5){
            NCCL_EVENT_COLLECTIVE_API,
            .details.collective_call = {allreduce.function, allreduce.count, allreduce.datatype}});

    session_stop_event(session, call);
    start_event(session, &(struct nccl_event_v5){.type = NCCL_EVENT_KERNEL_LAUNCH});

    void *group = session_start_group(session);
    void *collective =
        start_event(session, &(struct nccl_event_v5){NCCL_EVENT_COLLECTIVE, call,
                                                     .collective = {allreduce, group}});

    session_stop_event(session, collective);
    session_stop_event(session, group);
    return (struct ops){session_start_op(session, collective, send),
                        session_start_op(session, collective, receive)};
}
