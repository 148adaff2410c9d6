/*
 * A communicator's connections. NCCL opens one for each peer and channel, and another for sends and
 * receives, and keeps them as long as the communicator. The profiler says which connection an op
 * uses, and its first `isend` says which NIC that is on.
 *
 * A zeroed table is empty. Calls on one must not overlap.
 */
#pragma once

#include "plugin/nccl/profiler.h"
#include "plugin/observer/handle.h"

#define CONNECTIONS (1 << HANDLE_CONNECTION_BITS)

/* The index for a connection that finds no room, and for a send that is not tracked. */
#define CONNECTION_NONE 0

struct connection {
    uint64_t nics;           /* as in nics.h */
    struct steered *steered; /* or NULL. The send path reads it atomically. */
    uint32_t peer;
    uint8_t channel;
    uint8_t collective_count; /* active ones that send on it */
    bool is_p2p;
    bool is_used;
    bool has_nics; /* else `nics` has yet to be found out */
    bool is_relaying;
    uint16_t peer_entry; /* as in progress.h. The send path reads it atomically. */
};

struct connections {
    uint32_t count;
    struct connection entries[CONNECTIONS];
};

/* The index of the op's connection, which it adds if need be. */
uint16_t connections_find(struct connections *connections, const struct nccl_proxy_op_event *op,
                          bool is_p2p);
