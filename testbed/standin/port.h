/*
 * One rank's end of a wire, and the proxy's work on it: NCCL's send and receive loops, with their
 * profiler events. Within a host the two GPUs share a buffer, and the proxy has nothing to do.
 * One thread uses a port at a time.
 */
#pragma once

#include "testbed/standin/plugins.h"
#include "testbed/standin/wiring.h"

/* Set the members above `fifo` and zero the rest. */
struct port {
    const struct session *session;
    const struct wire *wire;
    bool is_send;

    struct fifo *fifo;
    void *listener;
    void *connection;
    void *memory;
};

/* Makes the buffer and, on a receiver, listens and tells the sender where. */
bool port_open(struct port *port, uint32_t chunk_bytes, struct error *error);

/* Never blocks: call it until the port is connected. */
bool port_connect(struct port *port, struct error *error);
bool port_is_connected(const struct port *port);

void port_close(struct port *port);

/* One collective's chunks on one port: a proxy operation. A zeroed one is done. */
struct transfer {
    struct port *port;
    void *event;
    uint64_t steps;
    uint64_t first_step; /* in the port's buffer */
    uint64_t posted;
    uint64_t transmitted; /* given to the network or, of a receive, to the kernel */
    uint64_t done;        /* sent or, of a receive, taken by the kernel */
    size_t last_bytes;
    void *step_events[NCCL_STEPS];
    void *requests[NCCL_STEPS];
};

/* Announces it. Earlier transfers on the port may still be running. */
void transfer_start(struct transfer *transfer, struct port *port, uint64_t steps,
                    void *collective_event);

/* Call only once the earlier ones are done. Sets `*moved` if anything happened. */
bool transfer_advance(struct transfer *transfer, bool *moved, struct error *error);

static inline bool transfer_is_done(const struct transfer *transfer)
{
    return transfer->done == transfer->steps;
}
