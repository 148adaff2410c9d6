/*
 * The shim is our net plugin: one implementation behind all versions of NCCL's net interface.
 *
 * It picks a transport, and notes which NICs each connection uses. Of the data calls, only `isend`
 * passes through it, on the way to plugin/observer/hold.h. NCCL makes the others straight to the
 * transport.
 */
#pragma once

#include "plugin/transport/transport.h"

/*
 * Picks the transport, for its name: NCCL compares that with NCCL_NET before it calls `init`.
 * NULL where the bytes are left to NCCL.
 */
const struct transport *shim_preview(void);

/*
 * Fails, without touching `*context`, where the bytes are left to NCCL, which then takes its next
 * plugin or its own transports. On success, calls `publish` with the transport, whose table
 * is now complete; those calls never overlap.
 */
enum nccl_result shim_init(void **context, int net_version, const struct transport_setup *setup,
                           void (*publish)(const struct transport *transport));

/* Takes the NULL that NCCL passes after a failed `init`. */
enum nccl_result shim_finalize(void *context);

/* Whether any communicator has our net plugin for its transport. */
bool shim_is_in_use(void);

/* These need a successful shim_init(). */
enum nccl_result shim_devices(int *count);
enum nccl_result shim_get_properties(int device, struct nccl_properties_v12 *properties);
enum nccl_result shim_fuse_devices(int *device, struct nccl_fusion_v12 *fusion);
enum nccl_result shim_set_attributes(void *context, struct nccl_net_attributes *attributes);
enum nccl_result shim_listen(void *context, int device, void *handle, void **listener);
/* `config` is NULL from v11 on, where the context has the traffic class. */
enum nccl_result shim_connect(void *context, int device, const struct nccl_net_config *config,
                              void *handle, void **sender,
                              struct nccl_device_handle **device_handle);
enum nccl_result shim_isend(void *sender, void *data, size_t size, int tag, void *memory,
                            void *profiler_handle, void **request);

/* The wrapped vendor's symbol "FAMILY_vVERSION", or NULL. */
void *shim_vendor_symbol(const char *family, int version);
