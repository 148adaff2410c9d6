/*
 * A graph is the captured tasks in the order of the calls, which is one of the orders that a GPU
 * may run them in. A launch submits them all to one stream. One thread at a time may use a graph.
 */
#include "common/base/atomic.h"
#include "testbed/emulator/cuda/event.h"
#include "testbed/emulator/cuda/stream.h"

#include <stdlib.h>

struct CUgraph_st {
    cudaGraph_t older;
    struct capture capture;
    int users; /* the graph, and each of its instances */
    struct task_queue destructors;
    struct position last_launch;
};

static cudaGraph_t newest;

static cudaError_t add_record(void **node, cudaGraph_t graph, const void *dependencies,
                              size_t dependency_count, cudaEvent_t event)
{
    (void)dependencies, (void)dependency_count;
    *node = NULL;
    capture_add(&graph->capture, (struct capture_node){.recorded = event_retain(event)});
    return cudaSuccess;
}

static cudaError_t begin_capture(cudaStream_t stream)
{
    cudaGraph_t graph = allocate(sizeof *graph);

    *graph = (struct CUgraph_st){.capture = {graph, .is_active = true},
                                 .users = 1,
                                 .destructors = STAILQ_HEAD_INITIALIZER(graph->destructors)};
    graph->older = fetch_and_store(&newest, graph);
    stream_join_capture(stream, &graph->capture);
    return cudaSuccess;
}

static cudaGraph_t captured_graph(cudaStream_t stream)
{
    return stream_capture(stream) ? stream_capture(stream)->graph : NULL;
}

static cudaError_t end_capture(cudaStream_t stream, cudaGraph_t *graph)
{
    *graph = captured_graph(stream);
    if (!*graph)
        return cudaErrorIllegalState;
    (*graph)->capture.is_active = false;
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
        *graph = captured_graph(stream);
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

static cudaError_t launch(cudaGraph_t graph, cudaStream_t stream)
{
    for (size_t i = 0; i < graph->capture.node_count; i++) {
        const struct capture_node *node = &graph->capture.nodes[i];

        if (node->task)
            stream_submit(stream, task_duplicate(node->task));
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
    for (size_t i = 0; i < graph->capture.node_count; i++) {
        free(graph->capture.nodes[i].task);
        event_release(graph->capture.nodes[i].awaited);
        event_release(graph->capture.nodes[i].recorded);
    }
    free(graph->capture.nodes);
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

EXPORT(cudaStreamBeginCapture, begin_capture);
EXPORT(cudaStreamEndCapture, end_capture);
EXPORT(cudaStreamIsCapturing, get_capture_status);
EXPORT(cudaStreamGetCaptureInfo, get_capture_with_edges);
EXPORT(cudaStreamGetCaptureInfo_v2, get_capture);
EXPORT(cudaStreamGetCaptureInfo_v3, get_capture_with_edges);
EXPORT(cudaGraphAddEventRecordNode, add_record);
EXPORT(cudaGraphInstantiate, instantiate);
EXPORT(cudaGraphInstantiateWithFlags, instantiate);
EXPORT(cudaGraphLaunch, launch);
EXPORT(cudaGraphDestroy, destroy);
EXPORT(cudaGraphExecDestroy, destroy);
EXPORT(cudaUserObjectCreate, create_object);
EXPORT(cudaGraphRetainUserObject, adopt_object);
