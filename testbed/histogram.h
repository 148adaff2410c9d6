/*
 * Percentiles of a long run in constant memory, to within 1%. A zeroed histogram is empty. Any
 * number of threads, or processes that share its memory, may add to one.
 */
#pragma once

#include <stdint.h>

/* Buckets grow by 1% each, so these reach beyond a day in nanoseconds. */
#define HISTOGRAM_BUCKETS 3300

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The least value that `fraction` of those added do not exceed; NAN where there are none. */
double histogram_percentile(const struct histogram *histogram, double fraction);
