/*
 * The groups and traffic of a trace's collectives, in a job that has been placed. Ranks that the
 * trace lacks get the sets and sends of their stand-ins, moved along to them. What comes out
 * regular becomes a plain collective on a group, and the rest one with flows of its own.
 */
#pragma once

#include "sim/scenario/scenario.h"
#include "sim/trace/trace.h"

struct trace_traffic;

/* NULL when memory runs out. All three must outlive it. */
struct trace_traffic *trace_traffic_create(struct scenario *scenario, struct scenario_job *job,
                                           const struct trace *trace);
void trace_traffic_destroy(struct trace_traffic *traffic);

/* The index of the collective's among the job's traffic, which is added if it is new. */
bool trace_traffic_find(struct trace_traffic *traffic, const struct trace_collective *collective,
                        uint32_t *index, struct error *error);
