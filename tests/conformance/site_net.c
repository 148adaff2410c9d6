/*
 * A site's net plugin, as a vendor would ship one: net v10 over TCP, with a CollNet and a tuner in
 * the same library. The last two only say that NCCL has called them.
 */
#include "plugin/transport/transport.h"

#include <stdio.h>

static void *context;

static enum nccl_result init(nccl_logger *logger, nccl_profiler_callback *profiler)
{
    const struct transport_setup setup = {0, NCCL_UNSET, logger, profiler};

    logger_set(logger);
    return tcp_transport.init(&context, &setup);
}

static enum nccl_result devices(int *count)
{
    *count = 1;
    return NCCL_SUCCESS;
}

static enum nccl_result get_properties(int device, struct nccl_properties_v10 *properties)
{
    *properties = (struct nccl_properties_v10){
        .name = "site0",
        .pointer_support = NCCL_POINTER_HOST,
        .speed_mbps = 25000,
        .max_receives = 1,
        .fusion = {1, {device}},
        .max_p2p_bytes = INT32_MAX,
    };
    return NCCL_SUCCESS;
}

static enum nccl_result listen_on(int device, void *handle, void **listener)
{
    return tcp_transport.listen(context, device, handle, listener);
}

static enum nccl_result connect_to(int device, struct nccl_net_config *config, void *handle,
                                   void **sender, struct nccl_device_handle **device_handle)
{
    if (config->traffic_class != NCCL_UNSET)
        fprintf(stderr, "site net: traffic class %d\n", config->traffic_class);
    return tcp_transport.connect(context, device, NCCL_UNSET, handle, sender, device_handle);
}

static enum nccl_result init_collnet(void)
{
    fputs("site CollNet: started\n", stderr);
    return NCCL_SUCCESS;
}

static enum nccl_result no_devices(int *count)
{
    *count = 0;
    return NCCL_SUCCESS;
}

static enum nccl_result tune(void)
{
    fputs("site tuner: asked\n", stderr);
    return NCCL_SUCCESS;
}

static enum nccl_result succeed(void)
{
    return NCCL_SUCCESS;
}

#pragma GCC visibility push(default)

struct nccl_net_v10 ncclNetPlugin_v10 = {
    "Site", init, devices, get_properties, listen_on, .connect = connect_to,
};

const void *ncclCollNetPlugin_v10[32] = {"SiteCollNet", init_collnet, no_devices};
const void *ncclTunerPlugin_v4[4] = {"SiteTuner", succeed, tune, succeed};

__attribute__((constructor)) static void complete_table(void)
{
    ncclNetPlugin_v10.io = tcp_transport.io;
}
