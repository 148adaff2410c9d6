/*
 * Lays a graph of operations out in time: each starts when those that it depends on have ended and
 * its processor is free. Collectives take no time here, since the simulator gives them theirs.
 */
#pragma once

#include "common/base/map.h"
#include "sim/trace/rank.h"

#define GRAPH_NO_COLLECTIVE SIZE_MAX

struct graph_operation {
    uint64_t id;
    int64_t duration_ns;
    bool is_on_cpu;
    size_t collective; /* an index into the rank's calls, or GRAPH_NO_COLLECTIVE */
    const uint64_t *dependencies;
    size_t dependency_count;
};

/* A zeroed graph is empty. Release `vertices` with map_free_values(). */
struct graph {
    struct map vertices; /* by id, in the file's order */
};

/* Copies the operation. Its dependencies may be added later, or never. */
bool graph_add(struct graph *graph, const struct graph_operation *operation, struct error *error);

/* Sets the times of the rank's calls, and of its iteration. */
void graph_schedule(struct graph *graph, struct trace_rank *rank);
