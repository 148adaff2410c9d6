/*
 * A NIC, which is a port of an RDMA device or a network interface, and where sysfs describes it.
 * `root` is as in sysfs.h. Any thread may call.
 */
#pragma once

#include "common/nic/sysfs.h"

#include <stdint.h>

/* IB_DEVICE_NAME_MAX, which is more than an interface's name may have. */
#define NIC_DEVICE_BYTES 64

struct nic {
    char device[NIC_DEVICE_BYTES];
    uint8_t port; /* of an RDMA device; 0 for an interface */
};

struct nic_name {
    char text[NIC_DEVICE_BYTES + 16];
};

struct nic nic_make(const char *device, uint8_t port);

/* Such as "mlx5_0:1" or "eth0". */
struct nic_name nic_name(const struct nic *nic);

/* The folder of its attributes, relative to the root: "class/net/eth0", for example. */
struct sysfs_text nic_folder(const struct nic *nic);

/* The first line of a file in that folder. */
struct sysfs_text nic_attribute(const struct nic *nic, const char *root, const char *file);

/* The speed that the driver states, which may be absurd; 0 where it states none. */
double nic_speed_bps(const struct nic *nic, const char *root);

/* The two halves of nic_speed_bps(), for a caller that keeps the file open. */
const char *nic_speed_file(const struct nic *nic);
double nic_parse_speed_bps(const struct nic *nic, const char *line);

/* The path of its PCI device; empty for a virtual interface. */
struct sysfs_text nic_pci_path(const struct nic *nic, const char *root);

/* The last part of that path, such as "0000:3b:00.0". */
struct nic_name nic_pci_address(const struct nic *nic, const char *root);

/* The interface that shares its cable; empty where there is none, as on InfiniBand. */
struct nic_name nic_interface(const struct nic *nic, const char *root);

/* Calls `visit` for each RDMA port, or else for each interface, whatever its state. */
void nic_visit_all(const char *root, bool is_rdma,
                   void (*visit)(const struct nic *nic, void *context), void *context);
