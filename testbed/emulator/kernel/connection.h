/*
 * A kernel's end of a connection to one peer: a ring of slots, whose other end is a peer's
 * kernel or a proxy thread. The sender counts the steps that it has filled in `tail`, and the
 * receiver those that it has emptied in `head`. A slice takes one step or two.
 */
#pragma once

#include "testbed/emulator/kernel/channel.h"
#include "testbed/emulator/kernel/protocol.h"

/* NCCL_STEPS */
#define CONNECTION_SLOTS 8

/* What all the connections of one piece of work have in common. */
struct connection_use {
    enum protocol protocol;
    int64_t slices_per_chunk;
    int64_t steps_per_slice;
    bool is_p2p; /* sends and receives have connections of their own */
    bool is_registered;
};

struct connection {
    struct connection_use use;
    char *buffer;
    int64_t slot_bytes;
    uint64_t *step; /* this end's, which NCCL keeps from one kernel to the next */
    uint64_t *head;
    uint64_t *tail;
    char *fifo;     /* where a proxy thread is the other end, an entry for each slot; else NULL */
    bool is_direct; /* the proxy moves the bytes of the user's buffer, and the slots stay unused */
};

struct connection connection_to(const struct channel *channel, int64_t peer,
                                struct connection_use use);
bool connection_can_send(const struct connection *connection);
void connection_send(const struct connection *connection, const char *data, int64_t bytes);

/* Whether the proxy has done with the user's buffer, which a kernel waits for before it ends. */
bool connection_is_drained(const struct connection *connection);

struct connection connection_from(const struct channel *channel, int64_t peer,
                                  struct connection_use use);
bool connection_can_receive(const struct connection *connection, int64_t bytes);

/* The slice that has arrived, as its protocol packs it. It is good until it is released. */
char *connection_slot(const struct connection *connection);
void connection_release(const struct connection *connection);
