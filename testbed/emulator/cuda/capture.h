/* What streams and events record, in place of running it, while a CUDA graph is being captured. */
#pragma once

#include "common/base/array.h"
#include "testbed/emulator/cuda/task.h"
#include "testbed/emulator/process.h"

#include <driver_types.h>

/* Exactly one member is set. The node owns its task, or a reference to its event. */
struct capture_node {
    struct task *task;
    cudaEvent_t awaited;
    cudaEvent_t recorded;
};

/* Streams and events keep pointing at a capture after its end, so it is never freed. */
struct capture {
    cudaGraph_t graph;
    bool is_active;
    struct capture_node *nodes;
    size_t node_count;
    size_t node_capacity;
};

static inline bool capture_is_active(const struct capture *capture)
{
    return capture && capture->is_active;
}

static inline void capture_add(struct capture *capture, struct capture_node node)
{
    if (!ARRAY_APPEND(capture->nodes, capture->node_capacity, capture->node_count, node))
        give_up("out of memory");
}
