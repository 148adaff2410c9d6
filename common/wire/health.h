/* What the scheduler has found wrong with a job, and who is to blame (docs/health.md). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A health names so many ranks, connections or links. It counts further ranks. */
#define HEALTH_MAX_NAMED 16

/* In rising order of gravity. */
enum health_state {
    HEALTH_OK,
    HEALTH_STRAGGLER,
    HEALTH_STALLED,
    HEALTH_STATES,
};

/* The numbers are in messages and recordings: only append. */
enum health_cause {
    HEALTH_NO_CAUSE,

    /* Nothing in the job is at fault. */
    HEALTH_IDLE,      /* no rank is in a collective, and none waits */
    HEALTH_NEIGHBOUR, /* slowed by traffic that is not its own */
    HEALTH_PACING,    /* slowed by our orders, or by an operator's limit */

    /* Of a straggler. */
    HEALTH_LATE_RANK,
    HEALTH_SLOW_NIC,
    HEALTH_SLOW_LINK,

    /* Of a stall. */
    HEALTH_NOT_LAUNCHED,
    HEALTH_MISMATCH, /* a rank launched another kind or size than its peers */
    HEALTH_STOPPED,
    HEALTH_GONE,
    HEALTH_GPU_STUCK, /* it launched the collective, and its GPU never began it */
    HEALTH_DEAD_NIC,
    HEALTH_DEAD_LINK,
    HEALTH_UNEXPLAINED,

    HEALTH_CAUSES,
};

struct health_rank {
    uint32_t rank; /* in the largest communicator that it has */
    const char *host;
    uint32_t pid;    /* as its agent sees it; 0 where unknown */
    const char *gpu; /* its PCI address; "" where unknown */
};

struct health_connection {
    struct health_rank from;
    struct health_rank to;
};

struct health_link {
    const char *name;
};

/* A zeroed one is well. It borrows its lists and texts, as a message does. */
struct health {
    enum health_cause cause;
    double since_s;   /* how long it has lasted */
    double cost;      /* the part of its time that a slowed job loses; 0 where unknown */
    const char *text; /* the same for people. It names no link, and no other job. */
    const struct health_rank *ranks; /* only the culprits */
    size_t rank_count;
    uint32_t more_ranks;
    uint32_t unknown_ranks;                      /* that have no plugin, or a silent agent */
    const struct health_connection *connections; /* that are slow, or move nothing */
    size_t connection_count;
    const struct health_link *links; /* that all of those cross. A tenant is shown none. */
    size_t link_count;
};

enum suspect_kind {
    SUSPECT_HOST,
    SUSPECT_LINK,
    SUSPECT_KINDS,
};

/* A host or a link that jobs have lately blamed. */
struct health_suspect {
    enum suspect_kind kind;
    const char *name;
    enum health_cause cause; /* the latest */
    uint32_t jobs;
    uint32_t tenants;
    double age_s; /* since a job last blamed it */
};

enum health_state health_state_of(enum health_cause cause);

/* Whether a NIC or a link is at fault. */
bool health_blames_network(enum health_cause cause);

/* Stable codes, for JSON and metrics. That of HEALTH_NO_CAUSE is "". */
const char *health_state_code(enum health_state state);
const char *health_cause_code(enum health_cause cause);
const char *suspect_kind_code(enum suspect_kind kind);
