#include "analysis/health/late.h"

#include "analysis/health/finding.h"
#include "analysis/health/pace.h"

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

/* A long interval counts as at most so many usual ones. */
#define MAX_WEIGHT 2

/* The cost is a mean over about so many. */
#define COST_INTERVALS 4

static bool has_gaps(const struct position *position, int64_t now_ns)
{
    return pace_is_known(position->worker, now_ns) && position->worker->pace.latest.gap_s > 0;
}

static void find_middles(const struct job_health *job, struct health_communicator *communicator)
{
    const struct position *position;
    size_t count = 0;

    /* One worker may hold several of its ranks, so there may be more of those than room. */
    MAP_FOR_EACH(position, &communicator->positions) {
        if (has_gaps(position, job->now_ns) && count < job->value_capacity)
            job->values[count++] = pace_own_share(&position->worker->pace.latest);
    }
    communicator->has_middles = true;
    communicator->own_share = count > 1 ? pace_middle(job->values, count) : (struct middle){0, 0};
    count = 0;
    MAP_FOR_EACH(position, &communicator->positions) {
        if (has_gaps(position, job->now_ns) && count < job->value_capacity)
            job->values[count++] = position->worker->pace.latest.gap_s;
    }
    communicator->gap_s = count > 1 ? pace_middle(job->values, count) : (struct middle){0, 0};
}

/*
 * NAN where it has no peers. Hosts' intervals do not coincide, so a change of the network's speed
 * upsets the first measure, and a differing number of gaps the second. A late rank shows in both.
 */
static double excess_over_peers(const struct job_health *job, const struct health_worker *worker)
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

/* Growth that all workers share is the job's own doing, and what does not slow it is no matter. */
static double excess_over_past(const struct health_worker *worker)
{
    if (!pace_has_past(&worker->pace))
        return 0;
    return fmin(pace_gap_growth(&worker->pace) - fmax(worker->group->gap_growth, 0),
                worker->group->slowdown);
}

/* A rank that has only NVLink to its peers has no gaps, but is on one clock with them. */
static double excess_of_lag(const struct health_worker *worker)
{
    const struct worker_pace *pace = &worker->pace;

    if (!pace_has_past(pace))
        return 0;
    return fmin(pace->latest.lag_share - pace->usual.lag_share, worker->group->slowdown);
}

static double find_excess(const struct job_health *job, const struct health_worker *worker)
{
    const double excess = excess_over_peers(job, worker);

    if (worker->pace.latest.gap_s == 0)
        return excess_of_lag(worker);
    return isnan(excess) ? excess_over_past(worker) : excess;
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
    const double excess = find_excess(job, worker);
    const bool has_recovered =
        lateness->is_late && fmax(excess, lateness->excess) < fmin(ALLOWANCE, lateness->cost / 2);
    const double exponent = RARITY + log((double)map_count(&job->workers));
    const double threshold =
        fmax(note_noise(job, lateness, excess) * exponent / (2 * ALLOWANCE), MIN_THRESHOLD);
    const double weight = fmin((double)worker->pace.span_ns / PROGRESS_INTERVAL_NS, MAX_WEIGHT);
    /* No fewer intervals than it takes to confirm can carry the score over the threshold. */
    const double rise =
        fmin(weight * (excess - ALLOWANCE), threshold / (CONFIRMING_INTERVALS - 0.5));

    lateness->score = has_recovered ? 0 : fmin(fmax(lateness->score + rise, 0), threshold);
    lateness->count = lateness->score > 0 ? lateness->count + 1 : 0;
    if (lateness->count == 1)
        lateness->since_ns = job->now_ns - worker->pace.span_ns;
    /* The onset falls somewhere within the first interval. */
    lateness->cost +=
        (excess - lateness->cost) / fmin(fmax(lateness->count - 1.0, 1), COST_INTERVALS);
    if (lateness->score >= threshold && lateness->count >= CONFIRMING_INTERVALS &&
        lateness->cost >= MIN_COST)
        lateness->is_late = true;
    else if (lateness->score == 0 || lateness->cost < MIN_COST / 2)
        lateness->is_late = false;
}

void late_score(struct job_health *job, struct group *group)
{
    FOR_EACH_COMMUNICATOR(communicator, group)
        communicator->has_middles = false;
    FOR_EACH_WORKER(worker, group) {
        if (!pace_is_known(worker, job->now_ns))
            continue;
        if (worker->pace.is_fresh)
            score(job, worker);
        group->is_disturbed |= worker->pace.lateness.count > 0 && group->slowdown >= MIN_COST;
    }
}

/* Whether it launches after its host's other ranks, by about as much as `late` is late. */
static bool lags_like(const struct health_worker *worker, const struct health_worker *late)
{
    const double ratio = worker->pace.latest.lag_share / late->pace.lateness.cost;

    return ratio >= 0.5 && ratio <= 4;
}

/* A rank that waits over NVLink for a late one is as late to the network as that is. */
static bool waits_on_its_host(const struct health_worker *worker)
{
    const struct position *own;
    const struct position *other;

    LIST_FOREACH(own, &worker->positions, in_worker) {
        if (own->communicator->host_count > 1 || lags_like(worker, worker))
            continue;
        MAP_FOR_EACH(other, &own->communicator->positions) {
            if (other->worker->pace.lateness.count > 0 && lags_like(other->worker, worker))
                return true;
        }
    }
    return false;
}

void late_find(const struct job_health *job, const struct group *group, struct finding *finding)
{
    double cost = 0;

    finding->since_ns = job->now_ns;
    FOR_EACH_WORKER(worker, group) {
        if (pace_is_known(worker, job->now_ns) && worker->pace.lateness.is_late)
            cost = fmax(cost, worker->pace.lateness.cost);
    }
    FOR_EACH_WORKER(worker, group) {
        const struct lateness *lateness = &worker->pace.lateness;

        /* One that is far less late than the worst waits for that, like the rest. */
        if (!pace_is_known(worker, job->now_ns) || !lateness->is_late ||
            lateness->cost < cost / 2 || waits_on_its_host(worker))
            continue;
        finding_name(finding, worker);
        finding->since_ns = clock_earlier(finding->since_ns, lateness->since_ns);
    }
    if (finding->worker_count == 0)
        return;
    finding->cause = HEALTH_LATE_RANK;
    finding->cost = cost;
    finding_say_culprits(finding);
    finding_say(finding, " %s collectives",
                finding_verb(finding, "is late to its", "are late to their"));
}
