/*
 * A policy decides how fast each running collective may send. This header is all that it sees, and
 * but for the oracle it holds only what the scheduler daemon can know.
 *
 * A GROUP is the jobs that are joined by links which they can overload together. The engine calls
 * decide() for one group at a time, and turns the speeds that it sets into orders. A SPEED is a
 * fraction of solo speed, which is how fast the collective would go with the fabric to itself. WORK
 * is in seconds at solo speed. A collective at speed s takes s times each of its `loads` from that
 * link, whose capacity is 1.
 *
 * To add a policy:
 *
 * 1. Write engine/policy/shortest.c. This one serves the least work left first:
 *
 *        #include "engine/policy/ranking.h"
 *
 *        static double work_left(const struct policy_communicator *communicator)
 *        {
 *            return communicator->remaining_s;
 *        }
 *
 *        static int64_t decide(void *state, const struct policy_group *group)
 *        {
 *            (void)state;
 *            return ranking_decide(group, work_left);
 *        }
 *
 *        const struct policy policy_shortest = {
 *            .name = "shortest",
 *            .summary = "the least work left first",
 *            .decide = decide,
 *        };
 *
 * 2. Add shortest.c to engine/policy/CMakeLists.txt, and POLICY(shortest) to engine/registry.c.
 * 3. Build, and run `tactus sim traces/lockstep-2.yaml --policy fair,shortest,tactus`.
 *
 * Help texts, `--policy all`, the scheduler, the testbed and the tests then know it. To share links
 * by weight and not by rank, start from engine/baselines/mltcp.c, but leave out its
 * `is_in_network`: with that, the simulator spares a policy the control path.
 *
 * The engine owns everything here and calls from its one thread. A policy writes only its own
 * state, the group's scratch space, each job's `expected_loss` and each communicator's two speeds.
 * It reads no clock and
 * keeps no global, so that the same events always give the same orders.
 */
#pragma once

#include "common/base/clock.h"
#include "engine/order.h"
#include "engine/slack.h"
#include "model/traffic/maxmin.h"

struct profile;

struct policy_job {
    uint64_t serial;      /* rises with each job added */
    double tenant_weight; /* above 0; 1 unless the operator says otherwise */
    double weight;        /* the same, times its GPUs where the aim is throughput */
    uint32_t gpus;
    bool is_shadowed;     /* its orders are not sent */
    size_t running_count; /* of its collectives */
    double expected_loss; /* the part of its time that orders cost it, if the policy can tell */
    const struct profile *oracle; /* for a policy with `needs_oracle`; else NULL */
    void *state; /* job_state_bytes, zeroed at first and kept from group to group */
};

/*
 * A bulk transfer is the one communicator of a job of its own. Its size may be unknown or wrong, so
 * it runs until it is removed, and that communicator's `total_s` and `remaining_s` are infinite.
 */
struct policy_transfer {
    double size_s;       /* its work in all; 0 where unknown */
    double done_s;       /* its work done when an order given now takes effect */
    int64_t deadline_ns; /* NEVER_NS for none */
    int64_t awaited_ns;  /* when its job is expected to wait for it, or began to; or NEVER_NS */
};

/* A communicator, and the collective that it is running or else ran last. */
struct policy_communicator {
    struct policy_job *job;
    void *state;                            /* communicator_state_bytes, kept like a job's */
    const struct policy_transfer *transfer; /* NULL for a job's communicator */

    /* Links are numbered within the group. One that can never be the first to fill is left out. */
    const struct link_load *loads;
    size_t load_count;
    double connection_bytes_per_s; /* its largest connection, at solo speed */
    double sent_bytes_per_s;       /* all its connections, at solo speed */
    double top_speed;  /* 1, unless it has been seen not to reach solo speed when it may */
    double best_speed; /* that it has lately reached; `top_speed` leaves room above it */
    double burst_loss; /* the speed that background traffic denies it for now */

    /* Running means, 0 until known. A cycle is a collective at solo speed and the gap before it. */
    double typical_total_s;
    double typical_cycle_s;

    bool is_sending;       /* it has yet to be reported done */
    bool is_running;       /* and will not be before an order could reach it */
    uint64_t ready_serial; /* rises with each collective that becomes ready */
    int64_t ready_ns;
    double total_s;     /* its work in all; may be 0 */
    double remaining_s; /* its work left when an order given now takes effect; may be 0 */
    struct slack slack;
    double gap_s;           /* from the end of the one before until it was ready */
    double estimated_speed; /* what the engine takes it to be getting */

    /*
     * What decide() sets. Both are ORDER_FREE on entry, which means not paced. A speed of 0 means
     * as slow as an order can be. Links that the speeds overload are shared max-min by the network.
     */
    double speed;          /* for the running collective */
    double standing_speed; /* for the next one, until its own order arrives */
};

struct policy_group {
    struct policy_job **jobs; /* by serial; at least two */
    size_t job_count;
    struct policy_communicator **communicators; /* job by job; those that have sent something */
    size_t communicator_count;
    struct policy_communicator **running; /* by ready_serial; there may be none */
    size_t running_count;
    size_t link_count;
    double control_delay_s; /* from an event to its order taking effect */
    int64_t now_ns;
    /* Above 0 in a large group: advance() and decide() are then called no more often than this. */
    double step_s;
    bool is_free; /* it runs without orders for now, and decide() is not called */

    /* Scratch, with room for all links and communicators, that keeps nothing between calls. */
    struct maxmin *maxmin;
    struct demand *demands;
    struct rank *ranks; /* ranking.h */
    double *link_values;
};

/* A job's recent past, which one scheduler hands to the next. None of these is negative. */
struct policy_snapshot {
    double busy_s; /* with a collective ready */
    double idle_s; /* with none */
    double work_s; /* delivered */
    double debt_s; /* that it is owed */
};

/* A small policy needs only `name`, `summary` and decide(). All else may be left zero. */
struct policy {
    const char *name;    /* for --policy: NAME, of a table called policy_NAME */
    const char *summary; /* one line, for --help */

    /* It reads each job's `oracle` (baselines/profile.h), so it runs only in the simulator. */
    bool needs_oracle;
    /*
     * It models a scheme that acts in switches or transports. The simulator then gives it every
     * ECMP path, every small collective and no control delay, which no real scheduler has.
     */
    bool is_in_network;
    /*
     * The engine heeds link counters for it, and does not pace groups that meet too much traffic
     * which is background, is on unknown ECMP paths, or belongs to a partly covered job.
     */
    bool avoids_unknown_traffic;
    /*
     * Measurement overrules it. It is shown only links that have been seen to hold jobs back, its
     * needless orders are lifted (release.h), and its groups run free while safety.h says so.
     */
    bool is_checked;
    /* It is shown bulk transfers. Otherwise they are not paced. */
    bool paces_transfers;
    /* Connections are moved off ECMP collisions for it (engine/steering/steering.h). */
    bool steers;

    size_t state_bytes; /* one zeroed block for each engine, the `state` of every call */
    size_t job_state_bytes;
    size_t communicator_state_bytes;

    /*
     * Sets speeds. It is called when a group forms, when a collective of it becomes ready or ends,
     * and when a report corrects one's progress. Returns when to be called again if none of that
     * happens first, or NEVER_NS.
     */
    int64_t (*decide)(void *state, const struct policy_group *group);

    /* With `is_checked`: whether the group had better run free for now. It is asked often. */
    bool (*expects_harm)(const struct policy_group *group);

    /*
     * The group is new, or its jobs or links have changed. This is the place to allocate. Returns
     * false for lack of memory, and the group is then not paced.
     */
    bool (*regroup)(void *state, const struct policy_group *group);

    /* Releases what the state points to. */
    void (*clear)(void *state);

    /* Time has passed, up to now_ns, with the same collectives running at their estimated speeds.
     */
    void (*advance)(void *state, const struct policy_group *group, double elapsed_s);

    /* A collective has become ready, and is now the last of those running. */
    void (*ready)(void *state, const struct policy_group *group,
                  struct policy_communicator *communicator);

    /* A snapshot comes back through agents, so restore() must clamp it to what is plausible. */
    struct policy_snapshot (*save)(const struct policy_job *job);
    void (*restore)(struct policy_job *job, const struct policy_snapshot *snapshot);

    /* With an oracle: has paths chosen for its jobs, lowest rank first (sim/fluid/path_oracle.h).
     */
    double (*path_rank)(const struct policy_job *job);

    /* With an oracle: how long the job must wait before the iteration that it is about to begin. */
    int64_t (*shift_ns)(void *state, const struct policy_group *group, struct policy_job *job);
};

/* Times that differ by less are the same: the clock counts whole nanoseconds. */
#define POLICY_ROUNDING_S 2e-9

/* What decide() returns to be called again so long from now. An hour is as good as never. */
static inline int64_t policy_deadline_ns(const struct policy_group *group, double seconds)
{
    return seconds < 3600 ? group->now_ns + llround(seconds * (double)SECOND_NS) : NEVER_NS;
}

/* The communicator's claim for maxmin.h, weighted as the network would, with no speed yet. */
static inline struct demand policy_demand(const struct policy_communicator *communicator)
{
    return (struct demand){.loads = communicator->loads,
                           .load_count = communicator->load_count,
                           .weight = 1 / communicator->connection_bytes_per_s,
                           .limit = communicator->top_speed};
}

static inline double policy_clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}
