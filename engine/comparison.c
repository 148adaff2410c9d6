#include "engine/comparison.h"

#include <math.h>

/*
 * A job's speed varies over its contenders' iterations, so a sample lasts this part of the slowest,
 * within limits. The lower one is because a report may be a few milliseconds late.
 */
#define SAMPLE_PART 0.4
#define MIN_SAMPLE_S 0.05
#define MAX_SAMPLE_S 0.9

/* A sample that is shorter than this part of the slowest iteration counts as less than one. */
#define WHOLE_SAMPLE_PART 0.5

/* A period is judged by about its last so many samples. */
#define MEMORY_SAMPLES 24

/* Until its samples say otherwise, they are taken to vary by this much. */
#define PRIOR_SPREAD 0.15

/* Jobs drift in and out of step, so samples in a row are alike: n count as n to this power. */
#define INDEPENDENCE 0.7

/* What a new contender may change: a job's time, and its loss from orders. */
#define CONTENDER_TIME_CHANGE 0.05
#define CONTENDER_LOSS_CHANGE 0.02

/* Its loss drifts much less than its time. Were it as much, a small loss could never be proven. */
#define LOSS_DRIFT 0.25

#define ERRORS_IN_95_PERCENT 1.96

static double square(double value)
{
    return value * value;
}

struct loss loss_combine(struct loss a, struct loss b)
{
    const double weight = a.weight + b.weight;

    return (struct loss){weight > 0 ? (a.mean * a.weight + b.mean * b.weight) / weight : 0, weight};
}

static void add_sample(struct period_times *times, double sample, double worth)
{
    const double distance = sample - times->mean;

    if (times->independent < MEMORY_SAMPLES) {
        times->count++;
        times->independent += worth;
    }
    times->mean += distance / times->count;
    times->variance += (distance * (sample - times->mean) - times->variance) / times->count;
}

void comparison_add_cycle(struct comparison *comparison, double bytes, double cycle_s,
                          uint32_t length)
{
    if (comparison->is_sampling) {
        const double sampled_s = comparison->sampled_s += cycle_s;
        const double wanted_s = fmin(SAMPLE_PART * comparison->slowest_s, MAX_SAMPLE_S);

        comparison->sampled_bytes += bytes;
        if (++comparison->sampled_count % length != 0 || sampled_s < fmax(wanted_s, MIN_SAMPLE_S))
            return;
        add_sample(&comparison->current, sampled_s / comparison->sampled_bytes,
                   sampled_s / fmax(sampled_s, WHOLE_SAMPLE_PART * comparison->slowest_s));
    }
    comparison->is_sampling = true;
    comparison->sampled_count = 0;
    comparison->sampled_s = comparison->sampled_bytes = 0;
}

void comparison_forget_times(struct comparison *comparison)
{
    comparison->current = comparison->previous = (struct period_times){0};
    comparison->is_sampling = false;
}

/* Of one sample, over the square of the mean. The prior counts as one sample more. */
static double pooled_variance(const struct period_times *a, const struct period_times *b)
{
    const double a_weight = a->independent * (1 - 1 / a->count);
    const double b_weight = b->independent * (1 - 1 / b->count);

    return (square(PRIOR_SPREAD) + a_weight * a->variance / square(a->mean) +
            b_weight * b->variance / square(b->mean)) /
           (1 + a_weight + b_weight);
}

static double effective_count(const struct period_times *times)
{
    return pow(fmax(times->independent, 1), INDEPENDENCE);
}

struct loss comparison_latest(const struct comparison *comparison)
{
    const struct period_times *current = &comparison->current;
    const struct period_times *previous = &comparison->previous;

    if (current->count == 0 || previous->count == 0)
        return (struct loss){0};

    const double change = log(current->mean / previous->mean);
    const double variance = pooled_variance(current, previous) *
                            (1 / effective_count(current) + 1 / effective_count(previous));

    return (struct loss){comparison->is_paced ? change : -change,
                         1 / (variance + comparison->drift)};
}

struct loss comparison_overall(const struct comparison *comparison)
{
    return loss_combine(comparison->settled, comparison_latest(comparison));
}

struct gain comparison_gain(const struct comparison *comparison)
{
    const struct loss loss = comparison_overall(comparison);

    if (loss.weight == 0)
        return (struct gain){NAN, NAN};
    return (struct gain){-expm1(loss.mean),
                         ERRORS_IN_95_PERCENT * exp(loss.mean) / sqrt(loss.weight)};
}

static void blur(struct loss *loss, double change)
{
    loss->weight /= 1 + loss->weight * square(change);
}

void comparison_age(struct comparison *comparison, double change)
{
    comparison->drift += square(change);
    blur(&comparison->settled, LOSS_DRIFT * change);
}

void comparison_note_contender(struct comparison *comparison)
{
    comparison->drift += square(CONTENDER_TIME_CHANGE);
    blur(&comparison->settled, CONTENDER_LOSS_CHANGE);
}

/* A period's samples are used twice, so they count half each time. */
void comparison_begin_period(struct comparison *comparison, bool is_paced)
{
    struct loss latest = comparison_latest(comparison);

    latest.weight /= 2;
    comparison->settled = loss_combine(comparison->settled, latest);
    comparison->previous = comparison->current;
    comparison->current = (struct period_times){0};
    comparison->drift = 0;
    comparison->is_sampling = false;
    comparison->is_paced = is_paced;
}
