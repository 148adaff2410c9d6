/*
 * The byte counters of the simulated links, as the daemon would get them from switches that it
 * scrapes every second: late, and stamped a little wrongly. Agents report hosts' links more often
 * than that, and signs of congestion too, which the simulator's engine goes without. One thread may
 * use them.
 */
#pragma once

#include "sim/fluid/world.h"

/*
 * Meters the world's network from now on, and tells its control. Counters that lag are up to 0.2 s
 * older than their stamps, by switch and by reading, and the engine is not told.
 */
bool counters_start(struct world *world, bool do_lag);
