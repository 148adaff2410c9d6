#include "analysis/health/late.h"

#include "analysis/health/finding.h"
#include "analysis/health/pace.h"
#include "analysis/health/patience.h"

#include <math.h>
#include <string.h>

/*
 * The score is a CUSUM (Page, 1954) of a worker's excess over this allowance, which sound GPUs stay
 * within. With normal noise of variance v, it passes a threshold h by chance about once in
 * exp(2 * ALLOWANCE * h / v) intervals. So h is set for RARITY to be that exponent.
 */
#define ALLOWANCE 0.04
#define RARITY 20
#define MIN_THRESHOLD 0.06

/* The variance until a job has shown its own, and how many intervals that counts as. */
#define PRIOR_VARIANCE (0.025 * 0.025)
#define PRIOR_INTERVALS 4
#define MIN_VARIANCE (0.01 * 0.01)
#define JOB_VARIANCE_INTERVALS 64
#define OWN_VARIANCE_INTERVALS 32

/* An onset is not noise, so a step counts as at most three deviations. */
#define MAX_STEP_VARIANCES 9

/* Workers whose gaps differ in number by this factor do different work. */
#define SAME_WORK_FACTOR 1.5

/* Beyond the allowance, sound GPUs may always differ by this much. */
#define SPEED_TOLERANCE 0.02

/* A past whose slow pace is so much slower than its usual one is mostly an evaluation. */
#define MIXED_PAST_FACTOR 1.25

/* A rank that is early by more, as beside a peer's checkpoint, adds nothing to what is known. */
#define MAX_EARLINESS 0.1

/*
 * A hiccup, such as a garbage collection, is far outside normal noise. Where a part p of intervals
 * have one, n in a row come once in p^-n. So n is set for this exponent, but is at most that.
 */
#define HICCUP_RARITY 16
#define MAX_CONFIRMING_INTERVALS 5
#define HICCUP_INTERVALS 4096

/* The cost is a mean over about so many. */
#define COST_INTERVALS 4

/* Of a launch lag, over the cost that it is taken to explain. */
#define MIN_LAG_GROWTH 0.4
#define MIN_LAG_RATIO 0.7
#define MAX_LAG_RATIO 8

/* Of a slowdown. Work that ends in a receive is in no gap, so a late rank may show only a part. */
#define EXPLAINING_SHARE 0.3

static bool has_gaps(const struct position *position, int64_t now_ns)
{
    return pace_is_timely(position->worker, now_ns) && position->worker->pace.latest.gap_s > 0;
}

static double gap_of(const struct pace_figures *figures)
{
    return figures->gap_s;
}

static double longest_gap_of(const struct pace_figures *figures)
{
    return figures->longest_gap_s;
}

static struct middle find_middle(const struct job_health *job,
                                 const struct health_communicator *communicator,
                                 double (*figure)(const struct pace_figures *))
{
    const struct position *position;
    size_t count = 0;

    /* One worker may hold several of its ranks, so there may be more of those than room. */
    MAP_FOR_EACH(position, &communicator->positions) {
        if (has_gaps(position, job->now_ns) && count < job->value_capacity)
            job->values[count++] = figure(&position->worker->pace.latest);
    }
    return count > 1 ? pace_middle(job->values, count) : (struct middle){0, 0};
}

static void find_middles(const struct job_health *job, struct health_communicator *communicator)
{
    communicator->has_middles = true;
    communicator->own_share = find_middle(job, communicator, pace_own_share);
    communicator->gap_s = find_middle(job, communicator, gap_of);
    communicator->longest_gap_s = find_middle(job, communicator, longest_gap_of);
}

/*
 * NAN where it has no peers. Hosts' intervals do not coincide, so a change of the network's speed
 * upsets the first measure, and a differing number of gaps the second. A late rank shows in both.
 */
static double gaps_over_peers(const struct job_health *job, const struct health_worker *worker)
{
    const struct pace_figures *own = &worker->pace.latest;

    if (!worker->peers || own->gap_s == 0)
        return NAN;
    if (!worker->peers->has_middles)
        find_middles(job, worker->peers);

    const double own_share = pace_own_share(own);
    const double share = pace_median_of_others(worker->peers->own_share, own_share);
    const double gap_s = pace_median_of_others(worker->peers->gap_s, own->gap_s);

    if (share == 0 || fabs(log(gap_s / share / own->period_s)) > log(SAME_WORK_FACTOR))
        return NAN;
    return fmin(own_share - share, (own->gap_s - gap_s) / own->period_s);
}

/* Where other ranks of its host do the sending, its gaps include the time of collectives. */
static bool sees_all_traffic(const struct health_worker *worker)
{
    const struct position *position;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        if (position->communicator->has_network && !position->report.has_network)
            return false;
    }
    return true;
}

/*
 * Where computing overlaps with collectives, one delay shows in each gap that follows, so that the
 * sum overstates it. It is believed as far as the job has slowed since the rank fell behind or,
 * for a rank that always was behind, as far as its longest gap shows it too.
 */
static double excess_over_peers(const struct health_worker *worker, double over_peers)
{
    const struct worker_pace *pace = &worker->pace;
    const double own_s = pace->latest.longest_gap_s;
    const double others_s = pace_median_of_others(worker->peers->longest_gap_s, own_s);
    const double lasting =
        own_s > 0 && pace->past_count >= CONFIRMING_INTERVALS && sees_all_traffic(worker)
            ? fmin(over_peers, 1 - others_s / own_s) - SPEED_TOLERANCE
            : -MAX_EARLINESS;

    if (!pace_has_past(pace) || pace_has_more_work(worker->group))
        return fmax(lasting, 0);
    return fmax(lasting, fmin(over_peers - pace->usual.over_peers, pace_sure_slowdown(pace)));
}

/* Growth that all workers share is the job's own doing, and what does not slow it is no matter. */
static double excess_over_past(const struct health_worker *worker)
{
    if (!pace_has_past(&worker->pace) || pace_has_more_work(worker->group) ||
        worker->pace.slow_period_s > MIXED_PAST_FACTOR * worker->pace.usual.period_s)
        return 0;
    return fmin(pace_gap_growth(&worker->pace) - fmax(worker->group->gap_growth, 0),
                pace_sure_slowdown(&worker->pace));
}

/* A rank that has only NVLink to its peers has no gaps, but is on one clock with them. */
static double excess_of_lag(const struct health_worker *worker)
{
    const struct worker_pace *pace = &worker->pace;

    if (!pace_has_past(pace) || pace_has_more_work(worker->group))
        return 0;
    return fmin(pace->latest.lag_share - pace->usual.lag_share, worker->group->slowdown);
}

static double find_excess(const struct job_health *job, struct health_worker *worker)
{
    const double over_peers = gaps_over_peers(job, worker);

    if (worker->pace.latest.gap_s == 0)
        return excess_of_lag(worker);
    if (isnan(over_peers))
        return excess_over_past(worker);
    worker->pace.latest.over_peers = over_peers;
    return excess_over_peers(worker, over_peers);
}

/* Returns in how many intervals a rank of this job must be late. */
static double note_hiccups(struct job_health *job, const struct worker_pace *pace, double excess)
{
    const double worker_count = (double)map_count(&job->workers);
    const bool was_hiccup = pace_has_past(pace) && !pace->lateness.is_late &&
                            pace->lateness.excess > ALLOWANCE && excess < ALLOWANCE;

    job->hiccup_rate += (was_hiccup - job->hiccup_rate) /
                        fmin((double)job->variance_count + 2, fmax(HICCUP_INTERVALS, worker_count));

    const double needed = ceil((HICCUP_RARITY + log(worker_count)) / -log(job->hiccup_rate));

    return fmin(fmax(needed, CONFIRMING_INTERVALS), MAX_CONFIRMING_INTERVALS);
}

/* Returns the variance to expect of the worker: its own, or the job's if that is greater. */
static double note_noise(struct job_health *job, struct lateness *lateness, double excess)
{
    const double job_variance = job->variance_count > 0 ? job->variance : PRIOR_VARIANCE;
    const double variance = fmax(fmax(job_variance, lateness->variance), MIN_VARIANCE);
    const double step = excess - lateness->excess;
    const double sample = fmin(step * step / 2, MAX_STEP_VARIANCES * variance);
    const double window = fmax(JOB_VARIANCE_INTERVALS, (double)map_count(&job->workers));

    job->variance =
        job_variance +
        (sample - job_variance) / fmin((double)++job->variance_count + PRIOR_INTERVALS, window);
    lateness->variance += (sample - lateness->variance) / OWN_VARIANCE_INTERVALS;
    lateness->excess = excess;
    return variance;
}

static void score(struct job_health *job, struct health_worker *worker)
{
    struct lateness *lateness = &worker->pace.lateness;
    const double excess = fmax(find_excess(job, worker), -MAX_EARLINESS);
    const bool has_recovered =
        lateness->is_late && fmax(excess, lateness->excess) < fmin(ALLOWANCE, lateness->cost / 2);
    const double exponent = RARITY + log((double)map_count(&job->workers));
    const double needed = note_hiccups(job, &worker->pace, excess);
    const double threshold =
        fmax(note_noise(job, lateness, excess) * exponent / (2 * ALLOWANCE), MIN_THRESHOLD);
    /* No fewer intervals than it takes to confirm can carry the score over the threshold. */
    const double rise = fmin((excess - ALLOWANCE) / threshold, 1 / (needed - 0.5));
    /* A rank that is often early is not late, however wild its other intervals are. */
    const double kept = excess < 0 ? lateness->score / 2 : lateness->score;

    lateness->score = has_recovered ? 0 : fmin(fmax(kept + rise, 0), 1);
    lateness->count = lateness->score > 0 ? lateness->count + 1 : 0;
    if (lateness->count == 1)
        lateness->since_ns = job->now_ns - worker->pace.span_ns;
    /* The onset falls somewhere within the first interval. */
    const double newest = 1 / fmin(fmax(lateness->count - 1.0, 1), COST_INTERVALS);

    lateness->cost += newest * (excess - lateness->cost);
    lateness->lag_share = (lateness->lag_share + worker->pace.latest.lag_share) / 2;
    if (lateness->score >= 1 && lateness->count >= needed && lateness->cost >= MIN_COST)
        lateness->is_late = true;
    else if (lateness->score == 0 || lateness->cost < MIN_COST / 2)
        lateness->is_late = false;
}

void late_score(struct job_health *job, struct group *group)
{
    const bool is_start_up = patience_is_start_up(job, group);

    FOR_EACH_COMMUNICATOR(communicator, group)
        communicator->has_middles = false;
    FOR_EACH_WORKER(worker, group) {
        if (!pace_is_known(worker, job->now_ns))
            continue;
        if (worker->pace.is_fresh && !is_start_up)
            score(job, worker);
        group->is_disturbed |= worker->pace.lateness.count > 0 && group->slowdown >= MIN_COST;
    }
}

void late_forget(const struct group *group)
{
    FOR_EACH_WORKER(worker, group) {
        struct lateness *lateness = &worker->pace.lateness;

        lateness->score = 0;
        lateness->count = 0;
        lateness->is_late = false;
    }
}

bool late_explains_slowdown(const struct health_worker *worker)
{
    const struct worker_pace *pace = &worker->pace;
    const double growth = pace->latest.gap_s > 0 ? pace_gap_growth(pace) : pace->lateness.excess;

    return pace_has_past(pace) &&
           growth >= EXPLAINING_SHARE * fmax(worker->group->slowdown, MIN_COST);
}

/*
 * Whether it launches after its host's other ranks by enough to make `late` so. A lag that it
 * always had may be only that of a CPU which is ahead of its GPU, so that one must match.
 */
static bool lags_by(const struct worker_pace *pace, const struct health_worker *late)
{
    const double cost = late->pace.lateness.cost;
    const double lag = pace->lateness.lag_share;

    if (late_explains_slowdown(late))
        return lag - pace->usual.lag_share >= MIN_LAG_GROWTH * cost;
    return lag >= MIN_LAG_RATIO * cost && lag <= MAX_LAG_RATIO * cost;
}

/* A rank that waits over NVLink for a late one is as late to the network as that is. */
static struct health_worker *find_first_cause(struct health_worker *late, int64_t now_ns)
{
    struct health_worker *first = late;
    const struct position *own;
    const struct position *other;

    LIST_FOREACH(own, &late->positions, in_worker) {
        if (own->communicator->host_count > 1)
            continue;
        MAP_FOR_EACH(other, &own->communicator->positions) {
            const struct worker_pace *pace = &other->worker->pace;

            if (pace_is_known(other->worker, now_ns) && lags_by(pace, late) &&
                pace->lateness.lag_share > 2 * first->pace.lateness.lag_share)
                first = other->worker;
        }
    }
    return first;
}

void late_find(const struct job_health *job, const struct group *group, struct finding *finding)
{
    double cost = 0;

    finding->since_ns = job->now_ns;
    FOR_EACH_WORKER(worker, group) {
        worker->pace.lateness.is_blamed = false;
        if (pace_is_known(worker, job->now_ns) && worker->pace.lateness.is_late)
            cost = fmax(cost, worker->pace.lateness.cost);
    }
    FOR_EACH_WORKER(worker, group) {
        const struct lateness *lateness = &worker->pace.lateness;

        /* One that is far less late than the worst waits for that, like the rest. */
        if (!pace_is_known(worker, job->now_ns) || !lateness->is_late || lateness->cost < cost / 2)
            continue;

        struct health_worker *first = find_first_cause(worker, job->now_ns);

        if (!first->pace.lateness.is_blamed)
            finding_name(finding, first);
        first->pace.lateness.is_blamed = true;
        finding->since_ns = clock_earlier(finding->since_ns, lateness->since_ns);
    }
    if (finding->worker_count == 0)
        return;
    finding->cause = HEALTH_LATE_RANK;
    /* Sends that overlap its work may hide some of that, which shows only against the past. */
    finding->cost = group->slowdown >= MIN_COST && late_explains_slowdown(finding->workers[0])
                        ? group->slowdown
                        : cost;
    finding_say_culprits(finding);
    finding_say(finding, " %s collectives",
                finding_verb(finding, "is late to its", "are late to their"));
}
