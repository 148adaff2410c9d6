/*
 * How many of the steps that a profiler marked make one iteration. Under gradient accumulation a
 * step is often a microbatch, and only every so many steps synchronise the gradients.
 */
#pragma once

#include "sim/trace/rank.h"

/* The rank must have steps. 0 when memory runs out. */
size_t rank_find_cycle(const struct trace_rank *rank);
