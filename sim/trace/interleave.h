/* Restores iterations to a rank whose calls are known in order only within each communicator. */
#pragma once

#include "sim/trace/rank.h"

/*
 * The calls must come group by group. The group that repeats least often counts the iterations, and
 * each iteration gets an equal share of every group's repeats. `span_ns` is from the first
 * iteration to the last. False when memory runs out.
 */
bool rank_interleave(struct trace_rank *rank, int64_t span_ns);
