/* Links that lose capacity, and background traffic. Only counters tell the engine. */
#pragma once

#include "sim/fluid/world.h"

/* Sets each of the scenario's disturbances to come and go. False when memory runs out. */
bool disturbances_schedule(struct world *world);

/* Fails, naming the link, where the traffic crosses one that dies before `stop_ns`, for good. */
bool disturbances_let_through(const struct scenario *scenario, const struct routed_traffic *routed,
                              int64_t stop_ns, struct error *error);
