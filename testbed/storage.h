/* Runs a scenario's reads, writes and standalone transfers, each stream in its own process. */
#pragma once

#include "testbed/network.h"
#include "testbed/process_group.h"
#include "testbed/training/training.h"

/* It borrows all that it points to. */
struct storage_plan {
    const struct scenario *scenario;
    const struct network *network;
    const struct training *jobs;
    uint64_t seed;
    int64_t epoch_ns;
    struct transfer_result *results; /* shared: one for each standalone transfer */
};

/* Those of one job. Each runs until it is killed, or the job stops in the middle of a transfer. */
bool storage_start_streams(struct process_group *group, const struct storage_plan *plan,
                           size_t index, struct error *error);

/* Each standalone transfer runs to its end or the scenario's, and then writes its result. */
bool storage_start_transfers(struct process_group *group, const struct storage_plan *plan,
                             struct error *error);
