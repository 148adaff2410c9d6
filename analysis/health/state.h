/*
 * What is kept of a job's ranks. Private to this folder.
 *
 *   group ---< worker ---< position >--- communicator >--- group
 *
 * A GROUP is the workers that communicators join to each other. Most jobs have one. Workers and
 * communicators are freed only at the start of a review, so a finding may point into them.
 */
#pragma once

#include "analysis/health/site.h"
#include "common/base/map.h"
#include "common/base/name.h"
#include "common/wire/health.h"
#include "common/wire/progress.h"

#include <sys/queue.h>

/* An agent's slowest heartbeat, and as long again. After that its workers are unknown. */
#define SILENT_AFTER_NS (4 * SECOND_NS)

/* The least part of its time that a job must lose for that to be worth a word. */
#define MIN_COST 0.05

struct position {
    struct health_communicator *communicator;
    struct health_worker *worker;
    LIST_ENTRY(position) in_worker;
    struct report_position report; /* it owns the lists; the peers are sorted */
    int64_t heard_ns;
    uint32_t asked_details;
    int64_t asked_ns;
};

/* What an interval says of a worker. */
struct pace_figures {
    double period_s; /* for each gap or, where it has none, each collective */
    double gap_s;    /* the part of that which is its own */
    double longest_gap_s;
    double over_peers; /* late.c: by what part of its time its gaps exceed theirs; else 0 */
    double lag_share;
    double held_share;
    double collective_bytes; /* their mean, which tells one phase of a job from another */
};

/* How fast the tails to one peer have been. */
struct tail_history {
    struct rank_pair pair;
    uint32_t count;
    double usual;        /* the logarithm of their time for each byte */
    double variance;     /* of that */
    double excess;       /* the latest, less the usual */
    double mean_excess;  /* over the last few of these, or else the latest: */
    uint32_t slow_count; /* intervals in a row */
    int64_t slow_since_ns;
    int64_t heard_ns;
};

struct lateness {
    double excess; /* the part of its latest interval by which it was late */
    double variance;
    double score;     /* a cumulative sum of that, as a part of its threshold */
    uint32_t count;   /* of intervals since the score was 0 */
    double cost;      /* a mean of the excess in those */
    double lag_share; /* of its last few intervals */
    int64_t since_ns;
    bool is_late;
    bool is_blamed; /* in the present finding, perhaps for another's lateness */
};

/* A worker's usual pace is the median of so many of its intervals. */
#define PAST_INTERVALS 15

struct worker_pace {
    int64_t span_ns;  /* of the latest interval; 0 until there is one */
    int64_t heard_ns; /* when that came */
    bool is_fresh;    /* no review has seen that */
    struct pace_figures latest;
    struct pace_figures usual; /* the medians of `past` */
    struct pace_figures *past; /* PAST_INTERVALS of them, or NULL */
    uint64_t past_count;       /* of all that were ever put there */
    int64_t kept_ns;           /* when the last was */
    int64_t filled_ns;         /* when there first were so many */
    double slow_period_s;      /* the upper quartile of their periods */
    struct lateness lateness;
    struct tail_history *tails;
    size_t tail_count;
    size_t tail_capacity;
};

/* What one diagnosis of a stall has found of a worker. */
struct worker_marks {
    bool waits;         /* for a launch of another's */
    bool is_in_network; /* it has chunks under way */
    bool is_behind;     /* another waits for a launch of its own */
    bool is_first;      /* and somewhere for those of free workers only */
    bool is_awaited;    /* another waits for its chunks */
    bool owes_send;     /* and not those of a collective */
    bool has_arrivals;  /* that its GPU has not consumed */
    bool has_backlog;   /* of chunks that it could not send */
};

struct worker_key {
    uint64_t session;
    uint64_t number;
};

struct health_worker {
    /* intake.c */
    struct worker_key key;
    char host[NAME_BYTES];
    char gpu[PCI_ADDRESS_BYTES];
    uint32_t pid;
    bool is_trusted;
    LIST_HEAD(, position) positions;
    enum worker_state state;
    int64_t state_since_ns;
    int64_t heard_ns;
    int64_t quiet_ns; /* as of then */
    uint32_t interval_count;
    int64_t pause_ns;   /* how long it was quiet before its latest few reports of movement; or 0 */
    int64_t resumed_ns; /* when that ended */
    uint32_t reports_since_pause;

    /* groups.c */
    struct group *group;
    const struct group *former_group; /* only while groups are built */
    struct health_worker *parent;
    uint32_t rank; /* in the largest of its communicators */
    uint32_t rank_of;
    struct health_communicator *peers; /* whose ranks do the same work; or NULL */
    const void *seen_by;

    struct worker_marks marks;
    bool is_accused;          /* of the present stall */
    int64_t longest_delay_ns; /* patience.c: it has kept others waiting so long, and come back */
    struct worker_pace pace;
};

/* The two values about the middle of some, from which follows the median of all but any one. */
struct middle {
    double lower;
    double upper;
};

struct health_communicator {
    uint64_t id;
    uint32_t size;
    struct map positions; /* by rank */
    bool has_network;     /* as any of those */

    /* groups.c */
    struct health_communicator *next; /* of the group */
    uint32_t host_count;

    /* waits.c, for one diagnosis. */
    bool is_ignored;
    bool is_unsure;
    bool has_waiter;
    bool has_network_waiter;
    bool has_unmet_p2p;
    uint32_t known_count;
    const struct position *furthest; /* of those that wait for a launch; or NULL */

    /* late.c, for one review. */
    bool has_middles;
    struct middle own_share;
    struct middle gap_s;
    struct middle longest_gap_s;
};

struct group {
    /* Not a list, so that a pass over many thousands waits for several cache misses at once. */
    struct health_worker **workers;
    size_t worker_count;
    struct health_communicator *communicators;
    uint32_t size; /* of the largest of those */

    /* As of the present review. */
    uint32_t known_count;
    int64_t quiet_ns; /* for so long all of its known workers are sure to have been quiet */
    int64_t moved_ns;
    double slowdown;     /* the part of its time that it loses against its usual pace */
    double network_loss; /* the part of that which it spends in collectives */
    double held_share;
    double gap_growth;     /* of its median worker, as a part of its time */
    int64_t fresh_span_ns; /* the longest of the intervals that no review has seen */
    bool is_disturbed;     /* what it does now must not become the usual */

    /* Since when each of these has been above MIN_COST; else 0. */
    int64_t network_slow_since_ns;
    int64_t held_since_ns;
};

#define FINDING_TEXT_BYTES 640

struct finding {
    enum health_cause cause;
    int64_t since_ns;
    double cost;
    struct health_worker *workers[HEALTH_MAX_NAMED];
    uint32_t worker_count; /* may be more than it names */
    struct health_worker *connections[HEALTH_MAX_NAMED][2];
    uint32_t connection_count; /* likewise */
    char text[FINDING_TEXT_BYTES];
};

/* The latest waits of a job that ended by themselves. */
#define WAITS_KEPT 4

struct wait_history {
    struct {
        int64_t length_ns;
        int64_t ended_ns;
    } waits[WAITS_KEPT];
    size_t count;
};

struct job_health {
    struct map workers;       /* by key */
    struct map communicators; /* by id */
    size_t position_count;
    int64_t departed_until_ns; /* intake.c: positions that left before then are kept */
    bool needs_grouping;
    bool has_news; /* that may change the diagnosis of a stall */
    struct group *groups;
    size_t group_count;
    struct health_worker **grouped; /* those of one group after those of another */
    size_t grouped_capacity;
    int64_t forgot_ns;
    int64_t now_ns;
    const struct health_site *site; /* during a review */

    /* stall.c */
    struct finding stall;
    uint64_t stall_inputs;  /* a digest of the groups that it was found from */
    int64_t stall_valid_ns; /* until then, unless those change */
    int64_t stalled_ns;     /* when it was first reported; else 0 */
    bool is_usual_wait;     /* if it ends by itself, it is to be learned */
    bool is_start_up_wait;  /* unless it is this */
    struct wait_history waits;
    int64_t compiling_until_ns;

    /* late.c */
    double variance; /* of a worker's excess, over all of them */
    uint64_t variance_count;
    double hiccup_rate; /* the part of all intervals in which a rank is late and then recovers */

    char nic_host[NAME_BYTES]; /* whose NIC was last found slow, while it is; or "" */

    double *values; /* room for one figure of each worker */
    size_t value_capacity;

    /* job_health.c */
    struct finding slowness;
    int64_t slowness_found_ns;
    int64_t cause_changed_ns; /* since when another has been found than that of `slowness`; or 0 */
    struct health current;
    struct health_rank ranks[HEALTH_MAX_NAMED];
    struct health_connection connections[HEALTH_MAX_NAMED];
    char text[FINDING_TEXT_BYTES + 64];
    bool is_trusted;
};

static inline bool worker_is_known(const struct health_worker *worker, int64_t now_ns)
{
    return worker->state == WORKER_GONE || now_ns - worker->heard_ns <= SILENT_AFTER_NS;
}

static inline bool worker_is_live(const struct health_worker *worker, int64_t now_ns)
{
    return worker->state != WORKER_GONE && worker_is_known(worker, now_ns);
}

static inline bool position_has_left(const struct position *position)
{
    return position->report.is_closed || position->worker->state == WORKER_GONE;
}

static inline int64_t position_left_ns(const struct position *position)
{
    return position->report.is_closed ? position->heard_ns : position->worker->state_since_ns;
}

static inline bool position_is_known(const struct position *position, int64_t now_ns)
{
    return position->report.is_closed || worker_is_known(position->worker, now_ns);
}

/* NULL where the rank is unknown. */
static inline struct position *position_of(const struct health_communicator *communicator,
                                           uint32_t rank, int64_t now_ns)
{
    struct position *position = map_get(&communicator->positions, &rank, sizeof rank);

    return position && position_is_known(position, now_ns) ? position : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument. */
#define FOR_EACH_WORKER(worker, group)                                       \
    for (struct health_worker * worker, **worker##_place = (group)->workers; \
         worker##_place < (group)->workers + (group)->worker_count &&        \
         ((worker) = *worker##_place);                                       \
         worker##_place++)

#define FOR_EACH_COMMUNICATOR(communicator, group)                                        \
    for (struct health_communicator *communicator = (group)->communicators; communicator; \
         (communicator) = (communicator)->next)
/* NOLINTEND(bugprone-macro-parentheses) */
