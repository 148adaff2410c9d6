#include "plugin/transport/verbs/port.h"

#include "common/base/atomic.h"

#include <stdlib.h>
#include <unistd.h>

/* Around each packet's payload: Ethernet, IPv4, UDP, BTH and ICRC; LRH, BTH, ICRC and VCRC. */
#define ROCE_HEADER_BYTES (14 + 20 + 8 + 12 + 4)
#define INFINIBAND_HEADER_BYTES (8 + 12 + 4 + 2)

struct verbs_port *verbs_port_hold(struct verbs_port *port)
{
    fetch_and_add(&port->references, 1);
    return port;
}

void verbs_port_release(struct verbs_port *port)
{
    if (fetch_and_add(&port->references, -1) > 1 || verbs_port_is_inherited(port))
        return;
    verbs_registry_destroy(&port->registry);
    if (port->domain)
        port->ibv.dealloc_pd(port->domain);
    if (port->context)
        port->ibv.close_device(port->context);
    free(port);
}

bool verbs_port_is_inherited(const struct verbs_port *port)
{
    return port->owner != getpid();
}

bool verbs_port_is_roce(const struct verbs_port *port)
{
    return port->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
}

uint32_t verbs_port_goodput_ppm(const struct verbs_port *port)
{
    const int64_t mtu_bytes = INT64_C(256) << (port->attributes.active_mtu - IBV_MTU_256);
    const int header_bytes = verbs_port_is_roce(port) ? ROCE_HEADER_BYTES : INFINIBAND_HEADER_BYTES;

    return (uint32_t)(mtu_bytes * 1000000 / (mtu_bytes + header_bytes));
}
