/*
 * What agents say of how far each rank has got, for its job's health (docs/health.md). All of it
 * travels in reports that are leaving anyway, unless the scheduler has asked for details.
 *
 * A WORKER is one process's use of one GPU. It has a POSITION in each of its communicators.
 */
#pragma once

#include "common/base/clock.h"
#include "common/gate/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* Once a worker has been quiet for so long, the scheduler has its present positions. */
#define PROGRESS_QUIET_NS (2 * SECOND_NS)

/* A worker's interval is about so long, or as long as an iteration that is longer. */
#define PROGRESS_INTERVAL_NS (1400 * MILLISECOND_NS)

/* So many of its latest launches come with every position. */
#define PROGRESS_USUAL_LAUNCHES 8

/* Of one interval. A worker with more peers tells of those whose tails took longest. */
#define PROGRESS_MAX_TAILS 16

/* A rank that sends to and receives from no more than so many is a stage of a pipeline. */
#define PROGRESS_MAX_NEIGHBOURS 2

/* Bits, for what a position holds only on request. */
enum position_detail {
    DETAIL_LAUNCHES = 1, /* all that its page has kept */
    DETAIL_PEERS = 2,
};

struct report_launch {
    uint64_t shape; /* as in struct page_launch */
    int64_t age_ns; /* before the report's stamp */
};

/* As struct page_peer. */
struct report_peer {
    uint32_t rank;
    uint32_t channel;
    bool is_relaying;
    uint32_t offered;
    uint32_t completed;
    uint32_t posted;
    uint32_t arrived;
    uint32_t consumed;
};

struct report_neighbour {
    uint32_t rank;
};

/* Sent when it opens, gains a peer or closes, and when its worker falls quiet. */
struct report_position {
    uint64_t member;
    uint64_t worker;
    uint32_t rank;
    bool is_closed;
    bool is_unsure; /* its counts cannot be compared with other ranks' */

    uint64_t launch_count;
    uint64_t digest;                      /* of the shapes that its page has kept */
    const struct report_launch *launches; /* the latest, oldest first */
    size_t launch_list_count;

    /* Over a communicator's ranks, these add up to 0 when every send has met its receive. */
    uint64_t p2p_balance;
    const struct report_neighbour *neighbours;
    size_t neighbour_count;

    bool has_network;   /* it has exchanged chunks */
    bool is_in_network; /* some of them are unfinished */

    uint32_t details; /* enum position_detail */
    const struct report_peer *peers;
    size_t peer_count;
};

/* The tails (struct page_peer) that a worker has sent to one rank of a member's communicator. */
struct report_tail {
    uint64_t member;
    uint32_t peer;
    uint64_t bytes;
    int64_t time_ns;
};

/* What a worker has done in some whole iterations. Gaps are as in struct gap_totals. */
struct worker_interval {
    int64_t span_ns; /* 0 where there is no interval */
    uint64_t gap_count;
    int64_t gaps_ns;
    int64_t longest_gap_ns;

    /* These are counted up to the report, so over a slightly different time. */
    int64_t counted_ns;
    uint64_t collectives;
    uint64_t collective_bytes;
    int64_t held_ns;
    int64_t lag_ns; /* by how much its launches came after the first rank's of its host, in all */
};

enum worker_state {
    WORKER_RUNNING,
    WORKER_STOPPED, /* by a signal, a debugger or a freezer */
    WORKER_GONE,    /* its process has ended with communicators open */
    WORKER_STATES,
};

/* Sent with each heartbeat. */
struct report_worker {
    uint64_t worker; /* the agent's number for it */
    uint64_t member; /* any of its own, which names its job */
    enum worker_state state;
    int64_t quiet_ns;        /* since it last launched, sent, received or was held */
    uint32_t interval_count; /* in all, which tells a new scheduler that it has started up */

    /* Only beside a position. */
    uint32_t pid;
    const char *gpu;

    struct worker_interval interval;
    const struct report_tail *tails;
    size_t tail_count;
};
