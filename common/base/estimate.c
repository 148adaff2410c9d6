#include "common/base/estimate.h"

#include "common/base/array.h"

#include <math.h>

/* The 97.5th percentile of Student's t. */
static double student_t(uint64_t degrees)
{
    static const double exact[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};

    if (degrees <= COUNT_OF(exact))
        return exact[degrees - 1];

    /* The Cornish-Fisher expansion, which from here on is within 0.002. */
    const double n = (double)degrees;

    return 1.959964 + 2.372272 / n + 2.822499 / (n * n) + 2.555850 / (n * n * n);
}

void estimate_add(struct estimate *estimate, double sample)
{
    if (isnan(sample))
        return;

    /* Welford's update, which gives equal samples an interval of exactly 0. */
    const double distance = sample - estimate->mean;

    estimate->count++;
    estimate->mean += distance / (double)estimate->count;
    estimate->squares += distance * (sample - estimate->mean);
}

double estimate_mean(const struct estimate *estimate)
{
    return estimate->count > 0 ? estimate->mean : NAN;
}

double estimate_ci95(const struct estimate *estimate)
{
    if (estimate->count < 2)
        return NAN;

    const double count = (double)estimate->count;

    return student_t(estimate->count - 1) * sqrt(estimate->squares / (count - 1) / count);
}
