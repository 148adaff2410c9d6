/*
 * Who sends to whom in a stand-in job. The list is made before the ranks are forked, so they all
 * have the same one, and its shared parts do the job of NCCL's bootstrap and of NVLink.
 */
#pragma once

#include "plugin/nccl/net.h"
#include "sim/scenario/scenario.h"
#include "testbed/options.h"
#include "testbed/standin/fifo.h"

struct rendezvous {
    char handle[NCCL_HANDLE_BYTES];
    bool is_listening;
};

/* One direction between two ranks of one communicator, which is one set of one group. */
struct peer_connection {
    uint32_t group;
    uint32_t set;
    uint32_t from; /* ranks of the communicator */
    uint32_t to;
    bool is_ring; /* or else for sends and receives */
    uint32_t channel;
    uint32_t position; /* of `from` in this channel's ring */
    /* Shared. A connection between two hosts has the first, and one within a host the second. */
    struct rendezvous *rendezvous;
    struct fifo *fifo;
};

struct connections {
    struct peer_connection *items;
    size_t count;
    size_t capacity;
    uint32_t chunk_bytes;
};

/* Fills a zeroed list. Call connections_clear() whether or not it succeeds. */
bool connections_plan(struct connections *connections, const struct scenario_job *job,
                      const struct rank_options *options);
void connections_clear(struct connections *connections);

/* Whether that kind of collective runs on rings, or else as sends and receives. */
bool connections_uses_rings(enum collective_kind kind);

/* Whether a collective that runs as sends and receives has one from `from` to `to`. */
bool connections_pairs(enum collective_kind kind, uint32_t from, uint32_t to);

/* The host, counted within the job, of a communicator's rank. */
uint32_t connections_host(const struct scenario_job *job, uint32_t group, uint32_t set,
                          uint32_t rank);
