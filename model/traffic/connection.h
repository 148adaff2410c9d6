/*
 * A connection is the unit of traffic. NCCL opens one for each channel and peer, and ECMP hashes
 * each on its own, so two NICs that talk usually have several, on paths of their own.
 */
#pragma once

#include "common/base/compare.h"

#include <stdint.h>

#define CONNECTION_PATH_UNKNOWN 0

struct connection {
    uint32_t from; /* hosts, as nodes of the fabric */
    uint32_t to;
    uint16_t from_nic; /* a NIC's number is its place among the host's links */
    uint16_t to_nic;
    double share; /* bytes sent for each byte of the collective's size */
    /* Picks one of the shortest paths, as the hash of a five-tuple does. Spraying ignores it. */
    uint64_t path;
};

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
