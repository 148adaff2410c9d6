/*
 * The part of a scenario's fabric that the testbed has to build, and its forwarding tables. This is
 * also where a scenario that one machine could not reproduce faithfully is refused.
 */
#pragma once

#include "sim/scenario/scenario.h"

#define LAYOUT_MAX_RANKS 64
#define LAYOUT_MAX_NODES 128
#define LAYOUT_MAX_STREAMS 64 /* standalone transfers, plus jobs' hosts times their accesses */
#define LAYOUT_MAX_NICS 16    /* of a host: as many interfaces as NCCL's Socket transport takes */

/* Beyond this, copying and checking the bytes sets the pace, and not the link. */
#define LAYOUT_MAX_FLOW_BPS 2e9
/* Below this, a chunk waits in the queue for longer than a lease. */
#define LAYOUT_MIN_LINK_BPS 10e6

struct layout_node {
    uint32_t id;    /* in the fabric */
    bool has_ranks; /* or starts a standalone transfer, so it needs an agent */
};

/* Links come in pairs, and in the fabric's order: the reverse of number n is n ^ 1. */
struct layout_link {
    uint32_t id;   /* in the fabric */
    uint32_t from; /* nodes of the layout */
    uint32_t to;
    uint32_t nic; /* by which it leaves a host; 0 at a switch */
    double capacity_bps;
    uint32_t leads_to[LAYOUT_MAX_NODES]; /* bit n: it is on a shortest path to that host's NIC n */
    uint32_t users;                      /* jobs, transfers and disturbances that may cross it */
    size_t last_user;                    /* counted from 1 */
};

struct layout {
    const struct fabric *fabric;
    struct layout_node nodes[LAYOUT_MAX_NODES];
    uint32_t node_count;
    struct layout_link *links;
    size_t link_count;
    size_t link_capacity;
};

/* Borrows the scenario's fabric. Call layout_clear() whether or not it succeeds. */
bool layout_plan(struct layout *layout, const struct scenario *scenario, struct error *error);

/* The same, with paths between all of the fabric's hosts, if the testbed can build those. */
bool layout_plan_whole(struct layout *layout, const struct scenario *scenario, struct error *error);

void layout_clear(struct layout *layout);

/* The layout's numbers for a node and a link of the fabric; FABRIC_NONE if it is left out. */
uint32_t layout_find_node(const struct layout *layout, uint32_t id);
uint32_t layout_find_link(const struct layout *layout, uint32_t id);

static inline const struct fabric_node *layout_fabric_node(const struct layout *layout,
                                                           uint32_t node)
{
    return &layout->fabric->nodes[layout->nodes[node].id];
}

/* The link that leaves by that NIC. A host that has ranks has all its NICs. */
uint32_t layout_nic_link(const struct layout *layout, uint32_t node, uint32_t nic);
