/* An IPv4 or IPv6 address with a port. Any thread may call. */
#pragma once

#include "common/base/five_tuple.h"

#include <netinet/in.h>
#include <stdbool.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returned by value, so that `address_format(&peer).text` can be an argument of printf(). */
struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* False where `source` is NULL or of another family. */
bool address_copy(union address *address, const struct sockaddr *source);

socklen_t address_bytes(const union address *address);

/* "10.0.0.1:7000" or "[fd00::1]:7000"; port 0 is left out. */
struct address_text address_format(const union address *address);

/* Whether the two are of one family and agree in every bit of `mask`. */
bool address_shares_subnet(const union address *a, const union address *b,
                           const union address *mask);

/* Those of a connection to the peer, with the source address that the kernel would give it. */
bool address_find_tcp_ends(const union address *peer, struct flow_ends *ends);

/* AF_INET or AF_INET6 where the variable spells one of them, as NCCL's do; else `otherwise`. */
int address_family_setting(const char *name, int otherwise);
