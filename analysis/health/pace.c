#include "analysis/health/pace.h"

#include "common/base/array.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

/* Of a new tail in the usual figures. */
#define WEIGHT (1.0 / 16)

/*
 * The time between two intervals that are kept is this part of a job's age, and at most so long.
 * An evaluation is then only a few of them.
 */
#define KEEPING_SHARE (1.0 / 8)
#define MAX_KEEPING_NS (60 * SECOND_NS)

/* Collectives whose mean size differs by this factor belong to another phase, such as evaluation.
 */
#define PHASE_FACTOR 1.5

/* A slow connection that costs nothing is the usual one after so many intervals. */
#define ADOPTING_INTERVALS 20

/* A tail is slow when it takes 1.25 times as long as usual or, if it is noisy, up to 3 times. */
#define MIN_SLOW_TAIL 0.223
#define MAX_SLOW_TAIL 1.1
#define SLOW_TAIL_DEVIATIONS 3

/* The first few may all have been quick, so the least is raised by this part over their number. */
#define UNSURE_TAILS 2.0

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
    const double least = MIN_SLOW_TAIL * (1 + UNSURE_TAILS / fmax(history->count, 1));
    const double limit =
        fmin(fmax(SLOW_TAIL_DEVIATIONS * sqrt(history->variance), least), MAX_SLOW_TAIL);

    history->excess = log((double)tail->time_ns / (double)tail->bytes) - history->usual;
    if (history->count >= CONFIRMING_INTERVALS &&
        history->excess > (history->slow_count > 0 ? limit / 2 : limit)) {
        history->slow_since_ns = history->slow_count++ ? history->slow_since_ns : history->heard_ns;
        history->mean_excess += (history->excess - history->mean_excess) /
                                fmin(history->slow_count, CONFIRMING_INTERVALS);
        if (may_adopt && history->slow_count > ADOPTING_INTERVALS)
            *history = (struct tail_history){.pair = history->pair};
    } else {
        const double weight = fmax(1.0 / ++history->count, WEIGHT);

        history->slow_count = 0;
        history->mean_excess = history->excess;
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

static bool is_same_phase(const struct pace_figures *one, const struct pace_figures *other)
{
    return one->collective_bytes <= PHASE_FACTOR * other->collective_bytes &&
           other->collective_bytes <= PHASE_FACTOR * one->collective_bytes;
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
    pace->heard_ns = now_ns;
    pace->is_fresh = true;
    pace->latest = (struct pace_figures){
        .period_s = clock_seconds(interval->span_ns) / count,
        .gap_s = clock_seconds(clock_earlier(interval->gaps_ns, interval->span_ns)) / count,
        .longest_gap_s = clock_seconds(interval->longest_gap_ns),
        .lag_share = (double)interval->lag_ns / counted_ns,
        .held_share = fmin((double)interval->held_ns / counted_ns, 1),
        .collective_bytes =
            (double)interval->collective_bytes / fmax((double)interval->collectives, 1),
    };
    if (is_same_phase(&pace->latest, &pace->usual))
        take_tails(worker, report, now_ns);
}

bool pace_has_past(const struct worker_pace *pace)
{
    return pace->past_count >= CONFIRMING_INTERVALS && is_same_phase(&pace->latest, &pace->usual);
}

/* Hoare's selection. It leaves no greater value before that place, and no smaller one after. */
static double select_value(double *values, size_t count, size_t place)
{
    const ptrdiff_t wanted = (ptrdiff_t)place;

    for (ptrdiff_t first = 0, last = (ptrdiff_t)count - 1; first < last;) {
        const double pivot = values[wanted];
        ptrdiff_t low = first;
        ptrdiff_t high = last;

        while (low <= high) {
            while (values[low] < pivot)
                low++;
            while (pivot < values[high])
                high--;
            if (low > high)
                break;

            const double value = values[low];

            values[low++] = values[high];
            values[high--] = value;
        }
        first = high < wanted ? low : first;
        last = wanted < low ? high : last;
    }
    return values[place];
}

struct middle pace_middle(double *values, size_t count)
{
    const double upper = select_value(values, count, count / 2);

    return (struct middle){count < 2 ? upper : select_value(values, count / 2, count / 2 - 1),
                           upper};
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
        if (pace_is_timely(worker, job->now_ns) && pace_has_past(&worker->pace) &&
            (worker->pace.latest.gap_s > 0) == has_gaps)
            job->values[count++] = figure(&worker->pace);
    }
    return count > 0 ? select_value(job->values, count, (count - 1) / 2) : 0;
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
    int64_t fresh_span_ns = 0;
    bool has_gaps = false;
    double held_share = 0;

    FOR_EACH_WORKER(worker, group) {
        if (!pace_is_known(worker, job->now_ns))
            continue;
        if (worker->pace.is_fresh)
            fresh_span_ns = clock_later(fresh_span_ns, worker->pace.span_ns);
        has_gaps |= worker->pace.latest.gap_s > 0;
        held_share = fmax(held_share, worker->pace.latest.held_share);
    }
    if (fresh_span_ns == 0)
        return false;
    group->fresh_span_ns = fresh_span_ns;
    group->held_share = held_share;
    group->slowdown = median(job, group, has_gaps, slowdown);
    group->network_loss = has_gaps ? median(job, group, true, network_loss) : 0;
    group->gap_growth = has_gaps ? median(job, group, true, pace_gap_growth) : 0;
    note_since(&group->network_slow_since_ns, group->network_loss, job->now_ns);
    note_since(&group->held_since_ns, held_share, job->now_ns);
    return true;
}

/* Of the figure at that offset. Between two values, it is the lower. */
static double past_quantile(const struct worker_pace *pace, size_t offset, double part)
{
    const size_t count = pace->past_count < PAST_INTERVALS ? pace->past_count : PAST_INTERVALS;
    double values[PAST_INTERVALS];

    for (size_t i = 0; i < count; i++)
        memcpy(&values[i], (const char *)&pace->past[i] + offset, sizeof *values);
    return select_value(values, count, (size_t)(part * (double)(count - 1)));
}

#define PAST_MEDIAN(pace, figure) past_quantile(pace, offsetof(struct pace_figures, figure), 0.5)

static void learn(struct worker_pace *pace)
{
    const double age_ns = (double)(pace->heard_ns - pace->filled_ns);

    if (!pace->past && !(pace->past = array_create(PAST_INTERVALS, sizeof *pace->past)))
        return;
    if (pace->past_count < PAST_INTERVALS)
        pace->filled_ns = pace->heard_ns;
    else if ((double)(pace->heard_ns - pace->kept_ns) <
             fmin(KEEPING_SHARE * age_ns, MAX_KEEPING_NS))
        return;
    pace->kept_ns = pace->heard_ns;
    pace->past[pace->past_count++ % PAST_INTERVALS] = pace->latest;

    const struct pace_figures usual = {.period_s = PAST_MEDIAN(pace, period_s),
                                       .gap_s = PAST_MEDIAN(pace, gap_s),
                                       .over_peers = PAST_MEDIAN(pace, over_peers),
                                       .lag_share = PAST_MEDIAN(pace, lag_share),
                                       .collective_bytes = PAST_MEDIAN(pace, collective_bytes)};

    if (!is_same_phase(&usual, &pace->usual))
        pace->tail_count = 0;
    pace->usual = usual;
    pace->slow_period_s = past_quantile(pace, offsetof(struct pace_figures, period_s), 0.75);
}

void pace_conclude(const struct group *group)
{
    FOR_EACH_WORKER(worker, group) {
        struct worker_pace *pace = &worker->pace;

        if (pace->is_fresh && !(group->is_disturbed && pace_has_past(pace)))
            learn(pace);
        pace->is_fresh = false;
    }
}
