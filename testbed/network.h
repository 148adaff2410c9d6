/*
 * Builds a layout: a network namespace for each host and switch, a veth pair for each cable, and a
 * token bucket with a first-in, first-out queue on each link. Switches route by ECMP. Each NIC has
 * an address, and a host reaches a peer's NIC n by its own NIC n. For use inside a sandbox, which
 * removes it all.
 */
#pragma once

#include "common/base/text.h"
#include "testbed/layout.h"

#include <net/if.h>
#include <netinet/in.h>

/* The name of every interface begins with this. */
#define NETWORK_INTERFACE_PREFIX "tactus"

struct network {
    const struct layout *layout;
    int namespace_fds[LAYOUT_MAX_NODES];
    const bool *is_dead; /* by link, while routes are written around some; else NULL */
};

/* Nodes and links are numbered as in the layout, which the network borrows. */
bool network_build(struct network *network, const struct layout *layout, struct error *error);

/* Moves the calling thread to a node. What it then opens or forks stays there. */
bool network_enter(const struct network *network, uint32_t node, struct error *error);

/* Leaves the calling thread at the link's first node. */
bool network_set_capacity(const struct network *network, uint32_t link, double capacity_bps,
                          struct error *error);

/*
 * The link loses all that it is given, and nobody is told: it stays up, and no route changes.
 * Leaves the calling thread at the link's first node.
 */
bool network_set_black_hole(const struct network *network, uint32_t link, bool is_black_hole,
                            struct error *error);

/*
 * Takes the cables that are marked, by their links, out of service and puts the others in. Every
 * switch then routes around them, as it would once its routing protocol had converged.
 */
bool network_set_dead(const struct network *network, const bool *is_dead, struct error *error);

/* New sockets hold at most so much, a third of it unsent. Leaves the calling thread at a node. */
bool network_set_socket_buffers(const struct network *network, uint32_t bytes, struct error *error);

/* These two are for every switch, and leave the calling thread at one. */
bool network_block_icmp(const struct network *network, struct error *error);
bool network_change_hash(const struct network *network, struct error *error);

struct link_counters {
    uint32_t link;
    uint64_t sent_bytes;
    uint64_t received_bytes; /* over its reverse */
};

typedef void counters_visitor(const struct link_counters *counters, void *state);

/* Visits each link that leaves the node, and leaves the calling thread there. */
bool network_read_counters(const struct network *network, uint32_t node, counters_visitor *visit,
                           void *state, struct error *error);

struct in_addr network_address(uint32_t node, uint32_t nic);

/* The interfaces of a host that has ranks, in the order of its NICs, with commas. */
struct text network_list_nics(const struct layout *layout, uint32_t node);

/* The kernel's number for the interface through which a link leaves its node. */
int network_interface_index(uint32_t link);
