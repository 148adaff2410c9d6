/* Builds a fabric from the cables of a recording, which may be repeated. */
#pragma once

#include "common/wire/record.h"
#include "model/topology/fabric.h"
#include "model/traffic/connection.h"

/* Which of a fabric's cables is at each port. It is zeroed while the fabric is empty. */
struct cable_index {
    uint32_t *ports; /* by cable */
    size_t port_capacity;
    /* By node and port: those whose port is not their place among the node's links. */
    struct map misplaced;
};

/* A cable's speed only rises. */
bool cables_add(struct fabric *fabric, struct cable_index *index, const struct record_cable *cable,
                struct error *error);
void cables_clear(struct cable_index *index);

/* Whether the node, which may be FABRIC_NONE, is a host with a cable. */
bool cables_has_host(const struct fabric *fabric, uint32_t node);

/* False where the cable of one of its hosts was lost. */
bool cables_find_connection(const struct fabric *fabric, const struct record_flow *record,
                            struct connection *connection);
