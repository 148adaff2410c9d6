/*
 * One rank's end of a connection, and the proxy's work on it: NCCL's send and receive loops, with
 * their profiler events. Within a host the two GPUs share a buffer, and the proxy has nothing to
 * do. One thread uses a connector at a time.
 */
#pragma once

#include "testbed/standin/connections.h"
#include "testbed/standin/session.h"

/* Set the members above `fifo` and zero the rest. */
struct connector {
    const struct session *session;
    const struct peer_connection *connection;
    bool is_send;

    struct fifo *fifo;
    void *listener;
    void *net_comm;
    void *memory;
};

/* Makes the buffer and, on a receiver, listens and tells the sender where. */
bool connector_open(struct connector *connector, uint32_t chunk_bytes, struct error *error);

/* Never blocks: call it until the connector is connected. */
bool connector_connect(struct connector *connector, struct error *error);
bool connector_is_connected(const struct connector *connector);

void connector_close(struct connector *connector);

/* One collective's chunks on one connector: a proxy operation. A zeroed one is done. */
struct proxy_op {
    struct connector *connector;
    void *event;
    uint64_t steps;
    uint64_t first_step; /* in the connector's buffer */
    uint64_t posted;
    uint64_t transmitted; /* given to the network or, of a receive, to the kernel */
    uint64_t done;        /* sent or, of a receive, taken by the kernel */
    size_t last_bytes;
    void *step_events[NCCL_STEPS];
    void *requests[NCCL_STEPS];
};

/* Announces the operation to the profiler. Earlier operations on the connector may still be
 * running. */
void proxy_op_start(struct proxy_op *op, struct connector *connector, uint64_t steps,
                    void *collective_event);

/* Call only once the earlier ones are done. Sets `*moved` if anything happened. */
bool proxy_op_advance(struct proxy_op *op, bool *moved, struct error *error);

static inline bool proxy_op_is_done(const struct proxy_op *op)
{
    return op->done == op->steps;
}
