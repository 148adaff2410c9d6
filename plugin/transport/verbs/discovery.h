/* Finds and opens the RDMA ports that the verbs transport offers to NCCL. For set-up only. */
#pragma once

#include "plugin/transport/verbs/port.h"

/* NCCL's own limit. */
#define MAX_PORTS 32

struct verbs_ports {
    int count;
    struct verbs_port *items[MAX_PORTS];
};

/* Opens the ports that NCCL_IB_HCA admits, with one reference each. Fails where there is none. */
bool verbs_ports_open(struct verbs_ports *ports, struct error *error);
