/*
 * The peers that one fiber receives from and sends to, and the one operation that all algorithms
 * are made of. NCCL calls this its primitives. After an abort, nothing here waits or moves
 * anything.
 */
#pragma once

#include "testbed/emulator/kernel/connection.h"
#include "testbed/emulator/kernel/function.h"

/* The children of a tree's node. */
#define MAX_FAN 3

struct pipe {
    const struct channel *channel;
    struct function function;
    struct connection_use use;
    struct connection from[MAX_FAN];
    struct connection to[MAX_FAN];
    int from_count;
    int to_count;
};

/* Adds `source` to what it receives, keeps that in `target`, and sends it on. Each is optional. */
struct move {
    bool receives;
    bool sends;
    const char *source;
    char *target;
    int64_t bytes; /* one chunk at most; less than none counts as none */
};

/* With no peers yet, and a chunk in each step. Change `use` before adding any. */
struct pipe pipe_create(const struct channel *channel, struct function function);

/* A negative peer is none. */
void pipe_receive_from(struct pipe *pipe, int64_t peer);
void pipe_send_to(struct pipe *pipe, int64_t peer);

void pipe_move(const struct pipe *pipe, struct move move);

/* Waits until what was sent from a registered buffer has left it. */
void pipe_drain(const struct pipe *pipe);
