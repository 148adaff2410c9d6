#include "model/period/fit.h"

#include <math.h>

#define LONGEST_PERIOD 4096

/* A period is believed when it is seen so many times over. */
#define MIN_REPEATS 3

/* Pairs compared for a candidate period, spread over the stream. */
#define MAX_PAIRS 8192

/*
 * To compare so many for every length would take quadratic time. So each round tries all lengths
 * on a few collectives, the key samples, and measures only the best. Where the best so far fits
 * worst in each stretch of the stream gives the next round more key samples: those are what a true
 * period explains and a near one does not.
 */
#define ROUNDS 3
#define MEASURED_IN_A_ROUND 6
#define STRETCHES 16
#define MAX_KEY_SAMPLES (2 * STRETCHES * ROUNDS)

/* Warm-up, evaluation and checkpoints may break the pattern of up to this part of the pairs. */
#define MAX_UNLIKE 0.2

/*
 * Every multiple of the period fits as well as the period, and by chance one fits best. So the
 * shortest candidate wins whose misfit is within this factor, and this margin, of the best. The
 * margin is the misfit that 5% of jitter alone gives.
 */
#define MISFIT_FACTOR 2.5
#define MISFIT_MARGIN 0.005

/* Experts' all-to-alls vary in size from one iteration to the next. */
#define SIZE_TOLERANCE 1.5

static bool are_alike(const struct period_sample *a, const struct period_sample *b)
{
    return a->kind == b->kind && a->bytes <= SIZE_TOLERANCE * b->bytes &&
           b->bytes <= SIZE_TOLERANCE * a->bytes;
}

static double relative_difference(double a, double b)
{
    return a + b > 0 ? 2 * (a - b) / (a + b) : 0;
}

struct search {
    const struct period_sample *stream;
    size_t count;
    size_t longest;        /* of the lengths */
    double longest_gap_ns; /* no pause counts for more */
    size_t best;
    size_t key_samples[MAX_KEY_SAMPLES];
    size_t key_sample_count;
    double *misfits;   /* by length; NAN until it has been measured */
    double *estimates; /* likewise, from the key samples */
};

struct comparison {
    double pairs;
    double unlike;
    double size_misfit;
    double gap_misfit;
    double gap_scale;
};

static void compare(const struct search *search, size_t a, size_t b, struct comparison *sums)
{
    const struct period_sample *stream = search->stream;
    const double a_ns = fmin(stream[a].gap_ns, search->longest_gap_ns);
    const double b_ns = fmin(stream[b].gap_ns, search->longest_gap_ns);
    const double sizes = relative_difference(stream[a].bytes, stream[b].bytes);

    sums->pairs++;
    sums->unlike += !are_alike(&stream[a], &stream[b]);
    sums->size_misfit += stream[a].kind == stream[b].kind ? fmin(sizes * sizes, 1) : 1;
    sums->gap_misfit += (a_ns - b_ns) * (a_ns - b_ns);
    sums->gap_scale += (a_ns * a_ns + b_ns * b_ns) / 2;
}

/*
 * How unlike the pairs are: the mean square of the relative differences of their sizes, and of
 * their gaps with each weighed by its length.
 */
static double misfit(const struct comparison *sums)
{
    return sums->size_misfit / sums->pairs + sums->gap_misfit / (sums->gap_scale + 1);
}

static void measure(struct search *search, size_t length)
{
    /* Odd, so that it does not keep to the same places of the usual periods. */
    const size_t stride = (search->count - length) / MAX_PAIRS | 1;
    struct comparison sums = {0};

    if (!isnan(search->misfits[length]))
        return;
    for (size_t i = 1; i + length < search->count; i += stride)
        compare(search, i, i + length, &sums);
    search->misfits[length] = sums.unlike > MAX_UNLIKE * sums.pairs ? INFINITY : misfit(&sums);
    if (search->misfits[length] < search->misfits[search->best])
        search->best = length;
}

/* Either of the two may be the odd one. The gaps' differences weigh as in misfit(). */
static void add_key_samples(struct search *search, size_t length)
{
    const size_t pair_count = search->count - length - 1;
    struct comparison all = {0};

    for (size_t i = 1; i <= pair_count; i++)
        compare(search, i, i + length, &all);
    for (size_t stretch = 0; stretch < STRETCHES; stretch++) {
        size_t worst = 1 + stretch * pair_count / STRETCHES;
        double worst_misfit = 0;

        for (size_t i = worst; i < 1 + (stretch + 1) * pair_count / STRETCHES; i++) {
            struct comparison one = {0};

            compare(search, i, i + length, &one);
            one.pairs = all.pairs;
            one.gap_scale = all.gap_scale;
            worst = misfit(&one) > worst_misfit ? i : worst;
            worst_misfit = fmax(misfit(&one), worst_misfit);
        }
        search->key_samples[search->key_sample_count++] = worst;
        search->key_samples[search->key_sample_count++] = worst + length;
    }
}

static double estimate(const struct search *search, size_t length)
{
    struct comparison sums = {0};

    for (size_t i = 0; i < search->key_sample_count; i++) {
        const size_t key_sample = search->key_samples[i];

        compare(search, key_sample,
                key_sample + length < search->count ? key_sample + length : key_sample - length,
                &sums);
    }
    return misfit(&sums);
}

/* By chance a multiple of the period fits best, so its divisors are measured too. */
static void measure_likeliest(struct search *search)
{
    for (size_t length = 1; length <= search->longest; length++)
        search->estimates[length] = estimate(search, length);
    for (size_t i = 0; i < MEASURED_IN_A_ROUND; i++) {
        size_t likeliest = 0;

        for (size_t length = 1; length <= search->longest; length++) {
            if (isnan(search->misfits[length]) &&
                (likeliest == 0 || search->estimates[length] < search->estimates[likeliest]))
                likeliest = length;
        }
        measure(search, likeliest);
    }
    for (size_t length = 1, best = search->best; length < best; length++) {
        if (best % length == 0)
            measure(search, length);
    }
}

/* The longest gap that occurs MIN_REPEATS - 1 times: a longer one belongs to no period. */
static double longest_recurring_gap_ns(const struct period_sample *stream, size_t count)
{
    double longest_ns = 0;
    double second_ns = 0;

    for (size_t i = 1; i < count; i++) {
        second_ns = fmax(second_ns, fmin(stream[i].gap_ns, longest_ns));
        longest_ns = fmax(longest_ns, stream[i].gap_ns);
    }
    return second_ns;
}

static struct period longest_stretch(const struct period_sample *stream, size_t count,
                                     size_t length)
{
    struct period period = {.length = length};
    size_t first = 0;

    for (size_t i = 0; i + length < count; i++) {
        if (!are_alike(&stream[i], &stream[i + length]))
            first = i + 1;
        else if (i + length + 1 - first > period.count)
            period = (struct period){length, first, i + length + 1 - first};
    }
    return period;
}

struct period period_fit(const struct period_sample *stream, size_t count)
{
    double misfits[LONGEST_PERIOD + 1];
    double estimates[LONGEST_PERIOD + 1];
    struct search search = {
        .stream = stream,
        .count = count,
        .longest = count / MIN_REPEATS < LONGEST_PERIOD ? count / MIN_REPEATS : LONGEST_PERIOD,
        .longest_gap_ns = longest_recurring_gap_ns(stream, count),
        .misfits = misfits,
        .estimates = estimates,
    };

    misfits[0] = INFINITY; /* the best until there is one */
    for (size_t length = 1; length <= search.longest; length++)
        misfits[length] = NAN;
    for (size_t length = 1; length <= search.longest && length <= MEASURED_IN_A_ROUND; length++)
        measure(&search, length);
    for (size_t round = 0; round < ROUNDS && search.longest > MEASURED_IN_A_ROUND; round++) {
        add_key_samples(&search, search.best > 0 ? search.best : round + 1);
        measure_likeliest(&search);
    }
    for (size_t length = 1; length <= search.best; length++) {
        if (misfits[length] <= MISFIT_FACTOR * misfits[search.best] + MISFIT_MARGIN)
            return longest_stretch(stream, count, length);
    }
    return (struct period){0};
}
