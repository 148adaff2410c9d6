/*
 * Steering's own state, private to this folder. Each file here calls only those below it:
 *
 *   setup.c       makes and removes steering and its jobs
 *   describe.c    what `status` says of them
 *   review.c      the loop that reviews each pattern
 *   plan.c        has one pattern balanced, and turns the result into moves
 *   balancer.c    the search for that balance
 *   pattern.c     which connections send together, and how much
 *   health.c      finds slow links, and connections that are slow wherever they go
 *   check.c       compares a job's speed with that on its first ports
 *   binding.c     gives pacing a path through the fabric for each probed one
 *   connection.c  what agents report of connections, and what they are ordered
 *   links.c       the links that probes have shown
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/base/timers.h"
#include "engine/comparison.h"
#include "engine/steering/balancer.h"
#include "engine/steering/steering.h"

#include <sys/queue.h>

/* A link that is slow for two jobs is slow for all. Until then, one job may be wrong or lying. */
#define BLAMED_BY_MANY UINT64_MAX

/* The highest of some rate, lately. */
struct high_water {
    double bps;
    int64_t at_ns;
};

struct steering_link {
    double capacity_bps;
    uint32_t leaf;
    uint64_t hop;

    uint32_t route_changes; /* of a pool: in the paths that connections from its leaf have had */

    /* binding.c: the fabric's uplink that stands for it, or whose reverse does; or FABRIC_NONE */
    uint32_t bound;
    uint32_t bound_port;

    /* Sums over the subflows that cross it: */
    uint32_t subflow_count;
    double peak_bps; /* if all sent at once */
    double mean_bps;
    double gpu_bps;     /* the same, each times its job's GPUs */
    double carried_bps; /* in their latest intervals */

    /* health.c */
    struct high_water carried;
    double fast_bps;            /* of the latest subflow that was not slow */
    int64_t fast_ns;            /* when that interval began */
    int64_t suspected_until_ns; /* a subflow has lately waited on it for no known reason */
    int64_t unsettled_ns;       /* of a pool: when a subflow last came to it, or was moving */
    int64_t slow_until_ns;
    double slow_bps; /* its capacity until then */
    int64_t slow_for_ns;
    uint64_t blamer; /* the serial of the job that found it slow, or BLAMED_BY_MANY */
};

/* What the paths of one connection have in common. A zeroed one can name none. */
struct path_namer {
    uint32_t leaf;
    bool names_ports;
    double capacities_bps[CLIMB_TIERS]; /* of a link at a leaf, and above */
};

struct subflow {
    struct steered_path path;
    double carried_bps;
    uint32_t slow_count; /* of intervals in a row */
    int64_t slow_since_ns;
};

/* The links at a connection's ends. A pool stands for all of a leaf's links in one direction. */
enum {
    END_SENDER_NIC,
    END_RECEIVER_NIC,
    END_SENDER_POOL,
    END_RECEIVER_POOL,
    ENDS,
};

struct steered_connection {
    void *owner;
    uint32_t users; /* the owner, and each pattern that has it */
    uint32_t link;  /* of the fabric */
    uint32_t ends[ENDS];
    enum mobility mobility;
    enum path_knowledge knowledge;
    struct path_namer namer;
    struct steered_path *choices;
    uint32_t choice_count;

    /* Where it is, or will be once it has made its move. */
    struct subflow *subflows;
    uint32_t subflow_count;
    uint32_t move;
    bool is_moving;
    bool is_moved;           /* from its first ports */
    bool is_placed;          /* it has been told those, and is still connecting */
    int64_t moving_since_ns; /* 0 until a review has seen it moving */
    uint64_t balancer_round; /* the latest that has borrowed its choices */
    bool is_listed;
    TAILQ_ENTRY(steered_connection) in_moved;

    struct steering_pattern *pattern; /* that may move it: the smallest that has it; or NULL */
    double peak_bps;
    double mean_bps;
    double gpu_bps;

    /* health.c */
    uint32_t blamed[PATH_HOPS]; /* the links that it left for being slow, until it is seen fast */
    bool is_contradicted;       /* it was no faster for that, so its probes are not believed */
    int64_t random_port_ns;     /* when it may next get a random port */
    int64_t random_port_wait_ns;
};

struct pattern_member {
    struct steered_connection *connection;
    double share;
    uint32_t planned_count; /* of subflows, in the latest plan */
};

struct steering_pattern {
    void *owner;
    struct steering_job *job;
    LIST_ENTRY(steering_pattern) in_job;
    struct pattern_member *members;
    size_t member_count;
    bool has_unsteered;   /* connections between leaves, beside those */
    double nic_bound_bps; /* its size in a second, in bits, as its NICs allow */
    double solo_bps;      /* and as evenly spread paths do; 0 until it has been planned */

    struct timer review;
    int64_t reviewed_ns;
    double duty;        /* its mean rate over that at solo speed */
    double duty_span_s; /* over which that was measured */
    double posted_duty;
    double sent_bytes; /* since its last review */
    double top_bps;    /* the rate of its fastest subflow, lately */

    bool is_changed; /* since it was last planned */
    int64_t changed_ns;
    int64_t planned_ns;
    int64_t pause_ns; /* between plans, while nothing changes */
    uint64_t health_version;
    bool allowed_moves;
    bool has_tried_split;
    double expected_ratio; /* of its time alone to that on random paths; 0 until known */

    bool has_new_paths;
    bool is_listed;
    TAILQ_ENTRY(steering_pattern) in_rerouted;
};

enum check_phase {
    CHECK_STEERED,
    CHECK_SPELL,
    CHECK_BACKED_OFF,
};

struct steering_job {
    uint64_t serial;
    uint32_t gpus;
    bool may_move;
    LIST_HEAD(, steering_pattern) patterns;
    uint64_t move_count;

    /* check.c */
    enum check_phase phase;
    struct comparison comparison;
    double iteration_s;
    int64_t phase_began_ns;
    int64_t unsettled_ns; /* when some of its connections last moved or changed */
    double wait_factor;   /* scales the wait for the next spell, and a back-off */
    bool is_suspect;
};

/* The pattern that is being balanced. */
struct plan {
    struct steering_pattern *pattern; /* NULL while there is none */
    enum {
        PLAN_GATHERING,
        PLAN_BALANCING,
        PLAN_ORDERING,
    } stage;
    size_t done_count;    /* of its members, in this stage */
    size_t ordered_count; /* of the balancer's subflows */
    uint32_t split;       /* the fewest subflows for a connection that can be split; or 0 */
    uint32_t min_split;   /* the fewest that one has which could have more; else MAX_SPLIT */
    double unsplit_peak;
    struct balancer balancer;
};

struct steering {
    const struct fabric *fabric;
    struct random random;
    uint64_t serial;

    struct steering_link *links; /* the first is NO_LINK */
    size_t link_count;
    size_t link_capacity;
    uint32_t *nic_links;    /* by link of the fabric */
    uint32_t (*pools)[2];   /* by node of the fabric: up, and down */
    struct map link_by_key; /* those between switches */
    struct { /* connection.c: the latest that it named. Those to one peer have the same. */
        uint32_t link;
        struct path_namer namer;
        struct probed_path probed[PATH_MAX_CHOICES];
        struct steered_path named[PATH_MAX_CHOICES];
        size_t count;
    } choices;
    uint8_t *tiers;          /* by node of the fabric: its hops from the nearest host */
    uint64_t health_version; /* rises whenever a link is found slow, or is cleared */

    /* binding.c */
    bool *is_bound; /* by link of the fabric; NULL until one is */
    bool *is_named; /* by node: it is in the map below */
    struct map switch_by_hop;

    size_t pattern_count;
    struct timers reviews;
    struct plan plan;
    int64_t rests_until_ns;
    double *nic_shares; /* pattern.c's scratch, by link of the fabric */
    TAILQ_HEAD(, steered_connection) moved;
    TAILQ_HEAD(, steering_pattern) rerouted;
};

static inline bool subflow_is_known(const struct steered_connection *connection,
                                    const struct subflow *subflow)
{
    return subflow->path.links[0] != NO_LINK && !connection->is_contradicted;
}

#define FOR_EACH_MEMBER(name, pattern)                        \
    for (struct pattern_member * (name) = (pattern)->members; \
         (name) && (name) != (pattern)->members + (pattern)->member_count; (name)++)
#define FOR_EACH_SUBFLOW(name, connection)                 \
    for (struct subflow * (name) = (connection)->subflows; \
         (name) && (name) != (connection)->subflows + (connection)->subflow_count; (name)++)
