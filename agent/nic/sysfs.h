/*
 * A host's NICs as sysfs shows them: RDMA ports and plain interfaces. Containers hide parts of it,
 * so a missing file is never an error: the figure is unknown. A read can take milliseconds where
 * the driver asks the firmware.
 */
#pragma once

#include "common/base/error.h"
#include "model/counters/port.h"

/* Stands in a list for a NIC that has a number but is not to be read. */
#define NIC_SKIPPED "-"

/* IB_DEVICE_NAME_MAX, which is more than an interface's name may have. */
#define NIC_DEVICE_BYTES 64

struct nic {
    char device[NIC_DEVICE_BYTES];
    uint32_t port; /* of an RDMA device; 0 for an interface */
};

/* A NIC's place in the list is its number. A zeroed list is empty. */
struct nic_list {
    struct nic nics[MESSAGE_MAX_NICS];
    size_t count;
};

struct nic_name {
    char text[NIC_DEVICE_BYTES + 16];
};

/* Such as "mlx5_0:1" or "eth0". */
struct nic_name nic_name(const struct nic *nic);

/* Reads "mlx5_0,mlx5_1:2,-,eth0". An RDMA device that sysfs shows means its port 1. */
bool nic_list_parse(struct nic_list *list, const char *text, const char *root, struct error *error);

/* Every RDMA port and then every interface, whatever its state. */
void nic_list_all(struct nic_list *list, const char *root);

/*
 * Adds the RDMA ports that are active or, where there are none, the physical interfaces that are up
 * and know their speed. Keeps the list in order of name. Returns whether it has changed.
 */
bool nic_list_discover(struct nic_list *list, const char *root);

/* The speed of the fastest that is up; 0 where unknown. */
uint64_t nic_list_fastest_bps(const struct nic_list *list, const char *root);

/* Fills in the reading, but for its time and its pauses. */
void nic_read(const struct nic *nic, const char *root, struct port_reading *reading);

/* Room for every file that a NIC may have. */
#define NIC_FILES 20

/* Keeps a NIC's files open, since opening them costs more than reading them. Zero it to begin. */
struct nic_files {
    struct kept_file {
        enum {
            KEPT_CLOSED,
            KEPT_OPEN,
            KEPT_ABSENT
        } state;
        int fd;
    } each[NIC_FILES];
};

/*
 * Brings a reading up to date. Unless `is_thorough`, a file that was absent is not looked for, and
 * a NIC whose bytes have not moved keeps its other figures.
 */
void nic_read_again(const struct nic *nic, const char *root, struct nic_files *files,
                    bool is_thorough, struct port_reading *reading);
void nic_files_close(struct nic_files *files);

/* Such as "0000:3b:00.0"; "" for a virtual interface. */
struct nic_name nic_pci_address(const struct nic *nic, const char *root);

/* The interface that shares its cable; "" where there is none, as on InfiniBand. */
struct nic_name nic_interface(const struct nic *nic, const char *root);
