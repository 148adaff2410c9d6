/*
 * A vendor's net plugin, for Tactus to wrap. It moves bytes over our TCP transport or, as a sink,
 * takes every send and drops it. Like HPC-X's, it fills in its tables only during `init`.
 * A test finds `mock_vendor` with dlsym(), to steer it and to see what reached it.
 */
#pragma once

#include "plugin/nccl/net.h"

#define MOCK_VENDOR_NAME "Mock Vendor"
#define MOCK_VENDOR_SINK_MBPS 400000
#define MOCK_VENDOR_HANDLE_BYTE 0xa5

struct mock_vendor {
    /* Set by the test. */
    bool is_sink;
    bool has_no_devices;
    bool has_one_card;   /* whose ports all have its name */
    bool has_no_options; /* leaves every optional member NULL */
    bool refuses_sends;  /* as InfiniBand does until the receive is posted */
    enum nccl_result send_result;

    /* Set by a sink. */
    int version; /* of the table whose `init` was called last */
    int inits;
    int finalizes;
    uint64_t communicator;
    nccl_logger *logger;
    nccl_profiler_callback *profiler;
    int traffic_class; /* in force at the last `connect` */
    void *connect_handle;
    int fused_count;
    struct nccl_net_attributes *attributes;
};
