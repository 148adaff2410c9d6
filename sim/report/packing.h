/* What the same jobs would do if they swapped hosts so that each spans few leaf switches. */
#pragma once

#include "sim/report/report.h"

/*
 * Simulates that, uncoordinated, and fills the zeroed `ratios` with each job's iteration time over
 * what it is as placed; or else sets `*why_not`. False when memory runs out.
 */
bool packing_try(const struct study *study, size_t baseline, double *ratios, const char **why_not);
