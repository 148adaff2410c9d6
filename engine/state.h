/*
 * The engine's own state, private to this folder. Each file here calls only those below it:
 *
 *   transfer.c     adds and removes bulk transfers
 *   events.c       takes reports and counters, and calls the policy when a decision is due
 *   engine.c       adds and removes jobs and communicators
 *   pattern.c      adds a collective's connections to the links that they cross
 *   forecaster.c   predicts the gain of jobs whose orders are not sent, with forecast.c
 *   release.c      lifts the orders that are needless
 *   link_meter.c   whether a link's stated capacity is seen to hold jobs back
 *   raise.c        raises the capacity of a link that carries more
 *   awaited.c      when a job will wait for one of its transfers
 *   group.c        which jobs are decided together, and which are not paced
 *   check.c        puts groups under the safety check, which is safety.c and comparison.c
 *   bottlenecks.c  the few links of a group that can fill first
 *   burst_limit.c  how fast a collective can go during a burst of background traffic
 *   progress.c     how far each collective has got, and how fast it can really go
 *   iteration.c    how long an iteration is, and how much slack each collective has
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
#include "engine/iteration.h"
#include "engine/order.h"
#include "engine/policy/policy.h"
#include "engine/safety.h"
#include "engine/steering/steering.h"

/* A link that is asked for no more than this much of its capacity is not overloaded. */
#define FULL_LINK (1 + 1e-9)

/* One pattern's use of one link, as shares of its capacity at solo speed. */
struct link_use {
    struct engine_pattern *pattern;
    double known_share;      /* by the connections that cross it for certain */
    double worst_share;      /* if every connection that may cross it does */
    double mean_share;       /* if those are spread over all their paths */
    double connection_share; /* by the largest of those */
};

/* What a link has been asked for, and has done, in one window. Traffic is seconds at its capacity.
 */
struct link_meter {
    int64_t updated_ns;
    double busy_s;
    double overloaded_s;
    double asked_s; /* in that time */
    double carried_s;
    double lost_s; /* that its collectives were expected to send, and did not */
};

/* Loads in a row that were above a capacity. */
struct excess {
    uint32_t count;
    double least;
};

struct engine_link {
    struct link_use *uses; /* by the pattern's serial */
    size_t use_count;
    size_t use_capacity;
    struct link_state state; /* the estimator's latest */
    uint64_t visit;          /* the last search to reach it */

    bool is_confirmed; /* its capacity has been seen to hold jobs back */
    double raised_bps; /* what it has been seen to carry, where the fabric says less; else 0 */
    bool is_raise_untold;
    struct link_meter meter;
    struct excess metered_excess; /* by jobs' reports */
    struct excess counted_excess; /* by its counters */

    /* What follows from the uses and the state: */
    bool may_overload;          /* by connections that cross it for certain */
    bool can_overload;          /* and that has been confirmed */
    bool may_join_jobs;         /* those belong to more than one job */
    bool joins_jobs;            /* both */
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
    bool has_metered_link;
    struct excess excess; /* of its collectives' speeds over solo speed */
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
    int64_t overdue_ns;        /* when ENDING becomes, or became, OVERDUE */
    double allowed_speed;      /* by its order and its contenders */
    double allowed_work_s;     /* the integral of that */
    double planned_work_s;     /* and of its estimated speed */
    double reported_work_s;    /* done by its last report */
    double reported_planned_s; /* as of that report */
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
    struct past_collective latest; /* its gap is not known until the next is ready */
    struct iteration iteration;
    double work_s;      /* of all its collectives */
    struct order order; /* the latest given, with the speed that applies to its latest collective */
    bool is_changed;    /* it is in the engine's list of those */
    double scratch_share;
};

struct engine_transfer {
    struct engine_job *job;
    double solo_bytes_per_s;  /* at first; a pattern has the latest */
    double earlier_bytes;     /* moved before the engine heard of it */
    bool is_ignored;          /* by the policy */
    struct engine_job *maker; /* or NULL */
    int64_t needed_ns;        /* when that is expected to need it done; or NEVER_NS */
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
    bool has_made_transfers;
    int64_t wrote_ns;                  /* when it last began a checkpoint, or else when it began */
    int64_t write_interval_ns;         /* between its last two */
    struct engine_communicator *timed; /* whose iterations the safety check times */
    struct safety_job safety;
    struct steering_job *steering; /* or NULL */
    uint64_t newest_contender; /* the highest serial among the jobs that it has been grouped with */
    double expected_saved;     /* the mean of its forecasts */
    uint32_t forecast_count;
    int64_t next_forecast_ns;
    bool is_in_forecast; /* that is under way */
    bool is_stale;       /* it is in the engine's list of those */
    uint64_t visit;      /* the last search to reach it */
};

struct group {
    struct policy_group view;
    struct safety_group safety; /* it has no jobs where the group is not checked */
    bool meets_background;      /* some job of it does */
    int64_t review_ns;          /* of that check */
    int64_t step_ns;            /* the least time between decisions; 0 in a small group */
    int64_t decided_ns;
    int64_t decide_ns;  /* when an event, or the policy, wants the next decision */
    struct timer timer; /* that, or a change of phase before it */
};

struct engine {
    const struct fabric *fabric;
    const struct policy *policy;
    void *policy_state;
    enum engine_aim aim;
    int64_t control_delay_ns;
    int64_t now_ns;
    struct random random;
    size_t untold_raise_count;
    int64_t raises_lapse_ns; /* or 0 */
    uint64_t serial;         /* numbers jobs, patterns, collectives and searches */
    uint64_t rebuilt_serial; /* a job with a later visit has been regrouped in this round */

    struct router *router;
    struct estimator *estimator;
    struct steering *steering; /* or NULL */
    struct engine_link *links; /* by the fabric's numbers */
    size_t link_capacity;
    struct link_loads loads; /* of the pattern being added */

    struct engine_job *jobs;
    size_t job_count;
    size_t communicator_count;
    struct timers timers;      /* of groups */
    struct forecast *forecast; /* that is under way, or NULL */
    int64_t forecast_rests_until_ns;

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
