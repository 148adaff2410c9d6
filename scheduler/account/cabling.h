/* Builds a fabric from the cables of a recording, which may be repeated. */
#pragma once

#include "common/fabric/fabric.h"
#include "common/wire/record.h"

/* `cables` is a map of the caller's, empty while the fabric is. A cable's speed only rises. */
bool cabling_take(struct fabric *fabric, struct map *cables, const struct record_cable *cable,
                  struct error *error);

/* Whether the node, which may be FABRIC_NONE, is a host with a cable. */
bool cabling_has_host(const struct fabric *fabric, uint32_t node);

/* False where the cable of one of its hosts was lost. */
bool cabling_place_flow(const struct fabric *fabric, const struct record_flow *record,
                        struct flow *flow);
