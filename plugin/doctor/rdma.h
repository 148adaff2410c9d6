/* What NCCL's own IB transport would make of this host's RDMA ports, worked out from sysfs. */
#pragma once

#include "plugin/doctor/doctor.h"

/* A port has the first of these that applies. */
enum port_status {
    PORT_IS_DOWN,
    PORT_IS_FOREIGN, /* neither InfiniBand nor Ethernet, as EFA is */
    PORT_IS_DISABLED,
    PORT_IS_UNLISTED,
    PORT_LACKS_DEVICE_FILE,
    PORT_LACKS_LIBRARY,
    PORT_IS_USABLE,
    PORT_STATUSES,
};

struct rdma_ports {
    struct nic_text by_status[PORT_STATUSES];
    struct nic_text active;
};

void rdma_ports_find(struct rdma_ports *ports, const struct nccl *nccl);
