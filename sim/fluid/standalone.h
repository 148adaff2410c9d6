/* A scenario's standalone transfers, simulated. The run lasts until each has ended or time is up.
 */
#pragma once

#include "sim/fluid/world.h"
#include "sim/results/results.h"

struct standalone_transfers;

/* Schedules them. Borrows the world. NULL when memory runs out. */
struct standalone_transfers *standalone_transfers_create(struct world *world);
void standalone_transfers_destroy(struct standalone_transfers *transfers);

void standalone_transfers_measure(const struct standalone_transfers *transfers,
                                  struct transfer_result *results);
