/*
 * What the engine knows. Private to this folder:
 *
 *   engine.c   the interface: jobs, communicators, events and orders
 *   transfer.c transfers, each of which is a job with one collective that never ends
 *   pattern.c  from flows to loads on links, and who shares each link
 *   group.c    which jobs are decided together, and which are left alone
 *   links.c    the few links of a group that can fill first
 *   progress.c   how far each collective has got, and how fast it can really go
 *   estimate.h what counters, and the rates achieved, say of each link
 *
 * The engine runs one control delay ahead of the cluster: it reckons with an order from the moment
 * that it gives it. So a collective whose reckoned work has run out will end just as an order given
 * now arrives, and its links can be handed on without a gap.
 */
#pragma once

#include "common/base/timers.h"
#include "engine/engine.h"
#include "engine/estimator/hops.h"
#include "engine/estimator/puzzle.h"
#include "engine/estimator/rate_history.h"
#include "engine/policy/policy.h"
#include "model/traffic/link_loads.h"

/* A link that is asked for no more than this much of its capacity is not overloaded. */
#define FULL_LINK (1 + 1e-9)

/* One pattern's use of one link, as shares of its capacity at solo speed. */
struct link_use {
    struct engine_pattern *pattern;
    double known_share; /* by flows that cross it for certain */
    double worst_share; /* if every hashed flow that may cross it does */
    double flow_share;  /* by the largest of its flows */

    /* The same from the routes alone. The two above close in as counters place the flows. */
    double certain_share;
    double hashed_share; /* by all the flows that may or may not cross it */
    double hashed_odds;  /* that one of them does */
    uint32_t hashed_flows;
    double window_work_s;      /* the pattern's, in the window being judged */
    float work_s[PUZZLE_ROWS]; /* and in those kept */
};

/* What the estimator tells the rest of the engine. A zeroed one changes nothing. */
struct link_verdict {
    double lost;        /* the share of its capacity that jobs cannot have */
    bool has_strangers; /* whose traffic would take what a paced job gave up */
    bool is_counted;
    bool is_down;
    bool is_on_trial;
};

struct engine_link {
    struct link_use *uses; /* by the pattern's serial */
    size_t use_count;
    size_t use_capacity;
    bool can_overload;          /* by flows that cross it for certain */
    bool joins_jobs;            /* and those belong to more than one job */
    bool hides_rivals;          /* hashed flows of several jobs may overload it, unknown to us */
    bool is_in_doubt;           /* it has lately been too small for its jobs, and may be still */
    enum bypass_reason trouble; /* what the engine cannot foresee on it */
    uint64_t visit;
    int64_t burst_until_ns; /* until when strangers are taken to be sending */
    int64_t blind_until_ns; /* until when it may have carried patterns that we do not have */
    struct link_verdict verdict;
    struct estimator_link *estimate; /* NULL until it has a sample */
    struct rate_history *departed;   /* what transfers that have ended put on it; or NULL */
};

/* Some time in which a pattern was sending, and its work then. */
struct stretch {
    double sending_s;
    double done_s;
    double allowed_s; /* by its orders and its known rivals */
    double planned_s; /* the same, less what bursts were expected to take */
};

struct engine_pattern {
    struct engine_communicator *communicator;
    struct engine_pattern *next;
    uint64_t serial;
    uint32_t *links; /* of the fabric */
    size_t link_count;
    struct link_load *loads; /* on its group's links; there is room for link_count */
    size_t load_count;
    double solo_bytes_per_s;
    double flow_bytes_per_s;
    double sent_bytes_per_s;
    double best_speed;   /* that it has lately reached when nothing held it back */
    double proven_speed; /* the most that a whole collective has ever reached */
    struct hops hops;
    struct rate_history history;
    struct stretch stretch;     /* that burst.c has yet to judge */
    int64_t suspect_until_ns;   /* before then, outside traffic may be what slowed it */
    int64_t strangers_found_ns; /* when one of its links last turned out to have some */
};

enum phase {
    PHASE_IDLE,
    PHASE_RUNNING,
    PHASE_ENDING,  /* reckoned to end before a new order could reach it; hidden from the policy */
    PHASE_OVERDUE, /* it did not, and runs until it is reported done */
};

/* The running collective. Work is in seconds at solo speed. */
struct progress_estimate {
    enum phase phase;
    int64_t updated_ns;
    int64_t overdue_ns;    /* when ENDING turns, or turned, into OVERDUE */
    double allowed_speed;  /* by its order and its rivals */
    double allowed_work_s; /* the integral of that */
    bool is_stalled;
    double stalled_speed; /* all that it then seems able to use */

    /* Since progress was last judged: */
    int64_t window_start_ns;
    double window_start_work_s;
    double window_expected_work_s;

    /* As far as the pattern's history has been told: */
    int64_t noted_ns;
    double noted_work_s;
    double noted_allowed_s;
    double unnoted_planned_s; /* the integral of its reckoned speed since */
};

struct engine_communicator {
    struct policy_communicator view; /* first, so that the view leads back here */
    struct engine_job *job;
    struct engine_communicator *next;
    struct engine_pattern *patterns;
    struct engine_pattern *pattern; /* of its latest collective; NULL only if it has none */
    struct progress_estimate progress;
    int64_t idle_since_ns;
    struct order order; /* the latest given, with the speed that applies to its latest collective */
    bool is_touched;
    double scratch_share;
};

struct engine_job {
    struct policy_job view; /* first, likewise */
    struct engine_job *next;
    struct engine_job *previous;
    struct engine_communicator *communicators;
    struct engine_transfer *transfer; /* that it stands for, and owns; or NULL */
    struct group *group;              /* NULL while it is left alone or unsettled */
    enum bypass_reason bypass;
    enum bypass_reason hazard; /* what may slow it that the engine cannot foresee */
    bool meets_strangers;      /* on a link that counters have lately shown them on */
    bool partly_covered;
    bool is_unsettled;
    uint64_t visit;
};

struct group {
    struct policy_group view;
    bool meets_strangers; /* some job of it does */
    int64_t decide_ns;    /* when an event, or the policy, wants the next decision */
    struct timer timer;   /* that, or a change of phase before it */
};

struct engine {
    const struct fabric *fabric;
    const struct policy *policy;
    void *policy_state;
    enum engine_aim aim;
    int64_t control_delay_ns;
    int64_t now_ns;
    uint64_t serial;         /* numbers jobs, patterns, collectives and visits */
    uint64_t settled_serial; /* a job with a later visit has been settled in this round */

    struct router *router;
    struct engine_link *links;
    size_t link_capacity;
    struct link_loads loads; /* of the pattern being added */

    struct engine_job *jobs;
    size_t job_count;
    size_t communicator_count;
    struct timers timers;      /* of groups */
    struct timers link_timers; /* of estimates */

    /* What solving every link's puzzle in every window would lately have cost, for each second. */
    double puzzle_demand;
    int64_t puzzle_demand_ns;

    /* Each of these has room for all jobs or communicators, so that no event can fail. */
    struct engine_job **unsettled; /* whose group is yet to be worked out */
    size_t unsettled_count;
    size_t unsettled_capacity;
    struct engine_job **members; /* group.c's scratch */
    size_t member_capacity;
    struct engine_communicator **touched; /* whose speeds differ from their order */
    size_t touched_count;
    size_t touched_capacity;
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

/* engine.c */

/* The next engine_decide() will order the speeds in the communicator's view, if they are new. */
void engine_touch(struct engine *engine, struct engine_communicator *communicator);

/* pattern.c */

/* Makes this the pattern that the policy sees of its communicator. */
void pattern_show(struct engine_pattern *pattern);

/* The link's users or its verdict have changed, and so may their groups. */
void link_review(struct engine *engine, struct engine_link *link);

/* sample.c */

/* The running collective has been reported to be so far done. */
void estimate_note_work(struct engine *engine, struct engine_communicator *communicator,
                        double fraction);

/* The pattern's history is complete up to this time. */
int64_t estimate_known_until_ns(const struct engine *engine, const struct engine_pattern *pattern);

/* Call before the use is removed. */
void estimate_drop_use(struct engine *engine, struct engine_link *link, const struct link_use *use);

void estimate_review_due(struct engine *engine);

/* burst.c */

/* A group that runs free for a burst is looked at about as often as progress is reported. */
#define BURST_REVIEW_NS (20 * MILLISECOND_NS)

/*
 * Before a decision: lowers the top speeds of the collectives that a burst is holding back. Returns
 * whether those are so many that orders would not help.
 */
bool burst_limit_speeds(const struct engine *engine, const struct group *group);

/* group.c */

/* Whether the engine knows all that should slow the job, so that a shortfall is news. */
bool job_is_foreseeable(const struct engine_job *job);

/* Dissolves the job's group. Call before changing anything that the group was built from. */
void group_unsettle(struct engine *engine, struct engine_job *job);

/* Forms the groups of all unsettled jobs. */
void group_settle(struct engine *engine);

/* Adds the communicator to those that the policy sees running, or takes it away. */
void group_set_running(struct engine_communicator *communicator, bool is_running);

/* links.c */

/* NULL where the pattern cannot cross the link. */
const struct link_use *link_find_use(const struct engine_link *link,
                                     const struct engine_pattern *pattern);

/* The share that the pattern is known to use, of what the link has for jobs; 0 if none. */
double link_share(const struct engine_link *link, const struct engine_pattern *pattern);

/* Numbers the group's links and fills in its patterns' loads. False when memory runs out. */
bool links_choose(struct engine *engine, struct group *group);

/* progress.c */

/* These bring the progress, and the policy, up to the engine's time. */
void progress_advance_group(struct engine *engine, struct group *group);
void progress_advance(struct engine *engine, struct engine_communicator *communicator);

void progress_ready(struct engine *engine, struct engine_pattern *pattern, double bytes);
void progress_done(struct engine *engine, struct engine_communicator *communicator);

/* Returns whether the news is worth a decision. */
bool progress_report(struct engine *engine, struct engine_communicator *communicator,
                     double fraction);

/* Ends the running collective, and learns nothing from it. */
void progress_abandon(struct engine *engine, struct engine_communicator *communicator);

/* Before a decision: moves collectives on to ENDING or OVERDUE. */
void progress_phases(struct engine *engine, struct group *group);

/* After a decision: works out the speeds that follow from it. */
void progress_speeds(struct group *group);

int64_t progress_next_phase_ns(const struct engine *engine, const struct group *group);
double progress_top_speed(const struct engine_communicator *communicator);

/* The communicator is left alone from now on. */
void progress_free(struct engine_communicator *communicator);
