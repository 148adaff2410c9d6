/* The mean of a few samples and its 95% interval. A zeroed estimate has no samples. */
#pragma once

#include <stdint.h>

struct estimate {
    uint64_t count;
    double mean;
    double squares; /* the sum of squared distances from the mean */
};

/* Ignores NAN, which stands for a figure that was not measured. */
void estimate_add(struct estimate *estimate, double sample);

/* NAN without samples. */
double estimate_mean(const struct estimate *estimate);

/* Half the width of the interval, by Student's t; NAN with fewer than two samples. */
double estimate_ci95(const struct estimate *estimate);
