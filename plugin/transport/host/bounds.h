/* What both of our transports promise NCCL. */
#pragma once

#include "plugin/nccl/net.h"

/* The buffers of one grouped receive: one for each GPU of a usual host. */
#define MAX_GROUPED 8

/* A sender must be able to fill every buffer of every receive in flight. */
#define MAX_SENDS (NCCL_REQUESTS * MAX_GROUPED)

/* `test` reports sizes as int. NCCL itself sends at most 1 GiB at once. */
#define MAX_MESSAGE_BYTES ((size_t)INT32_MAX)

/* What NCCL assumes of a device that does not tell its speed. */
#define UNKNOWN_SPEED_MBPS 10000

/* How much of a receive buffer a message can use. */
static inline size_t bounds_capacity_bytes(size_t buffer_bytes)
{
    return buffer_bytes < MAX_MESSAGE_BYTES ? buffer_bytes : MAX_MESSAGE_BYTES;
}

static inline void bounds_describe(int device, struct nccl_properties_v12 *properties)
{
    properties->fusion = (struct nccl_fusion_v12){.count = 1, .devices = {device}};
    properties->max_receives = MAX_GROUPED;
    properties->max_p2p_bytes = MAX_MESSAGE_BYTES;
    properties->max_collective_bytes = MAX_MESSAGE_BYTES;
    properties->max_multi_requests = 1;
}
