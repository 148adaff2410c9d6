#include "tests/bench/plugin/driver.h"

#include "common/gate/doorbell.h"
#include "common/gate/page.h"
#include "tests/plugin/mocks/vendor.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener = -1;
static int doorbell = -1;
static struct page *page;
static pid_t own_pid;
static const struct nccl_net_v11 *vendor;

void driver_fail(const char *what)
{
    fprintf(stderr, "the benchmark could not %s\n", what);
    exit(1);
}

const struct nccl_net_v11 *driver_load_vendor(bool is_sink)
{
    const char *left_in_place = getenv("NCCL_NET_PLUGIN");
    void *library = dlopen(left_in_place ? left_in_place : getenv("TACTUS_TRANSPORT"), RTLD_NOW);
    struct mock_vendor *mock = library ? dlsym(library, "mock_vendor") : NULL;

    require(mock, "load the mock vendor");
    mock->is_sink = is_sink;
    vendor = dlsym(library, "ncclNetPlugin_v11");
    return vendor;
}

void driver_listen(void)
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

void driver_drain(void)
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

struct driver driver_start(const char *plugin)
{
    static uint64_t id;
    void *library = dlopen(plugin, RTLD_NOW);
    struct nccl_net_config config = {NCCL_UNSET};
    int mask;

    require(library, "load the plugin");

    struct driver driver = {.net = dlsym(library, "ncclNetPlugin_v11"),
                            .profiler = dlsym(library, "ncclProfiler_v5")};

    own_pid = getpid();
    if (driver.net->init(&driver.net_context, ++id, &config, NULL, NULL) != NCCL_SUCCESS) {
        driver.net = vendor;
        vendor->init(&driver.net_context, id, &config, NULL, NULL);
    }
    driver.profiler->init(&driver.context, id, &mask, "bench", 2, 2, 0, NULL);
    driver_drain();
    return driver;
}

void *driver_start_op(const struct driver *driver, size_t chunk_bytes, int steps)
{
    const struct nccl_profiler_v5 *profiler = driver->profiler;
    struct nccl_event_v5 event = {.type = NCCL_EVENT_GROUP};
    void *group;
    void *launch;
    void *op;

    profiler->start_event(driver->context, &group, &event);
    event.type = NCCL_EVENT_COLLECTIVE;
    event.collective.event = (struct nccl_collective_event){
        .function = "AllReduce",
        .count = chunk_bytes * (size_t)steps / 2,
        .datatype = "ncclBfloat16",
        .channels = 1,
        .algorithm = "RING",
        .protocol = "SIMPLE",
    };
    profiler->start_event(driver->context, &launch, &event);
    profiler->stop_event(launch);
    profiler->stop_event(group);
    event = (struct nccl_event_v5){NCCL_EVENT_PROXY_OP, launch,
                                   .details.proxy_op = {own_pid, 0, 1, steps, (int)chunk_bytes, 1}};
    profiler->start_event(driver->context, &op, &event);
    return op;
}
