/*
 * The sockets that carry a connection's first tag, and take its sends in rotation. For a move, the
 * new ones are dialed beside the old. When the move is made, each old one gets a notice behind what
 * it still has to send. One that is given up stays open until the receiver has read it to its end.
 */
#pragma once

#include "plugin/steering/steered.h"
#include "plugin/transport/tcp/outgoing.h"

/* Those in use, those for the next move, and those that the last one gave up. */
#define SUBFLOW_SOCKETS (3 * MAX_SPLIT)

struct socket_set {
    struct outgoing *items[MAX_SPLIT];
    size_t count;
};

/* The owner sets the first four, which it keeps. */
struct subflows {
    const struct tcp_device *device;
    const struct invitation *invitation;
    int traffic_class;
    struct fault *fault;

    struct socket_set used;
    struct socket_set next;
    struct socket_set retired;
    size_t latest;
    uint32_t greeted_count; /* of all the connection's sockets so far */
    int64_t dialed_ns;      /* those for the next move; 0 until then */
    struct outgoing sockets[SUBFLOW_SOCKETS];
};

extern const struct steered_calls subflows_calls;

/* Opens the first, on that port if it is not 0 and can be had. Close them even if this fails. */
bool subflows_open(struct subflows *subflows, uint16_t port, struct error *error);
void subflows_close(struct subflows *subflows);

/* The one for the next send. */
struct outgoing *subflows_choose(struct subflows *subflows);

/* The receiver may not know of a socket until the notices of the last move have been written. */
bool subflows_owe_notice(const struct subflows *subflows);

/* Writes what waits for any of them. */
void subflows_write(struct subflows *subflows);
