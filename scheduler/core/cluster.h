/*
 * What the scheduler knows of the cluster. All of it comes from the agents, and can again.
 *
 *   session ---< member >--- communicator >--- job
 *                  |              |
 *                stream           stream
 *
 * access.c admits messages, registry.c keeps who is where, stream.c follows collectives and tells
 * the engine, dispatch.c turns the engine's orders into messages, nics.c finds NICs in the fabric,
 * links.c places what counters say, request.c obeys the operator, settings_sync.c shares what that
 * sets, journal.c records, and query.c and status.c describe. They share these types and one
 * thread, and have no sockets or clock.
 */
#pragma once

#include "analysis/attribution/wall_clock.h"
#include "common/base/collective.h"
#include "common/base/fair_table.h"
#include "common/base/log.h"
#include "common/base/recent.h"
#include "common/rpc/channel.h"
#include "engine/engine.h"
#include "engine/policy/policy.h"
#include "scheduler/admin/settings.h"
#include "scheduler/core/link_stats.h"
#include "scheduler/scheduler.h"

#include <sys/queue.h>

struct named_nics {
    struct named_nic {
        char name[NAME_BYTES];
        uint32_t link; /* of a member's: its number among its host's, or NIC_NO_LINK */
    } * items;
    size_t count;
};

/* One run of one agent. */
struct session {
    uint64_t id;
    struct peer peer;
    char host[NAME_BYTES];
    char own_tenant[NAME_BYTES]; /* as in a report, where the peer is a user with no key */
    uint32_t node;               /* FABRIC_NONE where the fabric lacks the host */
    struct map members;          /* by the agent's number */
    struct fair_table member_shares;
    struct fair_entry share; /* of a tenant's own session; it has ended while it has no members */
    uint64_t serial;
    int64_t first_stamp_ns;
    int64_t stamp_ns; /* by its clock */
    int64_t heard_ns; /* by ours */
    uint64_t garbage;
    uint64_t dropped_events;
    bool is_released;
    bool owes_snapshot;
    bool has_refused_members; /* of tenants that it may not speak for */
    bool lacks_settings;
    bool is_keeper; /* of every job's settings (settings_sync.h) */
    bool wants_policy_snapshots;
    bool has_leases;
    bool is_due; /* it is in the cluster's `due_sessions` */
    LIST_ENTRY(session) due;

    int64_t timeout_ns;      /* it has gone when it has been silent for so long */
    int64_t clock_offset_ns; /* ours less its, as of `offset_taken_ns` */
    int64_t offset_taken_ns;
    struct named_nics listed_nics;
    bool are_nics_given;
    bool lists_rdma;
    bool has_folded_nics; /* its jobs send from two that are one link of the fabric */
    bool needs_nic_review;
    uint32_t nic_count;  /* that it samples */
    bool has_links;      /* its NICs are links of the fabric */
    int64_t measured_ns; /* when they were last read */
    bool wants_sample;
    uint64_t awaited_by; /* a bit for each of the cluster's `queries` */
};

/* As many as a word has bits. */
#define CLUSTER_MAX_QUERIES 64

/* A request for status. */
struct query {
    struct peer peer;
    int64_t asked_ns;
    int64_t oldest_ns;    /* figures of links from before then are left out */
    uint32_t asked_count; /* of agents */
    uint32_t awaited_count;
};

struct stream_pattern {
    struct engine_pattern *handle; /* NULL where there are no flows, or no route for them */
    bool is_current;
    bool is_doubtful;   /* its flows are not all known, or have no route */
    uint64_t record_id; /* 0 once it has changed */
    uint64_t record_chapter;
    int64_t recorded_ns; /* its latest collective */
};

/*
 * A line of collectives that run one after another: what the engine calls a communicator. The
 * members of a communicator share one, and each has its own for send/recv.
 */
struct stream {
    struct communicator *communicator;
    struct cluster_member *sender; /* NULL on the shared one */
    struct engine_communicator *handle;
    struct stream_pattern patterns[COLLECTIVE_KINDS];

    /* The latest collective. */
    uint64_t sequence; /* how many have begun */
    struct report_event collective;
    uint32_t running_count; /* of members */
    int64_t ready_ns;
    int64_t done_ns;
    bool is_open;       /* not yet recorded as done */
    int64_t joined_ns;  /* when the last of its members was ready */
    uint32_t last_node; /* that member's */
    double held_ns;     /* what orders would have cost it on idle links, up to: */
    int64_t held_until_ns;

    /* What the engine has been told of it, and has answered. */
    uint64_t told_sequence;
    uint64_t ready_count;
    double told_progress;
    bool is_in_engine;
    bool is_doubtful; /* as its pattern is */
    struct order order;

    bool is_due;
    TAILQ_ENTRY(stream) due;
};

struct member_sends {
    struct report_send *items;
    size_t count;
    double share; /* their sum */
    double scale; /* the size of its own buffer over that of its stream's collective */
    enum bypass_reason bypass;
};

/* The part of a transfer that is yet to be recorded. Bytes are its member's count at each time. */
struct journal_stretch {
    uint64_t record_id; /* 0 until its first report */
    char peer[NAME_BYTES];
    bool is_write;
    bool is_stalled;
    int64_t due_ns; /* or 0 */
    int64_t from_ns;
    int64_t to_ns;
    uint64_t from_bytes;
    uint64_t to_bytes;
};

/* What makes a member a transfer (transfers.h). */
struct cluster_transfer {
    struct engine_transfer *handle; /* NULL while it is not in the engine */
    struct error obstacle;          /* why not */
    uint64_t size_bytes;            /* as the engine was told */
    int64_t retry_ns;               /* when to look for a route again */
    struct journal_stretch stretch;
};

/* One host's ranks of one communicator. It outlives its session, in case the agent comes back. */
struct cluster_member {
    uint64_t id;
    struct session *session; /* or NULL since `orphaned_ns` */
    int64_t orphaned_ns;
    struct fair_entry share; /* of its session */
    uint64_t described_serial;
    struct communicator *communicator;
    LIST_ENTRY(cluster_member) siblings;
    struct report_rank *ranks;
    size_t rank_count;
    struct named_nics nics;
    uint64_t sending_nics; /* a bit for each that it has sent from */
    uint64_t nic_bps;
    double goodput;
    struct member_sends sends[COLLECTIVE_KINDS];
    struct cluster_transfer *transfer; /* NULL unless it is a transfer */

    struct stream own_stream;
    struct stream *last_stream; /* whose orders it gets */
    uint64_t running_sequence;  /* of `last_stream`; 0 while it is not sending */
    uint64_t
        joined_sequence; /* the latest of its communicator's stream that it has been ready for */

    struct report_totals totals;
    uint64_t sampled_bytes; /* sent as of the cluster's `sampled_ns` */
    double sent_bps;        /* between the last two samples */
    uint32_t sample_count;
};

#define NO_REPORTER UINT32_MAX

struct communicator {
    uint64_t id;
    uint32_t size;
    uint64_t job_run; /* as in its patterns' records; 0 until one is needed */
    struct cluster_job *job;
    LIST_HEAD(, cluster_member) members;
    struct map member_by_rank;
    struct report_totals departed; /* what members that have left had counted */
    struct stream stream;
    struct recent_ids recent; /* by the stream's turns */
    uint32_t reporter; /* while its job is alone: the first rank of the member that reports, or
                         NO_REPORTER */
};

struct cluster_job {
    struct job_key key;
    struct fair_entry share;
    double weight;
    struct map communicators;  /* by id */
    struct engine_job *handle; /* NULL since `ended_ns`, when no agent speaks for it */
    int64_t ended_ns;
    struct report_totals departed; /* the sum over communicators that have ended */
    enum mode mode;
    uint64_t limit_bps;
    bool is_alone;            /* as its members have been told */
    bool has_policy_snapshot; /* to give the engine when the job begins */
    struct policy_snapshot snapshot;
    uint64_t order_count;
    uint64_t sent_serial;     /* of the last message that spoke of it */
    struct error obstacle;    /* why it cannot be coordinated, or "" */
    struct error route_fault; /* what was wrong with its latest doubtful pattern */
    uint32_t doubtful_streams;
    bool is_due;
    TAILQ_ENTRY(cluster_job) due;
};

struct journal {
    int64_t started_ns;
    int64_t started_unix_ns;
    uint64_t chapter;
    size_t link_count; /* recorded in this chapter */
    uint64_t last_pattern_id;
    uint64_t last_job_run;
    int64_t origin_ns; /* as in a start record */
    struct wall_clock wall_clock;
};

struct cluster {
    struct scheduler_options options;
    struct fabric *fabric;
    uint32_t sole_switch; /* where no fabric was given; else FABRIC_NONE */
    struct engine *engine;
    struct map sessions; /* by id */
    struct map jobs;     /* by key */
    struct map quotas;   /* by tenant */
    struct fair_table session_shares;
    struct fair_table job_shares;
    struct settings settings;
    bool has_unsaved_settings;
    struct ctl_setting *kept; /* what keepers are given, borrowing from `settings` */
    size_t kept_count;
    size_t kept_capacity;
    uint64_t kept_digest; /* never 0 */
    size_t keeper_count;
    bool is_standby;            /* an agent of another scheduler has visited it */
    struct settings told_alone; /* by `ctl`, before the agents could bring their copies */
    int64_t alone_ns;           /* when it last had no keeper */
    int64_t ab_test_ends_ns;
    int64_t lag_ns; /* the longest that messages have lately waited */
    uint64_t orders_serial;
    struct journal journal;
    struct link_stats link_stats;
    struct map scrape_faults; /* texts, by the number of their target */
    struct query queries[CLUSTER_MAX_QUERIES];
    uint64_t waiting_queries; /* a bit for each that is in use */
    int64_t now_ns;
    int64_t swept_ns;
    int64_t sampled_ns;

    /* What a batch of reports has changed. Each is dealt with once, however often it changed. */
    TAILQ_HEAD(, cluster_job) due_jobs;
    TAILQ_HEAD(, stream) due_streams;
    LIST_HEAD(, session) due_sessions;

    uint64_t malformed_messages;
    uint64_t dropped_messages;
    uint64_t page_garbage;
    uint64_t dropped_events;

    /* Scratch. */
    struct connection *flows;
    size_t flow_capacity;
    msgpack_zone *zone;
};

/* Between a report and the next settling, a job that has just begun has no handle yet. */
static inline bool cluster_job_runs(const struct cluster_job *job)
{
    return job->handle || !job->share.has_ended;
}

static inline void cluster_touch_job(struct cluster *cluster, struct cluster_job *job)
{
    if (!job->is_due)
        TAILQ_INSERT_TAIL(&cluster->due_jobs, job, due);
    job->is_due = true;
}

static inline void cluster_touch_session(struct cluster *cluster, struct session *session)
{
    if (!session->is_due)
        LIST_INSERT_HEAD(&cluster->due_sessions, session, due);
    session->is_due = true;
}
