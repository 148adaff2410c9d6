#include "sim/replay/timeline.h"

#include "common/base/array.h"
#include "common/base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Iterations that are fitted, spread over those that there are. */
#define MAX_SAMPLES 128

/* Lengths tried for each of an interval's two parts: so many quantiles of what was seen. */
#define QUANTILES 9

/* How many of the latest collectives an interval is tried without waiting for: a prefetch depth. */
#define MAX_LEFT_OUTSTANDING 4

/*
 * Collectives that are looked at as outstanding. Older ones are left to the end of the iteration.
 */
#define MAX_OUTSTANDING 256

/* An explanation with more overlap must fit this much better than one with less. */
#define OVERLAP_ADVANTAGE 0.75

/*
 * Ready so soon after its stream came free, a collective was queued: it may have been issued
 * before.
 */
#define QUEUED_NS (100 * MICROSECOND_NS)

/*
 * Hosts' times differ by the delay of their reports, so a job may seem to go on this much too
 * early.
 */
#define SKEW_NS MILLISECOND_NS

/* Times in the fitted iterations, counted from each one's first place. */
typedef double series[MAX_SAMPLES];

struct fit {
    const struct cycle *cycle;
    size_t count;       /* of fitted iterations */
    series issued;      /* of the place before this one */
    series stream_free; /* when the stream came free; -INFINITY for the first on it */
    series awaited;     /* when the candidates were done; -INFINITY for none */
    series ready;
    series lateness; /* summed over the places: how much later than predicted */
    size_t outstanding[MAX_OUTSTANDING];
    size_t outstanding_count;
};

struct explanation {
    double before_ns;
    double after_ns;
    size_t awaited_count; /* of the candidates */
    double misfit_ns;
};

static size_t sample_of(const struct fit *fit, size_t k)
{
    return k * fit->cycle->sample_count / fit->count;
}

static const struct history_collective *at(const struct fit *fit, size_t place, size_t k)
{
    return fit->cycle->places[place].samples[sample_of(fit, k)];
}

static double since_start(const struct fit *fit, size_t k, int64_t time_ns)
{
    return (double)(time_ns - at(fit, 0, k)->ready_ns);
}

static double done_at(const struct fit *fit, size_t place, size_t k)
{
    return since_start(fit, k, at(fit, place, k)->done_ns);
}

static void await_too(struct fit *fit, size_t place)
{
    for (size_t k = 0; k < fit->count; k++)
        fit->awaited[k] = fmax(fit->awaited[k], done_at(fit, place, k));
}

static void set_all(series values, double value)
{
    for (size_t k = 0; k < MAX_SAMPLES; k++)
        values[k] = value;
}

static double predict_issue(const struct fit *fit, const struct explanation *explanation, size_t k)
{
    return fmax(fit->issued[k] + explanation->before_ns, fit->awaited[k]) + explanation->after_ns;
}

static double lateness(const struct fit *fit, const struct explanation *explanation, size_t k)
{
    return fit->ready[k] - fmax(predict_issue(fit, explanation, k), fit->stream_free[k]);
}

static void try_out(const struct fit *fit, struct explanation candidate, double advantage,
                    struct explanation *best)
{
    for (size_t k = 0; k < fit->count; k++)
        candidate.misfit_ns += fabs(lateness(fit, &candidate, k));
    if (candidate.misfit_ns < advantage * best->misfit_ns)
        *best = candidate;
}

/* Of the time from `earlier` to being ready. The first is the least, and the middle the median. */
static void find_quantiles(const struct fit *fit, const series earlier, double quantiles[QUANTILES])
{
    series spans;

    for (size_t k = 0; k < fit->count; k++)
        spans[k] = fmax(fit->ready[k] - earlier[k], 0);
    qsort(spans, fit->count, sizeof *spans, array_compare_doubles);
    for (size_t i = 0; i < QUANTILES; i++)
        quantiles[i] = spans[(fit->count - 1) * i / (QUANTILES - 1)];
}

/* The best lengths for an interval that awaits `fit->awaited`. */
static struct explanation explain(const struct fit *fit, size_t awaited_count)
{
    struct explanation blocking = {.misfit_ns = INFINITY};
    struct explanation overlapping = {.misfit_ns = INFINITY};
    double wholes_ns[QUANTILES];
    double afters_ns[QUANTILES] = {0};

    find_quantiles(fit, fit->issued, wholes_ns);
    if (awaited_count > 0)
        find_quantiles(fit, fit->awaited, afters_ns);
    for (size_t a = 0; a < QUANTILES; a++) {
        if (a > 0 && afters_ns[a] == afters_ns[a - 1])
            continue;
        try_out(fit, (struct explanation){0, afters_ns[a], awaited_count, 0}, 1, &blocking);
        for (size_t w = 0; w < QUANTILES; w++) {
            const double before_ns = fmax(wholes_ns[w] - afters_ns[a], 0);

            if (w == 0 || wholes_ns[w] != wholes_ns[w - 1])
                try_out(fit, (struct explanation){before_ns, afters_ns[a], awaited_count, 0}, 1,
                        &overlapping);
        }
    }
    return overlapping.misfit_ns < OVERLAP_ADVANTAGE * blocking.misfit_ns ? overlapping : blocking;
}

static bool is_done_in_time(const struct fit *fit, size_t place)
{
    size_t late_count = 0;

    for (size_t k = 0; k < fit->count; k++)
        late_count += done_at(fit, place, k) > fit->ready[k] + (double)SKEW_NS;
    return late_count <= fit->count / 10;
}

static double mean_done(const struct fit *fit, size_t place)
{
    double sum_ns = 0;

    for (size_t k = 0; k < fit->count; k++)
        sum_ns += done_at(fit, place, k);
    return sum_ns / (double)fit->count;
}

/* Moves those that the job may have waited for to the front, earliest first, and counts them. */
static size_t find_candidates(struct fit *fit)
{
    double done_ns[MAX_OUTSTANDING];
    size_t count = 0;

    for (size_t i = 0; i < fit->outstanding_count; i++) {
        const size_t place = fit->outstanding[i];

        if (!is_done_in_time(fit, place))
            continue;

        const double own_ns = mean_done(fit, place);
        size_t to = count++;

        fit->outstanding[i] = fit->outstanding[to];
        for (; to > 0 && done_ns[to - 1] > own_ns; to--) {
            fit->outstanding[to] = fit->outstanding[to - 1];
            done_ns[to] = done_ns[to - 1];
        }
        fit->outstanding[to] = place;
        done_ns[to] = own_ns;
    }
    return count;
}

static void await_first(struct fit *fit, size_t count)
{
    set_all(fit->awaited, -INFINITY);
    for (size_t i = 0; i < count; i++)
        await_too(fit, fit->outstanding[i]);
}

static struct explanation choose(struct fit *fit)
{
    const size_t candidate_count = find_candidates(fit);
    struct explanation best = {.misfit_ns = INFINITY};

    for (size_t left = 0; left <= candidate_count; left++) {
        if (left > MAX_LEFT_OUTSTANDING && left < candidate_count)
            continue;
        await_first(fit, candidate_count - left);

        const struct explanation explanation = explain(fit, candidate_count - left);
        /*
         * To wait and go on at once looks the same as to queue, and would delay all that follows.
         */
        const bool may_be_queueing = left == candidate_count && best.after_ns < (double)QUEUED_NS;

        if (may_be_queueing ? explanation.misfit_ns <= best.misfit_ns / OVERLAP_ADVANTAGE
                            : explanation.misfit_ns < OVERLAP_ADVANTAGE * best.misfit_ns)
            best = explanation;
    }
    await_first(fit, best.awaited_count);
    return best;
}

static struct interval accept(struct fit *fit, const struct explanation *explanation)
{
    for (size_t k = 0; k < fit->count; k++) {
        const bool was_queued = fit->ready[k] < fit->stream_free[k] + (double)QUEUED_NS;
        const double predicted_ns = predict_issue(fit, explanation, k);

        fit->lateness[k] += lateness(fit, explanation, k);
        fit->issued[k] = was_queued ? fmin(predicted_ns, fit->ready[k]) : fit->ready[k];
    }
    return (struct interval){.before_ns = llround(explanation->before_ns),
                             .after_ns = llround(explanation->after_ns)};
}

static void forget_first(struct fit *fit, size_t count)
{
    fit->outstanding_count -= count;
    memmove(fit->outstanding, fit->outstanding + count,
            fit->outstanding_count * sizeof *fit->outstanding);
}

static void fit_place(struct fit *fit, size_t place, struct timeline *timeline)
{
    const uint32_t stream = at(fit, place, 0)->pattern->stream;

    if (fit->outstanding_count == MAX_OUTSTANDING)
        forget_first(fit, 1);
    fit->outstanding[fit->outstanding_count++] = place - 1;
    set_all(fit->stream_free, -INFINITY);
    for (size_t i = 0; i < fit->outstanding_count; i++) {
        const size_t other = fit->outstanding[i];

        for (size_t k = 0; at(fit, other, 0)->pattern->stream == stream && k < fit->count; k++)
            fit->stream_free[k] = fmax(fit->stream_free[k], done_at(fit, other, k));
    }
    for (size_t k = 0; k < fit->count; k++)
        fit->ready[k] = since_start(fit, k, at(fit, place, k)->ready_ns);

    const struct explanation explanation = choose(fit);
    struct interval *interval = &timeline->intervals[place];

    *interval = accept(fit, &explanation);
    interval->awaited = timeline->awaited + timeline->awaited_count;
    for (; interval->awaited_count < explanation.awaited_count; interval->awaited_count++)
        timeline->awaited[timeline->awaited_count++] = fit->outstanding[interval->awaited_count];
    forget_first(fit, explanation.awaited_count);
}

static struct interval fit_turnaround(struct fit *fit)
{
    set_all(fit->stream_free, -INFINITY);
    await_first(fit, 0);
    for (size_t place = 0; place < fit->cycle->place_count; place++)
        await_too(fit, place);
    for (size_t k = 0; k < fit->count; k++) {
        const struct history_collective *first = fit->cycle->firsts[sample_of(fit, k)];

        fit->ready[k] = since_start(fit, k, first[fit->cycle->place_count].ready_ns);
    }

    const struct explanation explanation = explain(fit, fit->cycle->place_count);

    return accept(fit, &explanation);
}

/* From the median deviation, which a pause for a checkpoint does not move. */
static double estimate_jitter(struct fit *fit, const struct timeline *timeline)
{
    const double sigmas_in_median_deviation = 0.6745;
    double compute_ns = 1;

    for (size_t place = 0; place < fit->cycle->place_count; place++)
        compute_ns +=
            (double)(timeline->intervals[place].before_ns + timeline->intervals[place].after_ns);
    for (size_t k = 0; k < fit->count; k++)
        fit->lateness[k] = fabs(fit->lateness[k]);
    qsort(fit->lateness, fit->count, sizeof *fit->lateness, array_compare_doubles);
    return fmin(fit->lateness[fit->count / 2] / sigmas_in_median_deviation / compute_ns, 1);
}

bool timeline_fit(struct timeline *timeline, const struct cycle *cycle)
{
    struct fit fit = {.cycle = cycle,
                      .count =
                          cycle->sample_count < MAX_SAMPLES ? cycle->sample_count : MAX_SAMPLES};

    timeline->intervals = calloc(cycle->place_count, sizeof *timeline->intervals);
    timeline->awaited = calloc(cycle->place_count, sizeof *timeline->awaited);
    if (!timeline->intervals || !timeline->awaited)
        return false;
    for (size_t place = 1; place < cycle->place_count; place++)
        fit_place(&fit, place, timeline);
    if (cycle->repeats) {
        timeline->intervals[0] = fit_turnaround(&fit);
        timeline->jitter = estimate_jitter(&fit, timeline);
    }
    return true;
}

void timeline_clear(struct timeline *timeline)
{
    free(timeline->intervals);
    free(timeline->awaited);
    *timeline = (struct timeline){0};
}
