/*
 * What ECMP hashes. A SUBFLOW is one socket or queue pair of a connection. It has a source port of
 * its own, and so a path of its own; the rest of its five-tuple is the connection's.
 */
#pragma once

#include <stdint.h>

/* Of one connection on one NIC. With more, hashing spreads them well enough. */
#define MAX_SUBFLOWS 16

/* The most into which a connection is split for a better balance. */
#define MAX_SPLIT 4

#define ROCE_PORT 4791

/* RoCE's source port is this plus the flow label, where that is below 2^14. */
#define ROCE_FIRST_SOURCE_PORT 49152

/* The source ports that Tactus picks. They suit RoCE, and Linux hands them out to TCP by default.
 */
#define FIRST_STEERED_PORT (ROCE_FIRST_SOURCE_PORT + 1)
#define LAST_STEERED_PORT 60999

static inline uint16_t steered_port_of(uint64_t random)
{
    return (uint16_t)(FIRST_STEERED_PORT + random % (LAST_STEERED_PORT - FIRST_STEERED_PORT + 1));
}

/* A five-tuple less its source port. It has no padding, so it can be a key. */
struct flow_ends {
    uint8_t source[16]; /* IPv4 addresses are mapped into IPv6, as in a GID */
    uint8_t destination[16];
    uint16_t destination_port;
    uint16_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
};

/* What a transport can do with a connection once it is made. */
enum mobility {
    MOBILITY_FIXED,
    MOBILITY_MOVES,  /* change its subflows' ports */
    MOBILITY_SPLITS, /* and their number */
    MOBILITIES,
};
