/* The verbs transport's table: its devices and listeners. connection.h describes the protocol. */
#include "common/base/units.h"
#include "plugin/transport/transport.h"
#include "plugin/transport/verbs/connection.h"
#include "plugin/transport/verbs/discovery.h"

#include <stdlib.h>

struct listener {
    struct acceptor acceptor;
    struct verbs_port *port;
    void *receiver; /* while it is being set up */
};

/* Written only by the first `init` and the last `finalize`. */
static struct verbs_ports ports;
static int users;

static struct verbs_port *find_port(int device)
{
    if (device >= 0 && device < ports.count)
        return ports.items[device];
    logger_warn("verbs: there is no device %d among %d", device, ports.count);
    return NULL;
}

static void log_port(const struct verbs_port *port)
{
    logger_info("verbs (experimental) on %s:%d: %s, %s, GPU memory by DMA-BUF %s, by peer memory "
                "%s; peers meet on %s",
                port->nic.device, port->nic.port, verbs_port_is_roce(port) ? "RoCE" : "InfiniBand",
                units_rate(port->speed_mbps * 1e6).text,
                port->pointer_support & NCCL_POINTER_DMABUF ? "yes" : "no",
                port->pointer_support & NCCL_POINTER_CUDA ? "yes" : "no", port->bootstrap.name);
}

static enum nccl_result init(void **context, const struct transport_setup *setup)
{
    struct error error;

    (void)context;
    (void)setup;
    if (users == 0 && !verbs_ports_open(&ports, &error))
        return fault_report("verbs", NCCL_SYSTEM_ERROR, &error);
    for (int i = 0; users == 0 && i < ports.count; i++)
        log_port(ports.items[i]);
    users++;
    return NCCL_SUCCESS;
}

static enum nccl_result finalize(void *context)
{
    (void)context;
    if (users > 0 && --users == 0) {
        while (ports.count > 0)
            verbs_port_release(ports.items[--ports.count]);
    }
    return NCCL_SUCCESS;
}

static enum nccl_result count_devices(int *count)
{
    *count = ports.count;
    return NCCL_SUCCESS;
}

static enum nccl_result get_properties(int device, struct nccl_properties_v12 *properties)
{
    const struct verbs_port *port = find_port(device);

    if (!port)
        return NCCL_INVALID_ARGUMENT;
    properties->name = port->nic.device;
    properties->pci_path = port->pci_path.text[0] ? port->pci_path.text : NULL;
    properties->guid = port->guid;
    properties->pointer_support = port->pointer_support;
    properties->registration_is_global = 1;
    properties->speed_mbps = port->speed_mbps;
    properties->port = port->port_of_card;
    properties->max_connections = port->max_queue_pairs;
    bounds_describe(device, properties);
    properties->max_p2p_bytes = bounds_capacity_bytes(port->attributes.max_msg_sz);
    properties->max_collective_bytes = properties->max_p2p_bytes;
    return NCCL_SUCCESS;
}

static uint32_t goodput_ppm(int device)
{
    return device >= 0 && device < ports.count ? verbs_port_goodput_ppm(ports.items[device]) : 0;
}

static enum nccl_result open_listener(void *context, int device, void *handle, void **opened)
{
    struct verbs_port *port = find_port(device);
    struct listener *listener;
    struct error error;

    (void)context;
    if (!port)
        return NCCL_INVALID_ARGUMENT;
    listener = error_allocate(sizeof *listener, &error);
    if (!listener ||
        !acceptor_open(&listener->acceptor, VERBS_PROTOCOL, &port->bootstrap, handle, &error)) {
        free(listener);
        return fault_report("verbs", NCCL_SYSTEM_ERROR, &error);
    }
    listener->port = verbs_port_hold(port);
    *opened = listener;
    return NCCL_SUCCESS;
}

static enum nccl_result await_caller(struct listener *listener)
{
    struct caller caller;
    struct error error;
    const enum progress progress = acceptor_poll(&listener->acceptor, &caller, &error);

    if (progress == PROGRESS_FAILED)
        return fault_report("verbs", NCCL_SYSTEM_ERROR, &error);
    if (progress == PROGRESS_DONE &&
        !(listener->receiver = verbs_receiver_create(listener->port, &caller))) {
        line_close(&caller.line);
        return fault_report_no_memory("verbs");
    }
    return NCCL_SUCCESS;
}

static enum nccl_result accept_sender(void *opened, void **receiver,
                                      struct nccl_device_handle **device_handle)
{
    struct listener *listener = opened;
    enum nccl_result result = listener->receiver ? NCCL_SUCCESS : await_caller(listener);
    bool is_ready = false;

    (void)device_handle;
    if (listener->receiver)
        result = verbs_receiver_answer(listener->receiver, &is_ready);
    *receiver = is_ready ? listener->receiver : NULL;
    /* Hanging up at once is what tells the sender. */
    if (result)
        verbs_receiver_close(listener->receiver);
    if (result || is_ready)
        listener->receiver = NULL;
    return result;
}

static enum nccl_result close_listener(void *opened)
{
    struct listener *listener = opened;

    if (!listener)
        return NCCL_SUCCESS;
    verbs_receiver_close(listener->receiver);
    acceptor_close(&listener->acceptor);
    verbs_port_release(listener->port);
    free(listener);
    return NCCL_SUCCESS;
}

static enum nccl_result connect_sender(void *context, int device, int traffic_class, void *handle,
                                       void **sender, struct nccl_device_handle **device_handle)
{
    struct verbs_port *port = find_port(device);

    (void)context;
    (void)device_handle;
    return port ? verbs_sender_connect(port, traffic_class, handle, sender) : NCCL_INVALID_ARGUMENT;
}

/* NCCL tries another way when one fails, so a failure here leaves the connection usable. */
static enum nccl_result register_dmabuf(void *connection, void *data, size_t size, int type,
                                        uint64_t offset, int fd, void **memory)
{
    const struct verbs_endpoint *endpoint = connection;
    const struct verbs_range range = {data, size, type, .dmabuf_fd = fd, .dmabuf_offset = offset};
    struct error error;

    *memory = NULL;
    if (size > 0 && !(*memory = verbs_memory_register(&endpoint->port->registry, &range, &error)))
        return fault_report(endpoint->fault.place, NCCL_SYSTEM_ERROR, &error);
    return NCCL_SUCCESS;
}

static enum nccl_result register_memory(void *connection, void *data, size_t size, int type,
                                        void **memory)
{
    return register_dmabuf(connection, data, size, type, 0, -1, memory);
}

static enum nccl_result deregister_memory(void *connection, void *memory)
{
    const struct verbs_endpoint *endpoint = connection;

    if (memory && !verbs_port_is_inherited(endpoint->port))
        verbs_memory_release(&endpoint->port->registry, memory);
    return NCCL_SUCCESS;
}

const struct transport verbs_transport = {
    .name = "Tactus-Verbs",
    .init = init,
    .finalize = finalize,
    .devices = count_devices,
    .get_properties = get_properties,
    .listen = open_listener,
    .connect = connect_sender,
    .io.accept = accept_sender,
    .io.register_memory = register_memory,
    .io.register_dmabuf = register_dmabuf,
    .io.deregister_memory = deregister_memory,
    .io.isend = verbs_sender_post,
    .io.irecv = verbs_receiver_post,
    .io.iflush = verbs_receiver_flush,
    .io.test = request_test,
    .io.close_send = verbs_sender_close,
    .io.close_receive = verbs_receiver_close,
    .io.close_listen = close_listener,
    .goodput_ppm = goodput_ppm,
};
