/* The tables that NCCL finds as its net plugin. Each version of the interface calls the shim. */
#include "plugin/exports/export.h"
#include "plugin/exports/withdraw.h"
#include "plugin/nccl/library.h"
#include "plugin/nccl/properties.h"
#include "plugin/nccl/variable.h"
#include "plugin/shim/shim.h"

#include <string.h>

EXPORT struct nccl_net_v10 ncclNetPlugin_v10;
EXPORT struct nccl_net_v11 ncclNetPlugin_v11;
EXPORT struct nccl_net_v12 ncclNetPlugin_v12;

/* v10 has one context for the process, and never ends it. */
static void *context_v10;

static enum nccl_result get_properties_v11(int device, struct nccl_properties_v11 *properties)
{
    struct nccl_properties_v12 newest;
    const enum nccl_result result = shim_get_properties(device, &newest);

    properties_narrow(properties, &newest);
    return result;
}

static enum nccl_result get_properties_v10(int device, struct nccl_properties_v10 *properties)
{
    struct nccl_properties_v11 newer;
    const enum nccl_result result = get_properties_v11(device, &newer);

    memcpy(properties, &newer, sizeof *properties);
    return result;
}

static enum nccl_result fuse_devices_v10(int *device, struct nccl_fusion_v10 *fusion)
{
    struct nccl_fusion_v12 newest = properties_widen_fusion(fusion);

    return shim_fuse_devices(device, &newest);
}

/*
 * NCCL reads the tables after `init`, and takes a NULL member to mean that the transport lacks that
 * feature. Later communicators find nothing to change, so they write nothing while earlier ones are
 * reading.
 */
static void publish(const struct transport *transport)
{
    static struct transport published;
    struct nccl_net_io io = transport->io;

    if (memcmp(&published, transport, sizeof published) == 0)
        return;
    published = *transport;
    io.isend = shim_isend;
    ncclNetPlugin_v10.name = ncclNetPlugin_v11.name = ncclNetPlugin_v12.name = transport->name;
    ncclNetPlugin_v10.io = ncclNetPlugin_v11.io = ncclNetPlugin_v12.io = io;
    ncclNetPlugin_v10.fuse_devices = ncclNetPlugin_v11.fuse_devices =
        transport->fuse_devices ? fuse_devices_v10 : NULL;
    ncclNetPlugin_v12.fuse_devices = transport->fuse_devices ? shim_fuse_devices : NULL;
    ncclNetPlugin_v11.set_attributes = ncclNetPlugin_v12.set_attributes =
        transport->set_attributes ? shim_set_attributes : NULL;
}

/*
 * Takes the transport's name as soon as we are loaded. Not where we are only the profiler, or were
 * merely preloaded into some shell: there, no vendor's library should be pulled in.
 */
__attribute__((constructor)) static void take_name(void)
{
    const char *net_plugin = setting_text("NCCL_NET_PLUGIN");

    if (net_plugin ? !strstr(net_plugin, "tactus") : library_self_is_global())
        return;

    const struct transport *transport = shim_preview();

    if (transport)
        publish(transport);
}

/*
 * A preloaded copy keeps its tables only if NCCL is told to load no other net plugin. From a list,
 * NCCL then takes the next entry, whose sends we intercept.
 */
__attribute__((constructor)) static void make_way_for_vendor(void)
{
    if (!library_self_is_global())
        return;

    const struct variable plugins = variable_get("NCCL_NET_PLUGIN");

    if (strstr(plugins.text, "tactus") && !strchr(plugins.text, ','))
        return;
    withdraw_export(&ncclNetPlugin_v10);
    withdraw_export(&ncclNetPlugin_v11);
    withdraw_export(&ncclNetPlugin_v12);
}

static enum nccl_result init_v10(nccl_logger *logger, nccl_profiler_callback *profiler)
{
    const struct transport_setup setup = {0, NCCL_UNSET, logger, profiler};

    /* We stay loaded, so NCCL calls again after what it takes for a reload. */
    return context_v10 ? NCCL_SUCCESS : shim_init(&context_v10, 10, &setup, publish);
}

static enum nccl_result listen_v10(int device, void *handle, void **listener)
{
    return shim_listen(context_v10, device, handle, listener);
}

static enum nccl_result connect_v10(int device, struct nccl_net_config *config, void *handle,
                                    void **sender, struct nccl_device_handle **device_handle)
{
    return shim_connect(context_v10, device, config, handle, sender, device_handle);
}

static enum nccl_result init_v11(void **context, uint64_t communicator,
                                 struct nccl_net_config *config, nccl_logger *logger,
                                 nccl_profiler_callback *profiler)
{
    const struct transport_setup setup = {communicator, config ? config->traffic_class : NCCL_UNSET,
                                          logger, profiler};

    return shim_init(context, 11, &setup, publish);
}

static enum nccl_result init_v12(void **context, uint64_t communicator,
                                 struct nccl_net_config *config, nccl_logger *logger,
                                 nccl_profiler_callback *profiler)
{
    const struct transport_setup setup = {communicator, config ? config->traffic_class : NCCL_UNSET,
                                          logger, profiler};

    return shim_init(context, 12, &setup, publish);
}

static enum nccl_result connect_v11(void *context, int device, void *handle, void **sender,
                                    struct nccl_device_handle **device_handle)
{
    return shim_connect(context, device, NULL, handle, sender, device_handle);
}

struct nccl_net_v10 ncclNetPlugin_v10 = {
    .name = LIBRARY_OWN_NAME,
    .init = init_v10,
    .devices = shim_devices,
    .get_properties = get_properties_v10,
    .listen = listen_v10,
    .connect = connect_v10,
};

struct nccl_net_v11 ncclNetPlugin_v11 = {
    .name = LIBRARY_OWN_NAME,
    .init = init_v11,
    .devices = shim_devices,
    .get_properties = get_properties_v11,
    .listen = shim_listen,
    .connect = connect_v11,
    .finalize = shim_finalize,
};

struct nccl_net_v12 ncclNetPlugin_v12 = {
    .name = LIBRARY_OWN_NAME,
    .init = init_v12,
    .devices = shim_devices,
    .get_properties = shim_get_properties,
    .listen = shim_listen,
    .connect = connect_v11,
    .finalize = shim_finalize,
};
