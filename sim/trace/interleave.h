/* Restores iterations to a rank whose calls are known in order only within each communicator. */
#pragma once

#include "sim/trace/rank.h"

/* Between two dumps, Inspector keeps so many of a communicator's latest calls by default. */
#define INSPECTOR_RING_CALLS 1024

/*
 * The calls must come group by group, with sends and receives after collectives, and have the times
 * of their dumps. The group that repeats least often counts the iterations, and each iteration gets
 * an equal share of every group's repeats. Sets the rank's timing. False when memory runs out.
 */
bool rank_interleave(struct trace_rank *rank);
