/*
 * Chooses a port's source address from its table of GIDs. The table has holes, shows entries that
 * belong to other containers, and changes with the host's addresses, so an index means nothing on
 * another host or at another time. For set-up only.
 */
#pragma once

#include "common/base/error.h"
#include "plugin/transport/host/address.h"

#include <infiniband/verbs.h>

struct verbs_port;

/* NCCL_IB_GID_INDEX, NCCL_IB_ROCE_VERSION_NUM, NCCL_IB_ADDR_FAMILY and NCCL_IB_ADDR_RANGE. */
struct gid_settings {
    long index; /* negative to search by the rest */
    long roce_version;
    int family;
    bool has_range;
    union address range;
    union address range_mask;
};

struct gid {
    uint8_t index;
    union ibv_gid value;
};

/* A bad value warns and is passed over. */
struct gid_settings gid_settings_read(void);

bool gid_choose(const struct verbs_port *port, struct gid *gid, struct error *error);

/* The IP address that a RoCE GID stands for. InfiniBand's read as IPv6. */
union address gid_address(const union ibv_gid *gid);
