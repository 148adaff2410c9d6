/*
 * What must hold of a simulated site at every instant, whatever is done to it. The checks go by the
 * simulation's own clock and by what is in the pages, and trust nothing that an agent believes.
 */
#pragma once

#include "sim/control/site.h"

#define INVARIANTS_MAX_NODES 32
#define INVARIANTS_MAX_GATES 32 /* of one host */
#define INVARIANTS_MAX_JOBS 8

struct watched_host {
    int64_t newest_order_ns; /* when the newest orders that it has been given were sent */
    /* While it takes orders that are older: its gates as they were. */
    bool takes_stale;
    struct gate gates[INVARIANTS_MAX_GATES];
};

struct watched_job {
    uint64_t collectives;
    int64_t moved_ns;
};

/* Set `site`, and zero the rest. */
struct invariants {
    struct site *site;
    struct watched_host hosts[INVARIANTS_MAX_NODES];
    struct watched_job jobs[INVARIANTS_MAX_JOBS];
    uint64_t stale_orders; /* that agents have been given */
    struct error breach;
};

/* Returns whether they are stale. */
bool invariants_note_orders(struct invariants *invariants, const struct trip *trip);

bool invariants_check(struct invariants *invariants, struct error *error);

/* When the order in the gate was asked for, by the simulation's clock; -1 where none is in force.
 */
int64_t invariants_order_ns(const struct site_agent *agent, const struct gate *gate);
