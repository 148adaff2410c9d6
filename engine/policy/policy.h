/*
 * A policy: a table of functions that sets the speeds of one group of jobs at a time.
 *
 * A group is the jobs that are joined by links which they can overload together. This header is
 * all that a policy sees of them, and but for the oracle it holds only what the daemon can know.
 * The engine owns everything here and calls from its one thread. A policy writes only its own
 * state, the group's scratch space and the two speeds of each communicator.
 */
#pragma once

#include "common/base/error.h"
#include "model/traffic/maxmin.h"

#include <math.h>

/* The speed of no order. */
#define POLICY_FREE INFINITY

struct profile;

struct policy_job {
    uint64_t serial; /* rises with each job added */
    double tenant_weight;
    double weight; /* the same, times its GPUs where the aim is throughput */
    uint32_t gpus;
    size_t running_count; /* of its collectives */
    const struct profile
        *oracle; /* whatever the simulator tells a policy that needs one; else NULL */
    void *state; /* job_state_bytes, zeroed at first and kept from group to group */
};

/* A transfer is shown as a job with one collective, far longer than it will ever need. */
struct policy_transfer {
    double size_s;       /* its real work, at solo speed; 0 where unknown */
    int64_t deadline_ns; /* NEVER_NS for none */
};

/* A communicator, and the collective that it is running or else ran last. */
struct policy_communicator {
    struct policy_job *job;
    void *state;                            /* communicator_state_bytes, likewise */
    const struct policy_transfer *transfer; /* NULL for a job's communicator */

    /* Links are numbered within the group. One that can never be the first to fill is left out. */
    const struct link_load *loads;
    size_t load_count;
    double flow_bytes_per_s; /* its largest flow, at solo speed */
    double sent_bytes_per_s; /* all its flows, at solo speed */
    double top_speed;        /* 1, unless it has been seen not to reach solo speed when it may */
    double burst_loss;       /* the speed that outside traffic denies it for now */

    /* Running means, 0 until known. A cycle is a collective at solo speed and the gap before it. */
    double typical_total_s;
    double typical_cycle_s;
    double queued_part; /* of its collectives, those that were waiting for the one before */

    bool is_running;
    uint64_t ready_serial; /* rises with each collective that becomes ready */
    int64_t ready_ns;
    double total_s;         /* at solo speed */
    double remaining_s;     /* likewise, by the time that an order given now is in force */
    double estimated_speed; /* what the engine takes it to be getting */

    /* Both are POLICY_FREE on entry to decide(). A speed of 0 means as slow as an order can be. */
    double speed;          /* for the running collective */
    double standing_speed; /* for the next, until its own order arrives */
};

struct policy_group {
    struct policy_job **jobs; /* by serial */
    size_t job_count;
    struct policy_communicator **communicators; /* job by job; those that have a pattern */
    size_t communicator_count;
    struct policy_communicator **running; /* by ready_serial */
    size_t running_count;
    size_t link_count;
    double control_delay_s;
    int64_t now_ns;

    /* Scratch, with room for all links and communicators, that keeps nothing between calls. */
    struct maxmin *maxmin;
    struct demand *demands;
};

/* A job's recent past, which outlives a scheduler. None of these is negative. */
struct policy_snapshot {
    double busy_s; /* with a collective ready */
    double idle_s; /* with none */
    double work_s; /* delivered, at solo speed */
    double debt_s; /* that it is owed */
};

/* Every function may be NULL. A policy with no decide() gives no orders. */
struct policy {
    const char *name;
    const char *summary;
    bool needs_oracle;  /* so it cannot run in the daemon */
    bool is_in_network; /* as published it acts in switches or transports, with no control delay */
    bool avoids_unknown_traffic; /* it heeds counters, and leaves alone what it cannot place or pace
                                  */
    bool paces_transfers;        /* else it never sees one, and they run free */
    size_t state_bytes;          /* one zeroed block for each engine, the `state` of every call */
    size_t job_state_bytes;
    size_t communicator_state_bytes;

    /* Releases what the state points to. */
    void (*clear)(void *state);

    /*
     * The group is new, or its jobs or links have changed. The place to allocate: false, for lack
     * of memory, leaves the group alone.
     */
    bool (*regroup)(void *state, const struct policy_group *group);

    /* Time has passed, up to now_ns, with the same collectives running at their reckoned speeds. */
    void (*advance)(void *state, const struct policy_group *group, double elapsed_s);

    /* A collective has become ready, and is now the last of those running. */
    void (*ready)(void *state, const struct policy_group *group,
                  struct policy_communicator *communicator);

    /* Sets speeds. Returns when to be called again if nothing happens before, or NEVER_NS. */
    int64_t (*decide)(void *state, const struct policy_group *group);

    /*
     * A snapshot has been through other hands, so restore() keeps it within what it could have
     * learned.
     */
    struct policy_snapshot (*save)(const struct policy_job *job);
    void (*restore)(struct policy_job *job, const struct policy_snapshot *snapshot);

    /* With an oracle: how long the job must wait before the iteration that it is about to begin. */
    int64_t (*shift_ns)(void *state, const struct policy_group *group, struct policy_job *job);
};

/* The communicator's claim as the network would weigh it, with no speed yet. */
static inline struct demand policy_demand(const struct policy_communicator *communicator)
{
    return (struct demand){.loads = communicator->loads,
                           .load_count = communicator->load_count,
                           .weight = 1 / communicator->flow_bytes_per_s,
                           .limit = communicator->top_speed};
}

static inline double policy_clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

/* The error lists the names that there are. */
const struct policy *policy_find(const char *name, struct error *error);

/* Every policy in turn, from 0; NULL past the last. */
const struct policy *policy_at(size_t index);
