/*
 * Makes a scenario of a recording, so that it can run again under any policy (docs/traces.md).
 */
#pragma once

#include "sim/replay/history.h"
#include "sim/scenario/scenario.h"

/*
 * Fills a scenario that is zeroed but for its notes, and takes the history's fabric for it.
 * Call scenario_clear() whether or not it succeeds.
 */
bool replay_build(struct scenario *scenario, struct history *history, struct error *error);
