/*
 * Carries out a scenario's disturbances on a built network: it changes links' capacities, and sends
 * background traffic as UDP at a fixed rate.
 */
#pragma once

#include "testbed/network.h"
#include "testbed/process_group.h"

/* Reshapes the links that are disturbed from the very start. */
bool fault_injector_prepare(const struct scenario *scenario, const struct network *network,
                            struct error *error);

/* Runs each disturbance in a process that ends with it. Their times count from `epoch_ns`. */
bool fault_injector_start(struct process_group *group, const struct scenario *scenario,
                          const struct network *network, int64_t epoch_ns, struct error *error);

/* Sends one disturbance's traffic, and returns when it is over. Call it in a process of its own. */
bool fault_injector_send(const struct disturbance *disturbance, const struct network *network,
                         int64_t epoch_ns, int64_t duration_ns, struct error *error);

/* The part of its capacity that the disturbances leave a fabric's link. Those that overlap
 * multiply. */
double fault_injector_capacity(const struct scenario *scenario, uint32_t link, int64_t time_ns);
