/*
 * Reads a NIC's counters, state and speed from sysfs. A figure whose file is missing is unknown. A
 * read can take milliseconds where the driver asks the firmware.
 */
#pragma once

#include "common/nic/nic.h"
#include "model/counters/port.h"

/* Fills in the reading, but for its time and its pauses. */
void nic_read(const struct nic *nic, const char *root, struct port_reading *reading);

/* Room for every file that a NIC may have. */
#define NIC_FILES 20

/* A NIC's files, kept open between readings. A zeroed one has none open. */
struct nic_files {
    struct sysfs_file each[NIC_FILES];
};

/*
 * Brings a reading up to date. Unless `is_thorough`, a file that was absent is not looked for, and
 * a NIC whose bytes have not moved keeps its other figures.
 */
void nic_read_again(const struct nic *nic, const char *root, struct nic_files *files,
                    bool is_thorough, struct port_reading *reading);
void nic_files_close(struct nic_files *files);
