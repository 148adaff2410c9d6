/*
 * The part of a rehearsal that is inside the sandbox. It builds the network, starts the agents and
 * the jobs, and then does what standard input says.
 */
#pragma once

#include "testbed/daemons.h"

/* It borrows all that it points to. */
struct cluster_plan {
    const struct scenario *scenario;
    const struct layout *layout;
    struct daemons_plan daemons; /* whose scheduler is running */
    uint64_t seed;
    int exporter_fd; /* from exporter_listen(), or -1 */
};

/* The body of a sandbox. It succeeds at `quit`. `plan` is a struct cluster_plan. */
bool cluster_keep(void *plan, struct error *error);
