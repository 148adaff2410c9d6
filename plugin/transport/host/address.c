#include "plugin/transport/host/address.h"

#include "plugin/nccl/settings.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool address_copy(union address *address, const struct sockaddr *source)
{
    if (!source || (source->sa_family != AF_INET && source->sa_family != AF_INET6))
        return false;
    memset(address, 0, sizeof *address);
    memcpy(address, source, source->sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6);
    return true;
}

socklen_t address_bytes(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

struct address_text address_format(const union address *address)
{
    const bool is_v4 = address->any.sa_family == AF_INET;
    const unsigned port = ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port);
    char host[INET6_ADDRSTRLEN] = "?";
    struct address_text result;

    if (is_v4)
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);

    if (port == 0)
        snprintf(result.text, sizeof result.text, "%s", host);
    else if (is_v4)
        snprintf(result.text, sizeof result.text, "%s:%u", host, port);
    else
        snprintf(result.text, sizeof result.text, "[%s]:%u", host, port);
    return result;
}

bool address_shares_subnet(const union address *a, const union address *b,
                           const union address *mask)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_INET)
        return ((a->v4.sin_addr.s_addr ^ b->v4.sin_addr.s_addr) & mask->v4.sin_addr.s_addr) == 0;

    for (size_t i = 0; i < sizeof a->v6.sin6_addr; i++) {
        const int difference = a->v6.sin6_addr.s6_addr[i] ^ b->v6.sin6_addr.s6_addr[i];

        if (difference & mask->v6.sin6_addr.s6_addr[i])
            return false;
    }
    return a->v6.sin6_scope_id == b->v6.sin6_scope_id;
}

static void write_mapped(uint8_t mapped[16], const union address *address)
{
    if (address->any.sa_family == AF_INET6) {
        memcpy(mapped, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
        return;
    }
    mapped[10] = mapped[11] = 0xff;
    memcpy(mapped + 12, &address->v4.sin_addr, sizeof address->v4.sin_addr);
}

/* Connecting a datagram socket sends nothing. */
bool address_find_tcp_ends(const union address *peer, struct flow_ends *ends)
{
    const int fd = socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union address source = {0};

    if (fd < 0)
        return false;

    const bool has_route = connect(fd, &peer->any, address_bytes(peer)) == 0 &&
                           getsockname(fd, &source.any, &(socklen_t){sizeof source}) == 0;

    close(fd);
    *ends =
        (struct flow_ends){.destination_port = ntohs(peer->v4.sin_port), .protocol = IPPROTO_TCP};
    write_mapped(ends->source, &source);
    write_mapped(ends->destination, peer);
    return has_route;
}

int address_family_setting(const char *name, int otherwise)
{
    const char *text = setting_text(name);

    if (text && strcmp(text, "AF_INET") == 0)
        return AF_INET;
    if (text && strcmp(text, "AF_INET6") == 0)
        return AF_INET6;
    return otherwise;
}
