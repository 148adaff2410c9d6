#include "engine/safety.h"

#include "common/base/clock.h"

#include <math.h>

/* No job may take more than this of its time without orders. The guard aims a little lower. */
#define BOUND 1.045

/*
 * The policy's own forecast of a job's loss counts as one measurement with this standard error, so
 * a few spells outweigh it. It spares many false alarms in groups that are doing well.
 */
#define MODEL_ERROR 0.09
#define MAX_MODEL_GAIN 0.1
#define MAX_MODEL_LOSS 0.05

/*
 * Harm is measurable at so many standard errors. A false alarm costs only one short back-off, but
 * each job may raise one, so a larger group needs more: this many more for each e-fold.
 */
#define JOB_ERRORS 0.6
#define JOB_ERRORS_BY_SIZE 0.5
#define GROUP_ERRORS 1.1

/* Neither the model nor old good news may hide new harm, so the latest spell also counts alone. */
#define LATEST_ERRORS 3.5

/* A job is CLEARED once its loss is below this by so many standard errors. */
#define CLEARED_LOSS 0.12
#define CLEARED_ERRORS 1.3

/* What a job's time may drift by in the length of a spell. */
#define DRIFT 0.007

/*
 * A spell is long enough for a whole iteration that may have to wait for the one before to end. It
 * also covers one of the slowest contender's, within limits.
 */
#define SPELL_ITERATIONS 2.2
#define SPELL_SLOWEST_ITERATIONS 1.5
#define MAX_CONTENDER_SPELL_S 1.5
#define MIN_SPELL_S 0.4
#define MAX_SPELL_S 120.0

/* A slower job counts as this slow, or one tenant could make its neighbours' samples worthless. */
#define MAX_SLOWEST_S 4.0

/* The wait between spells, in their lengths. It grows with each, and faster if all seems well. */
#define FIRST_RARITY 4
#define MAX_RARITY 128
#define RARITY_GROWTH 4
#define DOUBTFUL_GROWTH 1.5

/* The longest wait for a job that has never been measured, is not cleared, or seems to be harmed.
 */
#define UNMEASURED_RARITY 10
#define UNCLEARED_RARITY 8
#define SUSPECT_RARITY 3

/* A job that has been in no group for so many spells' lengths meets other traffic than it did. */
#define STALE_SPELLS 4

/*
 * Free jobs may take many iterations to fall into the step that they would keep. So a job's spells
 * grow by their first length in each so many seconds of its life, up to a limit.
 */
#define STRETCH_S 25.0
#define MAX_STRETCH 8.0

/* The first back-off, in lengths of a spell, and how it grows. */
#define FIRST_BACKOFF 4
#define BACKOFF_GROWTH 3
#define MAX_BACKOFF_S 1800.0

/* What was measured before a back-off counts for this much after it. */
#define KEPT_AFTER_BACKOFF 0.25

static int64_t after(int64_t now_ns, double seconds)
{
    return now_ns + (int64_t)(seconds * (double)SECOND_NS);
}

static double spell_s(const struct safety_job *job)
{
    const double contender_s =
        fmin(SPELL_SLOWEST_ITERATIONS * job->comparison.slowest_s, MAX_CONTENDER_SPELL_S);

    return fmax(fmin(SPELL_ITERATIONS * job->iteration_s, MAX_SPELL_S),
                fmax(contender_s, MIN_SPELL_S));
}

static void begin_phase(struct safety_job *job, enum safety_phase phase, int64_t now_ns)
{
    const bool is_still_free = job->phase > SAFETY_PACED && phase > SAFETY_PACED;

    if (phase != job->phase && !is_still_free) {
        comparison_begin_period(&job->comparison, phase == SAFETY_PACED);
        if (job->phase == SAFETY_UNCHECKED || phase == SAFETY_UNCHECKED)
            comparison_forget_times(&job->comparison);
        job->phase_began_ns = now_ns;
    }
    job->phase = phase;
}

static void set_phase(struct safety_group *group, enum safety_phase phase, int64_t now_ns)
{
    group->phase = phase;
    for (size_t i = 0; i < group->job_count; i++)
        begin_phase(group->jobs[i], phase, now_ns);
}

static void schedule_spell(struct safety_job *job, struct random *random, int64_t now_ns)
{
    job->checked_ns = now_ns;
    job->chance = 0.5 + random_uniform(random);
}

bool safety_is_stale(const struct safety_job *job, int64_t now_ns)
{
    return now_ns > after(job->reviewed_ns, STALE_SPELLS * spell_s(job));
}

void safety_join(struct safety_group *group, struct random *random, int64_t now_ns)
{
    enum safety_phase phase = SAFETY_PACED;

    for (size_t i = 0; i < group->job_count; i++) {
        struct safety_job *job = group->jobs[i];

        if (job->phase == SAFETY_UNCHECKED) {
            schedule_spell(job, random, now_ns);
            job->began_ns = job->reviewed_ns = now_ns;
        }
        /* A spell whose time is up has yet to be judged, unless its job has long had no group. */
        if (job->phase > phase && (job->free_until_ns > now_ns || !safety_is_stale(job, now_ns)))
            phase = job->phase;
    }
    set_phase(group, phase, now_ns);
}

void safety_exempt(struct safety_job *job, int64_t now_ns)
{
    job->free_until_ns = 0;
    begin_phase(job, SAFETY_UNCHECKED, now_ns);
}

static struct loss loss_of(const struct safety_job *job)
{
    const struct loss expected = {fmin(fmax(job->expected_loss, -MAX_MODEL_GAIN), MAX_MODEL_LOSS),
                                  1 / (MODEL_ERROR * MODEL_ERROR)};

    return loss_combine(expected, comparison_overall(&job->comparison));
}

/* By how many standard errors the loss is above what the job's weight allows, and this margin. */
static double excess(const struct safety_job *job, struct loss loss, double margin)
{
    return (loss.mean - log(job->allowance) - margin) * sqrt(loss.weight);
}

static bool is_past_bound(const struct safety_group *group, const struct safety_job *job)
{
    const double more_errors = JOB_ERRORS_BY_SIZE * log(fmax((double)group->job_count / 2, 1));

    return excess(job, loss_of(job), log(BOUND)) > JOB_ERRORS + more_errors ||
           excess(job, comparison_latest(&job->comparison), log(BOUND)) >
               LATEST_ERRORS + more_errors;
}

/* By how many standard errors the group's GPU-hours have risen. */
static double rise_of(const struct safety_group *group)
{
    double sum = 0;
    double variance = 0;

    for (size_t i = 0; i < group->job_count; i++) {
        const struct loss loss = loss_of(group->jobs[i]);
        const double weight = group->jobs[i]->weight;

        sum += weight * expm1(loss.mean);
        variance += weight * weight / loss.weight;
    }
    return sum / sqrt(variance);
}

static bool is_harmed(const struct safety_group *group, const struct safety_job *job, double rise)
{
    return is_past_bound(group, job) || (rise > GROUP_ERRORS && loss_of(job).mean > 0);
}

/* A newcomer takes the rarity of those that it joins. */
static double rarity_of(const struct safety_group *group)
{
    double rarity = INFINITY;

    for (size_t i = 0; i < group->job_count; i++) {
        if (group->jobs[i]->rarity > 0)
            rarity = fmin(rarity, group->jobs[i]->rarity);
    }
    return isinf(rarity) ? FIRST_RARITY : rarity;
}

static double max_rarity(const struct safety_job *job)
{
    if (comparison_overall(&job->comparison).weight == 0)
        return UNMEASURED_RARITY;
    return excess(job, loss_of(job), CLEARED_LOSS) < -CLEARED_ERRORS ? MAX_RARITY
                                                                     : UNCLEARED_RARITY;
}

/* Begins a spell if some job needs one. */
static void review_pacing(struct safety_group *group, int64_t now_ns)
{
    const double rarity = rarity_of(group);
    const double rise = rise_of(group);
    double wanted_s = 0;

    for (size_t i = 0; i < group->job_count; i++) {
        const struct safety_job *job = group->jobs[i];
        const double length_s = spell_s(job);
        const double stretch =
            fmin(fmax(clock_seconds(now_ns - job->began_ns) / STRETCH_S, 1), MAX_STRETCH);
        const double wait_s = job->chance * fmin(rarity, stretch * max_rarity(job)) * length_s;
        const bool is_suspect = now_ns >= after(job->phase_began_ns, SUSPECT_RARITY * length_s) &&
                                is_harmed(group, job, rise);

        if (job->comparison.current.count > 0 &&
            (is_suspect || now_ns >= after(job->checked_ns, wait_s)))
            wanted_s = fmax(wanted_s, fmin(stretch * length_s, MAX_SPELL_S));
    }
    if (wanted_s == 0)
        return;
    for (size_t i = 0; i < group->job_count; i++)
        group->jobs[i]->free_until_ns = after(now_ns, wanted_s);
    set_phase(group, SAFETY_SPELL, now_ns);
}

/* The jobs that lost carry the back-off, so it ends if they do. Returns whether there are any. */
static bool back_off(struct safety_group *group, int64_t now_ns)
{
    const double rise = rise_of(group);
    bool is_any_harmed = false;

    for (size_t i = 0; i < group->job_count; i++) {
        struct safety_job *job = group->jobs[i];

        if (!is_harmed(group, job, rise))
            continue;
        is_any_harmed = true;
        job->backoff_s = fmin(fmax(BACKOFF_GROWTH * job->backoff_s, FIRST_BACKOFF * spell_s(job)),
                              MAX_BACKOFF_S);
        job->free_until_ns = after(now_ns, job->backoff_s);
    }
    if (is_any_harmed)
        set_phase(group, SAFETY_BACKED_OFF, now_ns);
    return is_any_harmed;
}

static double next_rarity(const struct safety_group *group)
{
    bool is_well = rise_of(group) <= 0;

    if (group->phase == SAFETY_BACKED_OFF)
        return FIRST_RARITY;
    for (size_t i = 0; i < group->job_count; i++)
        is_well &= excess(group->jobs[i], loss_of(group->jobs[i]), log(BOUND)) < JOB_ERRORS;
    return fmin(rarity_of(group) * (is_well ? RARITY_GROWTH : DOUBTFUL_GROWTH), MAX_RARITY);
}

static void resume(struct safety_group *group, struct random *random, int64_t now_ns)
{
    const double rarity = next_rarity(group);

    for (size_t i = 0; i < group->job_count; i++) {
        struct safety_job *job = group->jobs[i];

        if (job->comparison.current.count > 0 || now_ns >= after(job->phase_began_ns, spell_s(job)))
            schedule_spell(job, random, now_ns);
        job->rarity = rarity;
        if (rarity == MAX_RARITY)
            job->backoff_s = 0;
        begin_phase(job, SAFETY_PACED, now_ns);
        if (group->phase == SAFETY_BACKED_OFF)
            job->comparison.settled.weight *= KEPT_AFTER_BACKOFF;
    }
    group->phase = SAFETY_PACED;
}

static bool is_time_up(const struct safety_group *group, int64_t now_ns)
{
    for (size_t i = 0; i < group->job_count; i++) {
        if (group->jobs[i]->free_until_ns > now_ns)
            return false;
    }
    return true;
}

static void age(const struct safety_group *group, int64_t now_ns)
{
    double slowest_s = 0;

    for (size_t i = 0; i < group->job_count; i++)
        slowest_s = fmax(slowest_s, group->jobs[i]->iteration_s);
    for (size_t i = 0; i < group->job_count; i++) {
        struct safety_job *job = group->jobs[i];

        job->comparison.slowest_s = fmin(slowest_s, MAX_SLOWEST_S);
        comparison_age(&job->comparison,
                       DRIFT * sqrt(clock_seconds(now_ns - job->reviewed_ns) / spell_s(job)));
        job->reviewed_ns = now_ns;
    }
}

void safety_review(struct safety_group *group, struct random *random, int64_t now_ns)
{
    if (group->job_count == 0)
        return;
    age(group, now_ns);
    if (group->phase == SAFETY_PACED)
        review_pacing(group, now_ns);
    else if (is_time_up(group, now_ns) &&
             !(group->phase == SAFETY_SPELL && back_off(group, now_ns)))
        resume(group, random, now_ns);
}
