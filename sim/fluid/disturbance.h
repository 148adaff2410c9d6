/* Links that lose capacity, and background traffic. Only counters tell the engine. */
#pragma once

#include "sim/fluid/world.h"

struct disturbances;

/* Borrows the world, and sets each of its scenario's disturbances to come and go. */
struct disturbances *disturbances_create(struct world *world);
void disturbances_destroy(struct disturbances *disturbances);

/* Fails, naming the link, where the traffic crosses one that dies before `stop_ns`, for good. */
bool disturbances_let_through(const struct scenario *scenario, const struct routed_traffic *routed,
                              int64_t stop_ns, struct error *error);
