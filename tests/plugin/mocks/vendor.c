/* Built once for each set of versions, which MOCK_V9 to MOCK_V12 and MOCK_EXTRAS select. */
#include "tests/plugin/mocks/vendor.h"

#include "plugin/exports/export.h"
#include "plugin/nccl/properties.h"
#include "plugin/transport/transport.h"

#include <string.h>

EXPORT struct mock_vendor mock_vendor;

#ifdef MOCK_V10
EXPORT struct nccl_net_v10 ncclNetPlugin_v10;
#endif
#ifdef MOCK_V11
EXPORT struct nccl_net_v11 ncclNetPlugin_v11;
#endif
#ifdef MOCK_V12
EXPORT struct nccl_net_v12 ncclNetPlugin_v12;
#endif

/* A context is the traffic class that it was made for, offset so that it is never NULL. */
#define CONTEXT_OFFSET 1000

/* The last is the first two, fused. */
static const char *const sink_names[] = {"sink0", "sink1", "sink0+sink1"};
static char sinks[3];

static enum nccl_result sink_isend(void *sender, void *data, size_t size, int tag, void *memory,
                                   void *profiler_handle, void **request)
{
    (void)data, (void)size, (void)tag, (void)memory;
    /* The request shows the test which of its arguments arrived. */
    *request = mock_vendor.refuses_sends ? NULL : (profiler_handle ? profiler_handle : sender);
    return mock_vendor.send_result;
}

static enum nccl_result sink_test(void *request, int *done, int *sizes)
{
    (void)request, (void)sizes;
    *done = 1;
    return NCCL_SUCCESS;
}

static enum nccl_result sink_close(void *connection)
{
    (void)connection;
    return NCCL_SUCCESS;
}

static enum nccl_result irecv_consumed(void *receiver, int count, void *request)
{
    (void)receiver, (void)count, (void)request;
    return NCCL_SUCCESS;
}

static struct nccl_net_io make_io(void)
{
    struct nccl_net_io io = tcp_transport.io;

    if (mock_vendor.is_sink) {
        io.isend = sink_isend;
        io.test = sink_test;
        io.close_send = io.close_listen = sink_close;
        io.irecv_consumed = mock_vendor.has_no_options ? NULL : irecv_consumed;
    }
    return io;
}

static bool has_options(void)
{
    return mock_vendor.is_sink && !mock_vendor.has_no_options;
}

static enum nccl_result init(int version, void **context, const struct transport_setup *setup)
{
    void *unused = NULL;

    logger_set(setup->logger);
    *context = (void *)(intptr_t)(setup->traffic_class + CONTEXT_OFFSET);
    if (!mock_vendor.is_sink)
        return tcp_transport.init(&unused, setup);
    mock_vendor.version = version;
    mock_vendor.inits++;
    mock_vendor.communicator = setup->communicator;
    mock_vendor.logger = setup->logger;
    mock_vendor.profiler = setup->profiler;
    return NCCL_SUCCESS;
}

static enum nccl_result devices(int *count)
{
    *count = mock_vendor.has_no_devices ? 0 : (int)sizeof sinks;
    return mock_vendor.is_sink ? NCCL_SUCCESS : tcp_transport.devices(count);
}

static enum nccl_result get_properties_v12(int device, struct nccl_properties_v12 *properties)
{
    *properties = properties_unknown();
    if (!mock_vendor.is_sink)
        return tcp_transport.get_properties(device, properties);
    *properties = (struct nccl_properties_v12){
        .name = mock_vendor.has_one_card ? "sink" : sink_names[device],
        .port = device + 1,
        .speed_mbps = MOCK_VENDOR_SINK_MBPS,
        .max_receives = 8,
        .device_version = 7,
        .fusion = device < 2 ? (struct nccl_fusion_v12){1, {device}}
                             : (struct nccl_fusion_v12){2, {0, 1}},
        .max_p2p_bytes = 1 << 30,
        .max_collective_bytes = 1 << 29,
        .max_multi_requests = 3,
        .rail = 2,
    };
    return NCCL_SUCCESS;
}

static enum nccl_result get_properties_v11(int device, struct nccl_properties_v11 *properties)
{
    struct nccl_properties_v12 newest;
    const enum nccl_result result = get_properties_v12(device, &newest);

    properties_narrow(properties, &newest);
    return result;
}

static enum nccl_result listen_on(void *context, int device, void *handle, void **listener)
{
    (void)context;
    if (!mock_vendor.is_sink)
        return tcp_transport.listen(NULL, device, handle, listener);
    memset(handle, MOCK_VENDOR_HANDLE_BYTE, NCCL_HANDLE_BYTES);
    *listener = &sinks[device];
    return NCCL_SUCCESS;
}

static enum nccl_result connect_to(void *context, int device, void *handle, void **sender,
                                   struct nccl_device_handle **device_handle)
{
    const int traffic_class = (int)(intptr_t)context - CONTEXT_OFFSET;

    if (!mock_vendor.is_sink)
        return tcp_transport.connect(NULL, device, traffic_class, handle, sender, device_handle);
    mock_vendor.traffic_class = traffic_class;
    mock_vendor.connect_handle = handle;
    *sender = &sinks[device];
    return NCCL_SUCCESS;
}

static enum nccl_result fuse_v10(int *device, struct nccl_fusion_v10 *fusion)
{
    mock_vendor.fused_count = fusion->count;
    *device = fusion->devices[fusion->count - 1];
    return NCCL_SUCCESS;
}

static enum nccl_result finalize(void *context)
{
    (void)context;
    if (!mock_vendor.is_sink)
        return tcp_transport.finalize(NULL);
    mock_vendor.finalizes++;
    return NCCL_SUCCESS;
}

static enum nccl_result set_attributes(void *context, struct nccl_net_attributes *attributes)
{
    (void)context;
    mock_vendor.attributes = attributes;
    return NCCL_SUCCESS;
}

#ifdef MOCK_V10
static enum nccl_result get_properties_v10(int device, struct nccl_properties_v10 *properties)
{
    struct nccl_properties_v11 newer;
    const enum nccl_result result = get_properties_v11(device, &newer);

    memcpy(properties, &newer, sizeof *properties);
    return result;
}

static enum nccl_result listen_v10(int device, void *handle, void **listener)
{
    return listen_on(NULL, device, handle, listener);
}

static enum nccl_result connect_v10(int device, struct nccl_net_config *config, void *handle,
                                    void **sender, struct nccl_device_handle **device_handle)
{
    return connect_to((void *)(intptr_t)(config->traffic_class + CONTEXT_OFFSET), device, handle,
                      sender, device_handle);
}

static enum nccl_result init_v10(nccl_logger *logger, nccl_profiler_callback *profiler)
{
    void *context;

    ncclNetPlugin_v10 = (struct nccl_net_v10){
        MOCK_VENDOR_NAME, init_v10,    devices,   get_properties_v10,
        listen_v10,       connect_v10, make_io(), has_options() ? fuse_v10 : NULL,
    };
    return init(10, &context, &(struct transport_setup){0, NCCL_UNSET, logger, profiler});
}

struct nccl_net_v10 ncclNetPlugin_v10 = {.name = MOCK_VENDOR_NAME, .init = init_v10};
#endif

/* Defines the table of v11 or v12, which differ only in the types of two calls. */
#define DEFINE_NEWER_TABLE(version, fuse)                                                        \
    static enum nccl_result init_v##version(void **context, uint64_t communicator,               \
                                            struct nccl_net_config *config, nccl_logger *logger, \
                                            nccl_profiler_callback *profiler)                    \
    {                                                                                            \
        const struct transport_setup setup = {communicator, config->traffic_class, logger,       \
                                              profiler};                                         \
                                                                                                 \
        if (!ncclNetPlugin_v##version.devices)                                                   \
            ncclNetPlugin_v##version = (struct nccl_net_v##version){                             \
                .name = MOCK_VENDOR_NAME,                                                        \
                .init = init_v##version,                                                         \
                .devices = devices,                                                              \
                .get_properties = get_properties_v##version,                                     \
                .listen = listen_on,                                                             \
                .connect = connect_to,                                                           \
                .io = make_io(),                                                                 \
                .fuse_devices = has_options() ? (fuse) : NULL,                                   \
                .finalize = finalize,                                                            \
                .set_attributes = has_options() ? set_attributes : NULL,                         \
            };                                                                                   \
        return init(version, context, &setup);                                                   \
    }                                                                                            \
    struct nccl_net_v##version ncclNetPlugin_v##version = {.name = MOCK_VENDOR_NAME,             \
                                                           .init = init_v##version}

#ifdef MOCK_V11
DEFINE_NEWER_TABLE(11, fuse_v10);
#endif

#ifdef MOCK_V12
static enum nccl_result fuse_v12(int *device, struct nccl_fusion_v12 *fusion)
{
    mock_vendor.fused_count = fusion->count;
    *device = fusion->devices[fusion->count - 1];
    return NCCL_SUCCESS;
}

DEFINE_NEWER_TABLE(12, fuse_v12);
#endif

/* Tactus only looks these up, so a name is all that they need. */
#ifdef MOCK_V9
EXPORT const char *ncclNetPlugin_v9 = MOCK_VENDOR_NAME;
#endif
#ifdef MOCK_EXTRAS
EXPORT const char *ncclCollNetPlugin_v11 = MOCK_VENDOR_NAME;
EXPORT const char *ncclTunerPlugin_v3 = MOCK_VENDOR_NAME;
EXPORT const char *ncclGinPlugin_v13 = MOCK_VENDOR_NAME;
#endif
