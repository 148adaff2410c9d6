/* The NICs that an agent watches: those that the operator names, or else those that are in use. */
#pragma once

#include "common/base/error.h"
#include "common/nic/nic.h"
#include "common/wire/message.h"

/* Stands in a list for a NIC that has a number but is not to be read. */
#define NIC_SKIPPED "-"

/* A NIC's place in the list is its number. A zeroed list is empty. */
struct nic_list {
    struct nic nics[MESSAGE_MAX_NICS];
    size_t count;
};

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
