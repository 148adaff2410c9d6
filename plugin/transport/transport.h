/*
 * A transport moves the bytes: our TCP, our verbs, or a vendor's plugin that we wrap. It knows
 * nothing of collectives or gates. The shim above it decides when `isend` is called, and hands
 * NCCL every other call, and every connection and request, as the transport made it.
 *
 * The rules are those of NCCL's net interface (plugin/nccl/net.h). No call blocks. Each
 * communicator has one thread that connects, registers and closes and another that transfers, and
 * they run at once, even on one connection. A connection may be closed with requests outstanding,
 * and from an exit handler, so a transport has no exit handler or destructor of its own. The
 * library is never unloaded.
 *
 * A transport that fails says why with logger_warn(), once, and returns the result that fits.
 * It reads its settings with setting_text() and setting_number().
 */
#pragma once

#include "plugin/nccl/logger.h"
#include "plugin/nccl/net.h"
#include "plugin/nccl/settings.h"

struct transport_setup {
    uint64_t communicator; /* 0 under net v10, which sets up once for the whole process */
    int traffic_class;     /* or NCCL_UNSET */
    nccl_logger *logger;
    nccl_profiler_callback *profiler;
};

struct transport {
    const char *name; /* what NCCL_NET must match, if it is set */

    /*
     * Called for each communicator, and may be called again after the last `finalize`. Calls of
     * these two never overlap. `init` fails, leaving `*context` alone, where there is no device.
     * A transport that needs no context may leave it NULL, and `finalize` too.
     */
    enum nccl_result (*init)(void **context, const struct transport_setup *setup);
    enum nccl_result (*finalize)(void *context);

    enum nccl_result (*devices)(int *count);
    /* Finds `*properties` zeroed, but for an unknown rail and plane. */
    enum nccl_result (*get_properties)(int device, struct nccl_properties_v12 *properties);

    /* `handle` has NCCL_HANDLE_BYTES. A listener may be closed without ever accepting. */
    enum nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    /*
     * Leaves `*sender` NULL until it is ready; NCCL calls again with the same `handle`, in which
     * the transport may keep its state. `traffic_class` is the communicator's, or NCCL_UNSET.
     */
    enum nccl_result (*connect)(void *context, int device, int traffic_class, void *handle,
                                void **sender, struct nccl_device_handle **device_handle);
    struct nccl_net_io io;

    /* The rest may be NULL. */
    enum nccl_result (*fuse_devices)(int *device, struct nccl_fusion_v12 *fusion);
    enum nccl_result (*set_attributes)(void *context, struct nccl_net_attributes *attributes);
    /* Payload per million bytes on this device's wire; 0 where unknown. */
    uint32_t (*goodput_ppm)(int device);
};

extern const struct transport tcp_transport;
extern const struct transport verbs_transport;
