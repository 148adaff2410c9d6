/* Keeping the most typical of a rank's iterations, and saying how it differs from the rest. */
#pragma once

#include "sim/trace/repeats.h"

/* Each `cycle` of the rank's steps are an iteration. The steps are used up. */
void rank_keep_typical_steps(struct trace_rank *rank, size_t cycle);

/* False when memory runs out. */
bool rank_keep_typical_repeat(struct trace_rank *rank, const struct trace_period *period);
