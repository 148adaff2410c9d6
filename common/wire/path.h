/* What an agent tells the scheduler of connections and their paths, and what it is told back. */
#pragma once

#include "common/base/five_tuple.h"

#include <stdbool.h>
#include <stddef.h>

/* The switches after the sender's own, in a fabric of three tiers. Two tiers have half as many. */
#define PATH_HOPS 4

/* The most paths that one connection is offered. */
#define PATH_MAX_CHOICES 32

/* A source port, and where it leads. */
struct probed_path {
    uint32_t port;
    /* Each is a switch's IPv4 address, or a hash of its IPv6 one. All are 0 where unknown. */
    uint64_t hops[PATH_HOPS];
};

enum path_knowledge {
    PATHS_PROBING,
    PATHS_KNOWN,
    PATHS_ONE_SWITCH, /* joins the two ends, so there is nothing to choose */
    PATHS_UNANSWERED, /* switches do not answer probes */
    PATHS_UNSTEADY,   /* one port takes now this path, now that */
    PATH_KNOWLEDGES,
};

/* A connection that can be steered. Sent when it is new, or any of this changes. */
struct report_connection {
    uint64_t connection; /* the agent's number for it, never used twice in a session */
    const char *nic;     /* as members name it */
    enum mobility mobility;
    bool is_connecting; /* it waits a moment for its first ports */
    bool is_closed;
    bool is_moved; /* from the ports that it connected with */
    uint32_t move; /* the latest that it has made, or given up */
    enum path_knowledge knowledge;
    const struct probed_path *subflows;
    size_t subflow_count;
    bool has_choices; /* else they are as last sent */
    const struct probed_path *choices;
    size_t choice_count;
};

/* What one subflow has sent in an interval, and for how much of it bytes were waiting to arrive. */
struct report_rate {
    uint64_t connection;
    uint32_t subflow;
    int64_t interval_ns;
    uint64_t bytes;
    int64_t busy_ns;
};

/* What a scheduler wants of an agent. */
enum host_steering {
    HOST_DOES_NOT_STEER, /* no probes, and connections go back to their first ports */
    HOST_PROBES,         /* and reports, and obeys moves, but advises none itself */
    HOST_STEERS_ALONE,   /* it spreads new connections, and reports none */
    HOST_IS_STEERED,
    HOST_STEERINGS,
};

/* What steering is doing for a job. Where its connections differ, the last of these counts. */
enum steering_state {
    STEERING_OFF,
    STEERING_NOT_NEEDED,
    STEERING_UNSUPPORTED,
    STEERING_WATCHING,
    STEERING_ACTIVE,
    STEERING_PLACED,
    STEERING_PROBING,
    STEERING_CONTRADICTED,
    STEERING_UNSTEADY,
    STEERING_UNANSWERED,
    STEERING_SPELL,
    STEERING_BACKED_OFF,
    STEERING_STATES,
};

/* Its code in JSON, which may never change; and a sentence that follows the job's name. */
const char *steering_state_code(enum steering_state state);
const char *steering_state_sentence(enum steering_state state);

/* Each ratio is of a time with steering to one without, and is 0 where unknown. */
struct status_steering {
    enum steering_state state;
    uint32_t connections; /* that cross between leaves, and that a transport could steer */
    uint32_t known;       /* of those, on paths that probes have found */
    uint64_t moves;
    double expected_ratio; /* of its collectives, with the fabric to themselves */
    double measured_ratio; /* of its iterations */
    double measured_ci95;
};

/* One subflow, where it is or has been told to go. */
struct status_path {
    const char *tenant;
    const char *host;
    const char *to_leaf;
    uint32_t port;   /* 0 while it is on its way back to its first */
    const char *via; /* the address of the switch above its leaf; "" where it is unknown */
    bool is_moving;
};

/* Sent until the connection reports that `move`. No subflows means back to its first ports. */
struct connection_order {
    uint64_t connection;
    uint32_t move;
    bool is_for_connecting;
    const struct probed_path *subflows; /* only their ports */
    size_t subflow_count;
};
