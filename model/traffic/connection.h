/*
 * A connection is the unit of traffic. NCCL opens one for each channel and peer, and ECMP hashes
 * each on its own, so two NICs that talk usually have several, on paths of their own.
 */
#pragma once

#include "common/base/compare.h"

#include <stdbool.h>
#include <stdint.h>

#define CONNECTION_PATH_UNKNOWN 0

struct connection {
    uint32_t from; /* hosts, as nodes of the fabric */
    uint32_t to;
    uint16_t from_nic; /* a NIC's number is its place among the host's links */
    uint16_t to_nic;
    double share; /* bytes sent for each byte of the collective's size */
    /*
     * A hash that picks one of the shortest paths, as that of a five-tuple does, or else a
     * `struct climb`. Spraying ignores it.
     */
    uint64_t path;
};

#define CLIMB_TIERS 2
#define CLIMB_PORT_BITS 12
#define CLIMB_NO_PORT ((1U << CLIMB_PORT_BITS) - 1)

/*
 * A path that probes have found: the ports by which it climbs from the sender's leaf, and those by
 * which one would climb from the receiver's. A port is a link's place among its switch's.
 */
struct climb {
    uint16_t ports[2][CLIMB_TIERS];
};

static inline uint64_t connection_path_of_climb(const struct climb *climb)
{
    uint64_t path = 1;

    for (int i = 0; i < 2 * CLIMB_TIERS; i++)
        path = path << CLIMB_PORT_BITS | climb->ports[i / CLIMB_TIERS][i % CLIMB_TIERS];
    return path;
}

/* False where the path is a hash, or unknown. */
static inline bool connection_climb_of_path(uint64_t path, struct climb *climb)
{
    for (int i = 2 * CLIMB_TIERS; i-- > 0; path >>= CLIMB_PORT_BITS)
        climb->ports[i / CLIMB_TIERS][i % CLIMB_TIERS] = (uint16_t)(path & CLIMB_NO_PORT);
    return path == 1;
}

/* Orders connections by their hosts and NICs, and gives 0 for two between the same pair of NICs. */
static inline int connection_compare_ends(const void *a, const void *b)
{
    const struct connection *left = (const struct connection *)a;
    const struct connection *right = (const struct connection *)b;

    if (left->from != right->from)
        return compare_unsigned(left->from, right->from);
    if (left->to != right->to)
        return compare_unsigned(left->to, right->to);
    if (left->from_nic != right->from_nic)
        return left->from_nic - right->from_nic;
    return left->to_nic - right->to_nic;
}
