/*
 * Chooses a port's source address from its table of GIDs. The table has holes, shows entries that
 * belong to other containers, and changes with the host's addresses, so an index means nothing on
 * another host or at another time. For set-up only.
 */
#pragma once

#include "plugin/transport/verbs/port.h"

struct gid {
    uint8_t index;
    union ibv_gid value;
};

bool gid_choose(const struct verbs_port *port, struct gid *gid, struct error *error);

/* The IP address that a RoCE GID stands for. InfiniBand's read as IPv6. */
union address gid_address(const union ibv_gid *gid);
