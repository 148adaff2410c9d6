#include "testbed/emulator/cuda/graph.h"

#include "common/base/array.h"
#include "common/base/atomic.h"
#include "testbed/emulator/cuda/event.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>

/* One of its members is set. */
struct node {
    struct task *task;
    cudaEvent_t awaited;
    cudaEvent_t recorded;
};

struct CUgraph_st {
    cudaGraph_t older;
    bool is_capturing;
    int users; /* the graph, and each of its instances */
    struct node *nodes;
    size_t node_count;
    size_t node_capacity;
    struct task_queue destructors;
    struct position last_launch;
};

static cudaGraph_t newest;

bool graph_is_capturing(cudaGraph_t graph)
{
    return graph && graph->is_capturing;
}

static void add_node(cudaGraph_t graph, struct node node)
{
    if (!ARRAY_RESERVE(graph->nodes, graph->node_capacity, graph->node_count + 1))
        give_up("out of memory");
    graph->nodes[graph->node_count++] = node;
}

void graph_add(cudaGraph_t graph, struct task *task)
{
    add_node(graph, (struct node){.task = task});
}

void graph_add_wait(cudaGraph_t graph, cudaEvent_t event)
{
    add_node(graph, (struct node){.awaited = event_retain(event)});
}

static cudaError_t add_record(void **node, cudaGraph_t graph, const void *dependencies,
                              size_t dependency_count, cudaEvent_t event)
{
    (void)dependencies, (void)dependency_count;
    *node = NULL;
    add_node(graph, (struct node){.recorded = event_retain(event)});
    return cudaSuccess;
}

static cudaError_t begin_capture(cudaStream_t stream)
{
    cudaGraph_t graph = allocate(sizeof *graph);

    *graph = (struct CUgraph_st){.is_capturing = true,
                                 .users = 1,
                                 .destructors = STAILQ_HEAD_INITIALIZER(graph->destructors)};
    graph->older = fetch_and_store(&newest, graph);
    stream_join_capture(stream, graph);
    return cudaSuccess;
}

static cudaError_t end_capture(cudaStream_t stream, cudaGraph_t *graph)
{
    *graph = stream_capture(stream);
    if (!*graph)
        return cudaErrorIllegalState;
    (*graph)->is_capturing = false;
    return cudaSuccess;
}

static cudaError_t get_capture_status(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    *status = stream_capture(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

static cudaError_t get_capture(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                               unsigned long long *id, cudaGraph_t *graph, const void **nodes,
                               size_t *node_count)
{
    if (id)
        *id = (uintptr_t)stream_capture(stream);
    if (graph)
        *graph = stream_capture(stream);
    if (nodes)
        *nodes = NULL;
    if (node_count)
        *node_count = 0;
    return get_capture_status(stream, status);
}

static cudaError_t get_capture_with_edges(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                          unsigned long long *id, cudaGraph_t *graph,
                                          const void **nodes, const void **edges,
                                          size_t *node_count)
{
    if (edges)
        *edges = NULL;
    return get_capture(stream, status, id, graph, nodes, node_count);
}

static cudaError_t instantiate(cudaGraph_t *instance, cudaGraph_t graph)
{
    graph->users++;
    *instance = graph;
    return cudaSuccess;
}

static struct task *duplicate(const struct task *task)
{
    return task->copy_bytes > 0 ? task_with_copy(task->run, task->copy, task->copy_bytes)
                                : task_create(task->run, task->argument);
}

static cudaError_t launch(cudaGraph_t graph, cudaStream_t stream)
{
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];

        if (node->task)
            stream_submit(stream, duplicate(node->task));
        else if (node->awaited)
            event_precede(stream, node->awaited);
        else
            event_record(node->recorded, stream);
    }
    graph->last_launch = stream_end(stream);
    return cudaSuccess;
}

static cudaError_t destroy(cudaGraph_t graph)
{
    if (--graph->users > 0)
        return cudaSuccess;
    position_await(graph->last_launch);
    for (size_t i = 0; i < graph->node_count; i++) {
        free(graph->nodes[i].task);
        event_release(graph->nodes[i].awaited);
        event_release(graph->nodes[i].recorded);
    }
    free(graph->nodes);
    for (struct task *task; (task = STAILQ_FIRST(&graph->destructors)); free(task)) {
        STAILQ_REMOVE_HEAD(&graph->destructors, link);
        task->run(task->argument);
    }
    return cudaSuccess;
}

/* A user object is the call of its destructor. NCCL gives each to one graph. */
static cudaError_t create_object(struct task **object, void *argument, cudaHostFn_t destructor)
{
    *object = task_create(destructor, argument);
    return cudaSuccess;
}

static cudaError_t adopt_object(cudaGraph_t graph, struct task *object)
{
    STAILQ_INSERT_TAIL(&graph->destructors, object, link);
    return cudaSuccess;
}

static cudaError_t succeed(void)
{
    return cudaSuccess;
}

EXPORT(cudaStreamBeginCapture, begin_capture);
EXPORT(cudaStreamEndCapture, end_capture);
EXPORT(cudaStreamIsCapturing, get_capture_status);
EXPORT(cudaStreamGetCaptureInfo, get_capture_with_edges);
EXPORT(cudaStreamGetCaptureInfo_v2, get_capture);
EXPORT(cudaStreamGetCaptureInfo_v3, get_capture_with_edges);
EXPORT(cudaStreamUpdateCaptureDependencies, succeed);
EXPORT(cudaStreamUpdateCaptureDependencies_v2, succeed);
EXPORT(cudaThreadExchangeStreamCaptureMode, succeed);
EXPORT(cudaGraphAddEventRecordNode, add_record);
EXPORT(cudaGraphInstantiate, instantiate);
EXPORT(cudaGraphInstantiateWithFlags, instantiate);
EXPORT(cudaGraphLaunch, launch);
EXPORT(cudaGraphDestroy, destroy);
EXPORT(cudaGraphExecDestroy, destroy);
EXPORT(cudaUserObjectCreate, create_object);
EXPORT(cudaGraphRetainUserObject, adopt_object);
