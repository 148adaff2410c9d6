/* Turns a transport's device number, which means nothing outside it, into NICs that have names. */
#pragma once

#include "plugin/nccl/net.h"

/* What we ask of a transport. Any version's `get_properties` will do: their heads are alike. */
struct device_source {
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*get_properties)(int device, struct nccl_properties_v12 *properties);
    uint32_t (*goodput_ppm)(int device); /* or NULL */
    bool is_nccl_socket;
};

/*
 * The set of NICs (plugin/observer/nics.h) behind a device: several where NCCL has fused ports.
 * Also puts the transport's other NICs in the page. For set-up only.
 */
uint64_t device_find_nics(const struct device_source *source, int device);
