/* The faults that the chaos run injects into a site. */
#pragma once

#include "tests/chaos/site.h"

/* The target of a fault. Each kind of fault reads only the members that it needs. */
struct target {
    uint32_t daemon;
    size_t job;
    uint32_t rank;
    uint64_t limit_bps; /* a setting to be made meanwhile, unlike any before it */
};

typedef void fault_step(struct site *site, const struct target *target);

struct fault {
    const char *name;
    bool targets_agent; /* or else the target's daemon is the primary */
    bool ends_scheduler;
    fault_step *inject;
    fault_step *repair;
    fault_step *check; /* of its own, once coordination is back; or NULL */
};

#define FAULT_KINDS 18

extern const struct fault faults[FAULT_KINDS];

/*
 * Waits until coordination is back, and returns how long after `end_ns` that was. After repeated
 * freezes of the primary, it must come back at the standby, and a setting must then recall the
 * agents.
 */
int64_t faults_check_recovery(struct site *site, const struct fault *fault, int64_t end_ns);
