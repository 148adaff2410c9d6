/*
 * A fault run: one seed makes up a small cluster whose jobs all contend, and strikes it under the
 * real control, again and again. Each time one to three faults overlap. The invariants are checked
 * at every instant, and coordination must be back in time after the last fault has ended.
 */
#pragma once

#include "tests/sim/faults/fault.h"

#define FAULT_RUN_RECOVERY_NS (2 * SECOND_NS)

/* What the run can do to the product, to show that its checks would notice. */
enum defect {
    DEFECT_NONE,
    DEFECT_OBEYS_STALE_ORDERS,
    DEFECT_STRETCHES_LEASES,
    DEFECT_STARVES_A_JOB,
    DEFECT_NEVER_RECOVERS,
};

struct fault_run {
    uint64_t seed;
    uint64_t fault_count; /* at least so many */
    enum defect defect;
    /* Optional: strikes once with this, a first scheduler and a standby, whatever the seed says. */
    const struct fault *only;
    bool is_verbose;
    /*
     * With the safety check, a rank may rightly have no order, so recovery is not timed. Without
     * it, the policy is otherwise the same.
     */
    bool is_checked;
};

/* Runs add to these. */
struct fault_totals {
    uint64_t counts[FAULT_KINDS];
    int64_t worst_recovery_ns[FAULT_KINDS];
    uint64_t stale_orders;
    uint64_t returns; /* of an agent from a standby to the first scheduler */
    int64_t simulated_ns;
};

/* The error names the seed, the time, the faults in force and what went wrong. */
bool fault_run(const struct fault_run *run, struct fault_totals *totals, struct error *error);
