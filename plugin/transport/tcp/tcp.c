/* The TCP transport's table: its devices and listeners. connection.h describes the protocol. */
#include "common/base/units.h"
#include "plugin/transport/tcp/connection.h"
#include "plugin/transport/transport.h"

#include <stdlib.h>

/* NCCL's own figure for sockets; the real limit is the process's descriptors. */
#define MAX_CONNECTIONS 65536

struct listener {
    struct acceptor acceptor; /* passes to the receiver, which leaves it closed here */
    struct interface interface;
};

/* Written only while no communicator uses the transport. */
static struct {
    int users;
    int count;
    struct tcp_device items[MAX_INTERFACES];
} devices;

static const struct tcp_device *find_device(int index)
{
    if (index >= 0 && index < devices.count)
        return &devices.items[index];
    logger_warn("tcp: there is no device %d among %d", index, devices.count);
    return NULL;
}

static void log_device(const struct tcp_device *device)
{
    const int buffer_bytes = device->tuning.buffer_bytes;

    logger_info("tcp on %s (%s): %s, send buffer %s", device->interface.name,
                address_format(&device->interface.address).text,
                units_rate(device->speed_mbps * 1e6).text,
                buffer_bytes ? units_bytes(buffer_bytes).text : "sized by the kernel");
}

static enum nccl_result init(void **context, const struct transport_setup *setup)
{
    (void)context;
    (void)setup;
    if (devices.users == 0) {
        struct interfaces interfaces;
        struct error error;

        if (!interfaces_find(&interfaces, &error))
            return fault_report("tcp", NCCL_SYSTEM_ERROR, &error);
        devices.count = interfaces.count;
        for (int i = 0; i < interfaces.count; i++) {
            tcp_device_describe(&devices.items[i], &interfaces.items[i]);
            log_device(&devices.items[i]);
        }
    }
    devices.users++;
    return NCCL_SUCCESS;
}

static enum nccl_result finalize(void *context)
{
    (void)context;
    if (devices.users > 0)
        devices.users--;
    return NCCL_SUCCESS;
}

static enum nccl_result count_devices(int *count)
{
    *count = devices.count;
    return NCCL_SUCCESS;
}

static enum nccl_result get_properties(int index, struct nccl_properties_v12 *properties)
{
    const struct tcp_device *device = find_device(index);

    if (!device)
        return NCCL_INVALID_ARGUMENT;
    properties->name = device->interface.name;
    properties->pci_path = device->pci_path.text[0] ? device->pci_path.text : NULL;
    properties->guid = (uint64_t)index;
    properties->pointer_support = NCCL_POINTER_HOST;
    properties->speed_mbps = device->speed_mbps;
    properties->max_connections = MAX_CONNECTIONS;
    bounds_describe(index, properties);
    return NCCL_SUCCESS;
}

static uint32_t goodput_ppm(int index)
{
    return index >= 0 && index < devices.count ? devices.items[index].goodput_ppm : 0;
}

static enum nccl_result open_listener(void *context, int index, void *handle, void **opened)
{
    const struct tcp_device *device = find_device(index);
    struct error error;

    (void)context;
    if (!device)
        return NCCL_INVALID_ARGUMENT;

    struct listener *listener = error_allocate(sizeof *listener, &error);

    if (!listener ||
        !acceptor_open(&listener->acceptor, TCP_PROTOCOL, &device->interface, handle, &error)) {
        free(listener);
        return fault_report("tcp", NCCL_SYSTEM_ERROR, &error);
    }
    listener->interface = device->interface;
    *opened = listener;
    return NCCL_SUCCESS;
}

static enum nccl_result accept_sender(void *opened, void **receiver,
                                      struct nccl_device_handle **device_handle)
{
    struct listener *listener = opened;
    struct caller caller;
    struct error error;

    (void)device_handle;
    *receiver = NULL;
    if (listener->acceptor.line.fd < 0) {
        logger_warn("tcp: a listener accepts only one connection");
        return NCCL_INVALID_USAGE;
    }

    const enum progress progress = acceptor_poll(&listener->acceptor, &caller, &error);

    if (progress == PROGRESS_FAILED)
        return fault_report("tcp", NCCL_SYSTEM_ERROR, &error);
    if (progress == PROGRESS_WAITING)
        return NCCL_SUCCESS;
    *receiver = tcp_receiver_create(listener->interface.name, &caller.line, &listener->acceptor);
    if (!*receiver) {
        line_close(&caller.line);
        return fault_report_no_memory("tcp");
    }
    listener->acceptor = (struct acceptor){.line.fd = -1};
    return NCCL_SUCCESS;
}

static enum nccl_result close_listener(void *opened)
{
    struct listener *listener = opened;

    if (listener)
        acceptor_close(&listener->acceptor);
    free(listener);
    return NCCL_SUCCESS;
}

static enum nccl_result connect_sender(void *context, int index, int traffic_class, void *handle,
                                       void **sender, struct nccl_device_handle **device_handle)
{
    const struct tcp_device *device = find_device(index);

    (void)context;
    (void)device_handle;
    if (!device)
        return NCCL_INVALID_ARGUMENT;
    return tcp_sender_connect(device, traffic_class, handle, sender);
}

static enum nccl_result register_memory(void *connection, void *data, size_t size, int type,
                                        void **memory)
{
    (void)connection;
    (void)data;
    (void)size;
    *memory = NULL;
    if (type == NCCL_POINTER_HOST)
        return NCCL_SUCCESS;
    logger_warn("tcp: only host memory can be registered");
    return NCCL_INVALID_ARGUMENT;
}

static enum nccl_result deregister_memory(void *connection, void *memory)
{
    (void)connection;
    (void)memory;
    return NCCL_SUCCESS;
}

/* The processor wrote the bytes, so there is nothing to wait for. */
static enum nccl_result flush(void *receiver, int count, void **data, int *sizes, void **memories,
                              void **request)
{
    (void)receiver;
    (void)count;
    (void)data;
    (void)sizes;
    (void)memories;
    *request = NULL;
    return NCCL_SUCCESS;
}

const struct transport tcp_transport = {
    .name = "Tactus-TCP",
    .init = init,
    .finalize = finalize,
    .devices = count_devices,
    .get_properties = get_properties,
    .listen = open_listener,
    .connect = connect_sender,
    .io.accept = accept_sender,
    .io.register_memory = register_memory,
    .io.deregister_memory = deregister_memory,
    .io.isend = tcp_sender_post,
    .io.irecv = tcp_receiver_post,
    .io.iflush = flush,
    .io.test = request_test,
    .io.close_send = tcp_sender_close,
    .io.close_receive = tcp_receiver_close,
    .io.close_listen = close_listener,
    .goodput_ppm = goodput_ppm,
};
