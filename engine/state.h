/*
 * The engine's own state, private to this folder. Each file here calls only those below it:
 *
 *   transfer.c     adds and removes bulk transfers
 *   events.c       takes reports and counters, and calls the policy when a decision is due
 *   engine.c       adds and removes jobs and communicators
 *   pattern.c      adds a collective's connections to the links that they cross
 *   group.c        which jobs are decided together, and which are not paced
 *   bottlenecks.c  the few links of a group that can fill first
 *   burst_limit.c  how fast a collective can go during a burst of background traffic
 *   progress.c     how far each collective has got, and how fast it can really go
 *   orders.c       which speeds have changed, and so need an order
 *   view.c         keeps what the policy sees up to date
 *   link.c         who shares each link, and whether they can overload it
 *
 * The engine runs one control delay ahead of the cluster: it counts an order as in force from the
 * time that it gives it. So a collective whose estimated work has run out will end just as an order
 * given now arrives, and its links can be handed on without a gap.
 */
#pragma once

#include "common/base/bypass.h"
#include "common/base/timers.h"
#include "engine/aim.h"
#include "engine/estimator/estimator.h"
#include "engine/order.h"
#include "engine/policy/policy.h"

/* A link that is asked for no more than this much of its capacity is not overloaded. */
#define FULL_LINK (1 + 1e-9)

/* One pattern's use of one link, as shares of its capacity at solo speed. */
struct link_use {
    struct engine_pattern *pattern;
    double known_share;      /* by the connections that cross it for certain */
    double worst_share;      /* if every connection that may cross it does */
    double connection_share; /* by the largest of those */
};

struct engine_link {
    struct link_use *uses; /* by the pattern's serial */
    size_t use_count;
    size_t use_capacity;
    struct link_state state; /* the estimator's latest */
    uint64_t visit;          /* the last search to reach it */

    /* What follows from the uses and the state: */
    bool can_overload;          /* by connections that cross it for certain */
    bool joins_jobs;            /* and those belong to more than one job */
    bool has_hidden_contention; /* several jobs may overload it on ECMP paths that are unknown */
    bool is_probed_by_jobs;     /* its capacity is being probed, and more than one job crosses it */
    enum bypass_reason risk;    /* what may slow its jobs that the engine cannot predict */
};

struct engine_pattern {
    struct engine_communicator *communicator;
    struct engine_pattern *next;
    struct estimator_sender *sender;
    uint64_t serial;
    uint32_t *links; /* of the fabric */
    size_t link_count;
    struct link_load *loads; /* on its group's bottlenecks; there is room for link_count */
    size_t load_count;
    double solo_bytes_per_s;
    double connection_bytes_per_s;
    double sent_bytes_per_s;
    double best_speed; /* that it has lately reached when nothing held it back */
};

enum phase {
    PHASE_IDLE,
    PHASE_RUNNING,
    PHASE_ENDING,  /* expected to end before a new order could reach it; hidden from the policy */
    PHASE_OVERDUE, /* it did not, and runs until it is reported done */
};

/* Of a communicator's running collective. Work is in seconds at solo speed. */
struct progress_estimate {
    enum phase phase;
    int64_t updated_ns;
    int64_t overdue_ns;    /* when ENDING becomes, or became, OVERDUE */
    double allowed_speed;  /* by its order and its contenders */
    double allowed_work_s; /* the integral of that */
    double planned_work_s; /* and of its estimated speed */
    bool is_stalled;
    double stalled_speed; /* all that it then seems able to use */

    /* Since it was last checked for a stall: */
    int64_t window_start_ns;
    double window_start_work_s;
    double window_expected_work_s;
};

/* A stream of work that takes orders: a job's collectives, or else one transfer. */
struct engine_communicator {
    struct policy_communicator view; /* first, so that the view leads back here */
    struct engine_job *job;
    struct engine_communicator *next;
    struct engine_pattern *patterns;
    struct engine_pattern *pattern; /* of its latest collective; NULL only if it has none */
    struct progress_estimate progress;
    struct policy_transfer transfer; /* what `view.transfer` points to, unless that is NULL */
    int64_t idle_since_ns;
    struct order order; /* the latest given, with the speed that applies to its latest collective */
    bool is_changed;    /* it is in the engine's list of those */
    double scratch_share;
};

struct engine_transfer {
    struct engine_job *job;
    double solo_bytes_per_s;
    double earlier_bytes; /* moved before the engine heard of it */
    bool is_ignored;      /* by the policy */
};

struct engine_job {
    struct policy_job view; /* first, likewise */
    struct engine_job *next;
    struct engine_job *prev;
    struct engine_communicator *communicators;
    struct engine_transfer transfer; /* that it stands for, if any */
    struct group *group;             /* NULL while it is not paced, or is stale */
    enum bypass_reason bypass;
    enum bypass_reason risk; /* what may slow it that the engine cannot predict */
    bool meets_background;   /* on a link where counters have lately shown such traffic */
    bool partly_covered;
    bool is_stale;  /* it is in the engine's list of those */
    uint64_t visit; /* the last search to reach it */
};

struct group {
    struct policy_group view;
    bool meets_background; /* some job of it does */
    int64_t decide_ns;     /* when an event, or the policy, wants the next decision */
    struct timer timer;    /* that, or a change of phase before it */
};

struct engine {
    const struct fabric *fabric;
    const struct policy *policy;
    void *policy_state;
    enum engine_aim aim;
    int64_t control_delay_ns;
    int64_t now_ns;
    uint64_t serial;         /* numbers jobs, patterns, collectives and searches */
    uint64_t rebuilt_serial; /* a job with a later visit has been regrouped in this round */

    struct router *router;
    struct estimator *estimator;
    struct engine_link *links; /* by the fabric's numbers */
    size_t link_capacity;
    struct link_loads loads; /* of the pattern being added */

    struct engine_job *jobs;
    size_t job_count;
    size_t communicator_count;
    struct timers timers; /* of groups */

    /* Each of these has room for all jobs or communicators, so that no event can fail. */
    struct engine_job **stale; /* whose group must be worked out again */
    size_t stale_count;
    size_t stale_capacity;
    struct engine_job **members; /* group.c's scratch */
    size_t member_capacity;
    struct engine_communicator **changed; /* whose speeds differ from their order */
    size_t changed_count;
    size_t changed_capacity;
    struct order *orders;
    size_t order_capacity;
    struct maxmin maxmin;
};

static inline struct engine_communicator *communicator_of(struct policy_communicator *view)
{
    return (struct engine_communicator *)view;
}

static inline struct engine_job *job_of(struct policy_job *view)
{
    return (struct engine_job *)view;
}

#define FOR_EACH_COMMUNICATOR(name, job) \
    for (struct engine_communicator * (name) = (job)->communicators; name; (name) = (name)->next)
#define FOR_EACH_PATTERN(name, communicator) \
    for (struct engine_pattern * (name) = (communicator)->patterns; name; (name) = (name)->next)
