/*
 * Which links a connection crosses. A router keeps no tables: it searches from both ends at once,
 * which in a Clos fabric costs little more than listing the answer. So the fabric may grow between
 * calls. A router belongs to one thread, and the fabric must outlive it.
 */
#pragma once

#include "model/topology/fabric.h"
#include "model/traffic/connection.h"

struct router;

struct route_hop {
    uint32_t link;
    double fraction; /* of the connection's bytes; 1 on a link that every path crosses */
};

/* Each link once. Valid until the next call on the router. Empty within one host. */
struct route {
    const struct route_hop *hops;
    size_t hop_count;
};

struct router *router_create(const struct fabric *fabric);
void router_destroy(struct router *router);

const struct fabric *router_fabric(const struct router *router);

/*
 * The connection's own path, where the fabric is ECMP and the path is known; else all shortest
 * paths, split evenly at each switch. Fails where there is none, or no such NIC.
 */
bool router_find(struct router *router, const struct connection *connection, struct route *route,
                 struct error *error);
