/* Injects a rehearsal's faults into its ranks and links, and undoes them. For use inside a sandbox.
 */
#pragma once

#include "testbed/jobs.h"
#include "testbed/rehearsal/instruction.h"

/* Set the members above `traffic`, and zero the rest. The sandbox's end releases it. */
struct injector {
    struct jobs *jobs;
    int64_t epoch_ns; /* of the scenario's own disturbances */

    struct process_group traffic;
    struct cable_faults *cables;
    uint64_t killed_ranks[LAYOUT_MAX_RANKS]; /* by job, a bit for each */
    bool is_wrecked[LAYOUT_MAX_RANKS];       /* by job: only a restart mends it */
};

/* The instruction must be a fault. A failure leaves the cluster running. */
bool injector_apply(struct injector *injector, const struct instruction *fault,
                    struct error *error);

/* Undoes every fault, and forgets which jobs are wrecked: the caller restarts those. */
bool injector_clear(struct injector *injector, struct error *error);
