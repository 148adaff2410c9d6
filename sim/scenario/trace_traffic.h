/*
 * The groups and traffic of a trace's collectives, in a job that has been placed. Ranks that the
 * trace lacks get the sets and sends of their stand-ins, moved along to them. What comes out
 * regular becomes a plain collective on a group, and the rest one with flows of its own.
 */
#pragma once

#include "sim/scenario/scenario.h"
#include "sim/scenario/trace_sets.h"

struct trace_traffic {
    struct scenario *scenario;
    struct scenario_job *job;
    struct trace_layout layout;
    struct map traffic_indices; /* by a hash of the collective */
    struct map group_indices;   /* by a hash of the communicator and its ranks */
    bool has_whole;             /* the job's group 0 has been given to a communicator */
    uint32_t *ranks;            /* room for the job's twice: the group in the making */
    uint32_t *next;             /* by rank: whom it sends to */
    bool *receives;             /* by rank */
};

/* All three must outlive it. False when memory runs out; clear it either way. */
bool trace_traffic_start(struct trace_traffic *traffic, struct scenario *scenario,
                         struct scenario_job *job, const struct trace *trace);
void trace_traffic_clear(struct trace_traffic *traffic);

/* The index of the collective's among the job's traffic, which is added if it is new. */
bool trace_traffic_find(struct trace_traffic *traffic, const struct trace_collective *collective,
                        uint32_t *index, struct error *error);
