/* How fast each worker goes in its latest interval, and how fast it usually does. */
#pragma once

#include "analysis/health/state.h"

/* Something is slow once it has been so in this many intervals. */
#define CONFIRMING_INTERVALS 3

void pace_take_interval(struct health_worker *worker, const struct report_worker *report,
                        int64_t now_ns);

/* Whether it has an interval that can be compared with its peers'. */
static inline bool pace_is_known(const struct health_worker *worker, int64_t now_ns)
{
    return worker->pace.span_ns > 0 && worker_is_live(worker, now_ns);
}

/* An interval that ended long before the fresh ones began may be of another phase of the job. */
static inline bool pace_is_timely(const struct health_worker *worker, int64_t now_ns)
{
    return pace_is_known(worker, now_ns) &&
           now_ns - worker->pace.heard_ns - PROGRESS_INTERVAL_NS <= worker->group->fresh_span_ns;
}

/* Whether its interval can also be compared with its own past. */
bool pace_has_past(const struct worker_pace *pace);

static inline double pace_own_share(const struct pace_figures *figures)
{
    return figures->gap_s / figures->period_s;
}

/* The part of its time that a worker loses, against a pace that is slow for it but not rare. */
static inline double pace_sure_slowdown(const struct worker_pace *pace)
{
    return 1 - pace->slow_period_s / pace->latest.period_s;
}

/* Most workers compute for longer than they did, as after an evaluation. No one of them is late. */
static inline bool pace_has_more_work(const struct group *group)
{
    return group->gap_growth >= MIN_COST;
}

/* By what part of its time a worker's gaps are longer than usual. */
static inline double pace_gap_growth(const struct worker_pace *pace)
{
    return (pace->latest.gap_s - pace->usual.gap_s) / pace->latest.period_s;
}

/* Works out the group's figures. False where none of its workers has a fresh interval. */
bool pace_survey(const struct job_health *job, struct group *group);

/* Lets the fresh intervals count towards the usual, unless the group is disturbed. */
void pace_conclude(const struct group *group);

/* Reorders the values, of which there is at least one. */
struct middle pace_middle(double *values, size_t count);

/* The median of the values other than `own`; of an even number, the lower. */
static inline double pace_median_of_others(struct middle middle, double own)
{
    return own <= middle.lower ? middle.upper : middle.lower;
}
