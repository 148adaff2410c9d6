/*
 * An interface as the TCP transport uses it: what NCCL is told of it, and how its sockets are
 * tuned. A plain value, so a connection keeps its own copy.
 */
#pragma once

#include "common/nic/nic.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/retry.h"

#include <stdint.h>

/* The kernel's limit on the name of a congestion control. */
#define CONGESTION_NAME_BYTES 16

struct tcp_tuning {
    int buffer_bytes;                       /* 0 lets the kernel grow the send buffer */
    int unsent_bytes;                       /* how much of it may wait to be sent */
    char congestion[CONGESTION_NAME_BYTES]; /* empty for the host's default */
};

struct tcp_device {
    struct interface interface;
    struct sysfs_text pci_path;
    int speed_mbps;
    uint32_t goodput_ppm;
    struct tcp_tuning tuning;
    struct retry_policy dial_retries;
};

/* Reads sysfs and the TACTUS_TCP_ variables. A bad value warns and is passed over. */
void tcp_device_describe(struct tcp_device *device, const struct interface *interface);

/* The share of a full Ethernet frame that is TCP payload; 0 for an MTU that cannot be right. */
uint32_t tcp_goodput_ppm(int mtu_bytes, int family);

/* For a sending socket that has not connected yet. What the kernel refuses stays as it was. */
void tcp_device_tune(const struct tcp_device *device, int traffic_class, int fd);
