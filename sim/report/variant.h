/* What a study's jobs would have done if something had been otherwise. */
#pragma once

#include "sim/fluid/sweep.h"
#include "sim/report/report.h"

/*
 * Simulates the sweep's scenario on the study's seeds, under its one policy or else the baseline.
 * Fills the zeroed `ratios` with each job's iteration time over that in the study's runs of the
 * baseline, which has that number.
 */
bool variant_compare(const struct study *study, size_t baseline, struct sweep variant,
                     double *ratios, struct error *error);
