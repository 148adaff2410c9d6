/*
 * Carries out a scenario's disturbances on a built network: it changes links' capacities, and sends
 * background traffic as UDP at a fixed rate.
 */
#pragma once

#include "testbed/network.h"

/* Reshapes the links that are disturbed from the very start. */
bool fault_injector_prepare(const struct scenario *scenario, const struct network *network,
                            struct error *error);

/*
 * Runs one disturbance, whose times count from `epoch_ns`, and returns when it is over. Call it in
 * a process of its own.
 */
bool fault_injector_run(const struct scenario *scenario, size_t index,
                        const struct network *network, int64_t epoch_ns, struct error *error);
