/*
 * NCCL's profiler plugin interface: v4 (NCCL 2.27) and v5 (2.28). NCCL takes the newest of the data
 * symbols ncclProfiler_vN that it knows.
 */
#pragma once

#include "plugin/nccl/abi.h"

#include <stdbool.h>
#include <sys/types.h>

/* An event's type is also its bit in the mask. Asking for a child brings its ancestors too. */
enum nccl_event_type {
    NCCL_EVENT_GROUP = 1 << 0,
    NCCL_EVENT_COLLECTIVE = 1 << 1,
    NCCL_EVENT_P2P = 1 << 2,
    NCCL_EVENT_PROXY_OP = 1 << 3,
    NCCL_EVENT_PROXY_STEP = 1 << 4,
    NCCL_EVENT_PROXY_CONTROL = 1 << 5,
    NCCL_EVENT_KERNEL_CHANNEL = 1 << 6,
    NCCL_EVENT_NET_PLUGIN = 1 << 7,
    /* From v5. */
    NCCL_EVENT_GROUP_API = 1 << 8,
    NCCL_EVENT_COLLECTIVE_API = 1 << 9,
    NCCL_EVENT_P2P_API = 1 << 10,
    NCCL_EVENT_KERNEL_LAUNCH = 1 << 11,
};

/* The states of proxy operations and steps. Those of other events we only pass on. */
enum nccl_event_state {
    NCCL_STATE_SEND_GPU_WAIT = 8,
    NCCL_STATE_SEND_WAIT = 9, /* `isend` has accepted the step */
    NCCL_STATE_RECEIVE_WAIT = 10,
    NCCL_STATE_RECEIVE_FLUSH_WAIT = 11, /* the step has arrived, and the GPU is not yet told */
    NCCL_STATE_RECEIVE_GPU_WAIT = 12,
    NCCL_STATE_OP_IN_PROGRESS = 19,
    NCCL_STATE_SEND_PEER_WAIT = 20, /* comes before each call of `isend`, on the same thread */
};

union nccl_state_arguments {
    /* Of a proxy step. At NCCL_STATE_SEND_PEER_WAIT it is still the size of an earlier step. */
    size_t transfer_bytes;
    int appended_ops;
    void *net_plugin_data;
    uint64_t gpu_timer;
};

struct nccl_collective_event {
    uint64_t sequence; /* counts for each function apart, and may stand still under CUDA graphs */
    const char *function;
    const void *send_buffer;
    void *receive_buffer;
    size_t count;
    int root;
    const char *datatype;
    uint8_t channels;
    uint8_t warps;
    const char *algorithm;
    const char *protocol;
};

struct nccl_p2p_event {
    const char *function;
    void *buffer;
    const char *datatype;
    size_t count;
    int peer;
    uint8_t channels;
};

/* This and the next are from v5. */
struct nccl_collective_call_event {
    const char *function;
    size_t count;
    const char *datatype;
    int root;
    void *stream;
    bool is_captured;
};

struct nccl_p2p_call_event {
    const char *function;
    size_t count;
    const char *datatype;
    void *stream;
    bool is_captured;
};

struct nccl_proxy_op_event {
    pid_t pid; /* with PXN another process's, and so are the context and the parent */
    uint8_t channel;
    int peer;
    int steps;
    int chunk_bytes;
    int is_send;
};

struct nccl_proxy_step_event {
    int step;
};

/* The details of an event: all of v4's, and the first bytes of v5's. */
union nccl_event_details {
    struct nccl_collective_event collective;
    struct nccl_p2p_event p2p;
    struct nccl_collective_call_event collective_call;
    struct nccl_p2p_call_event p2p_call;
    struct nccl_proxy_op_event proxy_op;
    struct nccl_proxy_step_event proxy_step;
};

struct nccl_event_v4 {
    uint8_t type; /* the padding after it can be garbage */
    void *parent; /* of a collective or a p2p: the group */
    int rank;
    union nccl_event_details details;
};

struct nccl_event_v5 {
    uint64_t type;
    void *parent; /* of a collective or a p2p: the API event */
    int rank;
    union {
        union nccl_event_details details;
        struct {
            struct nccl_collective_event event;
            void *group;
        } collective;
        struct {
            struct nccl_p2p_event event;
            void *group;
        } p2p;
    };
};

struct nccl_profiler_v4 {
    const char *name;
    enum nccl_result (*init)(void **context, int *mask, const char *name, uint64_t communicator,
                             int nodes, int ranks, int rank, nccl_logger *logger);
    enum nccl_result (*start_event)(void *context, void **handle, struct nccl_event_v4 *event);
    enum nccl_result (*stop_event)(void *handle);
    enum nccl_result (*record_state)(void *handle, int state,
                                     union nccl_state_arguments *arguments);
    enum nccl_result (*finalize)(void *context);
};

struct nccl_profiler_v5 {
    const char *name;
    enum nccl_result (*init)(void **context, uint64_t communicator, int *mask, const char *name,
                             int nodes, int ranks, int rank, nccl_logger *logger);
    enum nccl_result (*start_event)(void *context, void **handle, struct nccl_event_v5 *event);
    enum nccl_result (*stop_event)(void *handle);
    enum nccl_result (*record_state)(void *handle, int state,
                                     union nccl_state_arguments *arguments);
    enum nccl_result (*finalize)(void *context);
};
