/* A scenario's standalone transfers, simulated. The run lasts until each has ended or time is up.
 */
#pragma once

#include "sim/fluid/world.h"
#include "sim/results/results.h"

/* Each fills in its result as it goes, unless `results` is NULL. False when memory runs out. */
bool standalone_transfers_schedule(struct world *world, struct transfer_result *results);
