/*
 * Lines the ranks' iterations up as one list of collectives, since a scenario's ranks all take the
 * same steps. Each rank's n-th call of one kind, on a set of one shape, belongs to the same
 * collective. So the stages of a pipeline keep their own traffic, but work in step.
 */
#pragma once

#include "sim/trace/trace.h"

/* Fills in the trace's collectives, in the order and at the times of its lead. */
bool trace_merge(struct trace *trace, struct error *error);
