/* The transfers of a replay. */
#pragma once

#include "sim/replay/history.h"
#include "sim/scenario/scenario.h"

/* Call once the scenario has the history's fabric and its jobs. Starts count from `first_ns`. */
bool transfers_replay(struct scenario *scenario, const struct history *history,
                      struct error *error);
