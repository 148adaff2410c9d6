#include "analysis/health/pace.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of a new interval in the usual figures. */
#define WEIGHT (1.0 / 16)

/* One interval, such as that of a checkpoint, counts as at most so many times the usual. */
#define MAX_RISE 1.25

/* Collectives whose mean size differs by this factor belong to another phase, such as evaluation.
 */
#define PHASE_FACTOR 1.5

/* A phase, or a slow connection that costs nothing, is the usual one after so many intervals. */
#define ADOPTING_INTERVALS 20

/* A tail is slow when it takes 1.25 times as long as usual or, if it is noisy, up to 3 times. */
#define MIN_SLOW_TAIL 0.223
#define MAX_SLOW_TAIL 1.1
#define SLOW_TAIL_DEVIATIONS 3

/* Agents tell of the slowest peers, and those may change. */
#define MAX_TAIL_HISTORIES (4 * (size_t)PROGRESS_MAX_TAILS)

static struct tail_history *find_history(struct worker_pace *pace, const struct rank_pair *pair)
{
    struct tail_history *oldest = pace->tails;

    for (struct tail_history *each = pace->tails; each && each < pace->tails + pace->tail_count;
         each++) {
        if (memcmp(&each->pair, pair, sizeof *pair) == 0)
            return each;
        oldest = each->heard_ns < oldest->heard_ns ? each : oldest;
    }
    if (pace->tail_count < MAX_TAIL_HISTORIES &&
        ARRAY_RESERVE(pace->tails, pace->tail_capacity, pace->tail_count + 1))
        oldest = &pace->tails[pace->tail_count++];
    if (oldest)
        *oldest = (struct tail_history){.pair = *pair};
    return oldest;
}

static void take_tail(struct tail_history *history, const struct report_tail *tail, bool may_adopt,
                      int64_t now_ns)
{
    const double limit =
        fmin(fmax(SLOW_TAIL_DEVIATIONS * sqrt(history->variance), MIN_SLOW_TAIL), MAX_SLOW_TAIL);

    history->excess = log((double)tail->time_ns / (double)tail->bytes) - history->usual;
    if (history->count >= CONFIRMING_INTERVALS && history->excess > limit) {
        history->slow_since_ns = history->slow_count++ ? history->slow_since_ns : history->heard_ns;
        if (may_adopt && history->slow_count > ADOPTING_INTERVALS)
            *history = (struct tail_history){.pair = history->pair};
    } else {
        const double weight = fmax(1.0 / ++history->count, WEIGHT);

        history->slow_count = 0;
        history->usual += weight * history->excess;
        history->variance =
            (1 - weight) * (history->variance + weight * history->excess * history->excess);
    }
    history->heard_ns = now_ns;
}

static void take_tails(struct health_worker *worker, const struct report_worker *report,
                       int64_t now_ns)
{
    const bool may_adopt = !worker->group || !worker->group->is_disturbed;
    const struct position *position;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        for (size_t i = 0; i < report->tail_count; i++) {
            const struct report_tail *tail = &report->tails[i];
            const struct rank_pair pair = {position->communicator->id, position->report.rank,
                                           tail->peer};
            struct tail_history *history =
                tail->member == position->report.member && tail->bytes > 0 && tail->time_ns > 0
                    ? find_history(&worker->pace, &pair)
                    : NULL;

            if (history)
                take_tail(history, tail, may_adopt, now_ns);
        }
    }
}

static bool is_usual_phase(const struct worker_pace *pace)
{
    return pace->latest.collective_bytes <= PHASE_FACTOR * pace->usual.collective_bytes &&
           pace->usual.collective_bytes <= PHASE_FACTOR * pace->latest.collective_bytes;
}

void pace_take_interval(struct health_worker *worker, const struct report_worker *report,
                        int64_t now_ns)
{
    const struct worker_interval *interval = &report->interval;
    const double count =
        (double)(interval->gap_count ? interval->gap_count : interval->collectives);
    const double counted_ns = (double)interval->counted_ns;
    struct worker_pace *pace = &worker->pace;

    if (count == 0 || counted_ns == 0)
        return;
    pace->span_ns = interval->span_ns;
    pace->is_fresh = true;
    pace->latest = (struct pace_figures){
        .period_s = clock_seconds(interval->span_ns) / count,
        .gap_s = clock_seconds(clock_earlier(interval->gaps_ns, interval->span_ns)) / count,
        .lag_share = (double)interval->lag_ns / counted_ns,
        .held_share = fmin((double)interval->held_ns / counted_ns, 1),
        .collective_bytes =
            (double)interval->collective_bytes / fmax((double)interval->collectives, 1),
    };
    pace->unlike_count = is_usual_phase(pace) ? 0 : pace->unlike_count + 1;
    if (pace->unlike_count > (pace->usual_count < CONFIRMING_INTERVALS ? 0 : ADOPTING_INTERVALS)) {
        pace->usual_count = 0;
        pace->unlike_count = 0;
        pace->tail_count = 0;
    }
    if (pace->unlike_count == 0)
        take_tails(worker, report, now_ns);
}

bool pace_has_past(const struct worker_pace *pace)
{
    return pace->usual_count >= CONFIRMING_INTERVALS && pace->unlike_count == 0;
}

struct middle pace_middle(double *values, size_t count)
{
    qsort(values, count, sizeof *values, array_compare_doubles);
    if (count < 2)
        return (struct middle){values[0], values[0]};
    return (struct middle){values[(count - 2) / 2], values[count / 2]};
}

static double slowdown(const struct worker_pace *pace)
{
    return 1 - pace->usual.period_s / pace->latest.period_s;
}

static double network_loss(const struct worker_pace *pace)
{
    return slowdown(pace) - fmax(pace_gap_growth(pace), 0);
}

/* Gaps time an iteration far better than counts of collectives do, so those with gaps decide. */
static double median(const struct job_health *job, const struct group *group, bool has_gaps,
                     double (*figure)(const struct worker_pace *))
{
    size_t count = 0;

    FOR_EACH_WORKER(worker, group) {
        if (pace_is_known(worker, job->now_ns) && pace_has_past(&worker->pace) &&
            (worker->pace.latest.gap_s > 0) == has_gaps)
            job->values[count++] = figure(&worker->pace);
    }
    if (count == 0)
        return 0;
    qsort(job->values, count, sizeof *job->values, array_compare_doubles);
    return job->values[(count - 1) / 2];
}

static void note_since(int64_t *since_ns, double cost, int64_t now_ns)
{
    if (cost >= MIN_COST && *since_ns == 0)
        *since_ns = now_ns - PROGRESS_INTERVAL_NS;
    else if (cost < MIN_COST / 2)
        *since_ns = 0;
}

bool pace_survey(const struct job_health *job, struct group *group)
{
    bool has_fresh = false;
    bool has_gaps = false;
    double held_share = 0;

    FOR_EACH_WORKER(worker, group) {
        if (!pace_is_known(worker, job->now_ns))
            continue;
        has_fresh |= worker->pace.is_fresh;
        has_gaps |= worker->pace.latest.gap_s > 0;
        held_share = fmax(held_share, worker->pace.latest.held_share);
    }
    if (!has_fresh)
        return false;
    group->held_share = held_share;
    group->slowdown = median(job, group, has_gaps, slowdown);
    group->network_loss = has_gaps ? median(job, group, true, network_loss) : 0;
    group->gap_growth = has_gaps ? median(job, group, true, pace_gap_growth) : 0;
    note_since(&group->network_slow_since_ns, group->network_loss, job->now_ns);
    note_since(&group->held_since_ns, held_share, job->now_ns);
    return true;
}

static void follow(double *usual, double latest)
{
    *usual += WEIGHT * (fmin(latest, MAX_RISE * *usual) - *usual);
}

static void learn(struct worker_pace *pace)
{
    /* A job's first iterations are slow, and so are those of a spell that has ended. */
    if (pace->usual_count++ == 0 ||
        pace->latest.period_s * (pace_has_past(pace) ? MAX_RISE : 1) < pace->usual.period_s) {
        pace->usual = pace->latest;
        return;
    }
    follow(&pace->usual.period_s, pace->latest.period_s);
    follow(&pace->usual.gap_s, pace->latest.gap_s);
    pace->usual.lag_share += WEIGHT * (pace->latest.lag_share - pace->usual.lag_share);
    pace->usual.collective_bytes +=
        WEIGHT * (pace->latest.collective_bytes - pace->usual.collective_bytes);
}

void pace_conclude(const struct group *group)
{
    FOR_EACH_WORKER(worker, group) {
        struct worker_pace *pace = &worker->pace;

        if (pace->is_fresh && pace->unlike_count == 0 &&
            !(group->is_disturbed && pace_has_past(pace)))
            learn(pace);
        pace->is_fresh = false;
    }
}
