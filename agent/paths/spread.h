/* What a host can do without a scheduler: spread each NIC's subflows evenly over the uplinks. */
#pragma once

#include "agent/paths/tracked.h"

/* The connection's survey must have choices. Subflows that are well placed keep their ports. */
struct subflow_ports spread_connection(const struct tracked_connections *all,
                                       const struct tracked_connection *tracked,
                                       struct random *random);
