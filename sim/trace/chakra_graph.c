#include "sim/trace/chakra_graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VERTICES 20000000

struct vertex {
    struct graph_operation operation;
    bool is_entered;
    bool is_placed;
    size_t next_dependency;
    struct vertex *dependent; /* the one that the search came from */
    int64_t end_ns;
    uint64_t dependencies[];
};

struct schedule {
    const struct graph *graph;
    struct trace_rank *rank;
    int64_t free_ns[2]; /* of the GPU, and of the CPU */
};

bool graph_add(struct graph *graph, const struct graph_operation *operation, struct error *error)
{
    const size_t list_bytes = operation->dependency_count * sizeof *operation->dependencies;

    if (map_get(&graph->vertices, &operation->id, sizeof operation->id))
        return error_set(error, "two nodes have the id %" PRIu64, operation->id);
    if (map_count(&graph->vertices) == MAX_VERTICES)
        return error_set(error, "too many nodes; the limit is %d", MAX_VERTICES);

    struct vertex *vertex = calloc(1, sizeof *vertex + list_bytes);

    if (!vertex || !map_put(&graph->vertices, &operation->id, sizeof operation->id, vertex)) {
        free(vertex);
        return error_no_memory(error);
    }
    vertex->operation = *operation;
    vertex->operation.dependencies = vertex->dependencies;
    if (list_bytes > 0)
        memcpy(vertex->dependencies, operation->dependencies, list_bytes);
    return true;
}

static struct vertex *dependency_of(const struct graph *graph, const struct vertex *vertex,
                                    size_t index)
{
    return map_get(&graph->vertices, &vertex->dependencies[index], sizeof *vertex->dependencies);
}

static struct trace_call *collective_of(const struct schedule *schedule,
                                        const struct vertex *vertex)
{
    if (!vertex || vertex->operation.collective == GRAPH_NO_COLLECTIVE)
        return NULL;
    return &schedule->rank->calls[vertex->operation.collective];
}

/* A collective needs no wait for an earlier one of its own group: it queues behind that anyway. */
static void await_dependencies(const struct schedule *schedule, const struct vertex *vertex,
                               int64_t start_ns)
{
    const struct trace_call *own = collective_of(schedule, vertex);

    for (size_t i = 0; i < vertex->operation.dependency_count; i++) {
        const struct vertex *earlier = dependency_of(schedule->graph, vertex, i);
        struct trace_call *awaited = collective_of(schedule, earlier);

        if (awaited && earlier->is_placed && (!own || own->group != awaited->group))
            awaited->times.awaited_ns = clock_earlier(awaited->times.awaited_ns, start_ns);
    }
}

static void place(struct schedule *schedule, struct vertex *vertex)
{
    const struct graph_operation *operation = &vertex->operation;
    struct trace_call *collective = collective_of(schedule, vertex);
    int64_t *free_ns = &schedule->free_ns[operation->is_on_cpu];
    /*
     * In a trace of a real run, a collective depends on the CPU's calls alone, but its stream also
     * waits for the kernels that were launched before it.
     */
    const bool follows_kernels = collective && schedule->free_ns[true] > 0;
    int64_t start_ns = operation->duration_ns > 0 || follows_kernels ? *free_ns : 0;

    for (size_t i = 0; i < operation->dependency_count; i++) {
        const struct vertex *earlier = dependency_of(schedule->graph, vertex, i);

        if (earlier)
            start_ns = clock_later(start_ns, earlier->end_ns);
    }
    await_dependencies(schedule, vertex, start_ns);
    vertex->is_placed = true;
    vertex->end_ns = clock_earlier(start_ns + operation->duration_ns, TRACE_LONGEST_NS);
    if (operation->duration_ns > 0)
        *free_ns = vertex->end_ns;
    if (collective)
        collective->times.start_ns = collective->times.end_ns = start_ns;
}

/*
 * Depth first, without recursion: chains are as long as the file. A circle is cut where it closes.
 */
static void place_with_dependencies(struct schedule *schedule, struct vertex *vertex)
{
    while (vertex && !vertex->is_placed) {
        vertex->is_entered = true;
        if (vertex->next_dependency == vertex->operation.dependency_count) {
            place(schedule, vertex);
            vertex = vertex->dependent;
            continue;
        }

        struct vertex *earlier = dependency_of(schedule->graph, vertex, vertex->next_dependency++);

        if (earlier && !earlier->is_entered) {
            earlier->dependent = vertex;
            vertex = earlier;
        }
    }
}

void graph_schedule(struct graph *graph, struct trace_rank *rank)
{
    struct schedule schedule = {.graph = graph, .rank = rank};
    struct vertex *vertex;

    MAP_FOR_EACH(vertex, &graph->vertices) {
        place_with_dependencies(&schedule, vertex);
    }
    rank->iteration_ns = clock_later(schedule.free_ns[0], schedule.free_ns[1]);
}
