#include "testbed/histogram.h"

#include "common/base/atomic.h"

#include <math.h>
#include <stddef.h>

#define GROWTH 1.01

void histogram_add(struct histogram *histogram, uint64_t value)
{
    const double bucket = round(log1p((double)value) / log(GROWTH));

    fetch_and_add(&histogram->counts[(size_t)fmin(bucket, HISTOGRAM_BUCKETS - 1)], 1);
}

double histogram_percentile(const struct histogram *histogram, double fraction)
{
    uint64_t total = 0;
    uint64_t seen = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        total += histogram->counts[i];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->counts[i];
        if (seen > 0 && (double)seen >= fraction * (double)total)
            return pow(GROWTH, (double)i) - 1;
    }
    return NAN;
}
