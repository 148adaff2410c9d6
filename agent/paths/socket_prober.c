#include "agent/paths/socket_prober.h"

#include "common/base/random.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>
/* It needs struct timespec. */
#include <linux/errqueue.h>

static bool is_ipv4(const uint8_t address[16])
{
    struct in6_addr copy;

    memcpy(&copy, address, sizeof copy);
    return IN6_IS_ADDR_V4MAPPED(&copy);
}

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union endpoint endpoint_of(const uint8_t address[16], uint16_t port)
{
    union endpoint endpoint = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};

    if (is_ipv4(address)) {
        endpoint.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&endpoint.v4.sin_addr, address + 12, sizeof endpoint.v4.sin_addr);
    } else {
        memcpy(&endpoint.v6.sin6_addr, address, sizeof endpoint.v6.sin6_addr);
    }
    return endpoint;
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static bool has_address(const struct ifaddrs *interface, const union endpoint *wanted)
{
    union endpoint own;

    if (!interface->ifa_addr || interface->ifa_addr->sa_family != wanted->any.sa_family)
        return false;
    if (wanted->any.sa_family == AF_INET) {
        memcpy(&own, interface->ifa_addr, sizeof own.v4);
        return own.v4.sin_addr.s_addr == wanted->v4.sin_addr.s_addr;
    }
    memcpy(&own, interface->ifa_addr, sizeof own.v6);
    return IN6_ARE_ADDR_EQUAL(&own.v6.sin6_addr, &wanted->v6.sin6_addr);
}

/* The number of the interface that has the address; 0 where none has. */
static uint32_t find_interface(struct socket_prober *own, const uint8_t address[16])
{
    const union endpoint wanted = endpoint_of(address, 0);
    struct ifaddrs *all;
    uint32_t number = 0;

    if (map_get_index(&own->interfaces, address, 16, &number) || getifaddrs(&all) != 0)
        return number;
    for (const struct ifaddrs *each = all; each && number == 0; each = each->ifa_next)
        number = has_address(each, &wanted) ? if_nametoindex(each->ifa_name) : 0;
    freeifaddrs(all);
    if (number != 0)
        map_set_index(&own->interfaces, address, 16, number);
    return number;
}

static bool launch(int fd, const struct probe *probe)
{
    const union endpoint source = endpoint_of(probe->ends.source, probe->port);
    const union endpoint target =
        endpoint_of(probe->ends.destination, probe->ends.destination_port);
    const bool is_v4 = source.any.sa_family == AF_INET;
    const int level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;

    if (!set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
        !set_option(fd, level, is_v4 ? IP_RECVERR : IPV6_RECVERR, 1) ||
        !set_option(fd, level, is_v4 ? IP_TTL : IPV6_UNICAST_HOPS, probe->ttl) ||
        bind(fd, &source.any, sizeof source) != 0)
        return false;
    if (connect(fd, &target.any, sizeof target) != 0)
        return errno == EINPROGRESS;
    return probe->ends.protocol == IPPROTO_TCP || send(fd, "", 0, 0) == 0;
}

static void end_probe(struct prober *prober, uint32_t slot)
{
    struct socket_prober *own = (struct socket_prober *)prober;
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    if (own->fds[slot] < 0)
        return;
    /* A forked child may hold the socket, which must give up its five-tuple all the same. */
    epoll_ctl(own->epoll_fd, EPOLL_CTL_DEL, own->fds[slot], NULL);
    (void)connect(own->fds[slot], &nowhere, sizeof nowhere);
    close(own->fds[slot]);
    own->fds[slot] = -1;
}

static bool send_probe(struct prober *prober, uint32_t slot, const struct probe *probe)
{
    struct socket_prober *own = (struct socket_prober *)prober;
    const bool is_tcp = probe->ends.protocol == IPPROTO_TCP;
    struct epoll_event event = {.events = is_tcp ? EPOLLOUT : 0, .data.u32 = slot};

    own->fds[slot] = socket(is_ipv4(probe->ends.source) ? AF_INET : AF_INET6,
                            (is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own->fds[slot] < 0)
        return false;
    /*
     * RoCE leaves by its own NIC, whatever the host's routes prefer. Linux allows this without
     * privilege from 5.7; before that, the routes must go by source address.
     */
    if (!is_tcp)
        set_option(own->fds[slot], SOL_SOCKET, SO_BINDTOIFINDEX,
                   (int)find_interface(own, probe->ends.source));
    if (launch(own->fds[slot], probe))
        return epoll_ctl(own->epoll_fd, EPOLL_CTL_ADD, own->fds[slot], &event) == 0;
    map_remove(&own->interfaces, probe->ends.source, sizeof probe->ends.source);
    return false;
}

bool socket_prober_open(struct socket_prober *own, struct error *error)
{
    *own =
        (struct socket_prober){{send_probe, end_probe}, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    for (size_t i = 0; i < PROBE_SLOTS; i++)
        own->fds[i] = -1;
    return own->epoll_fd >= 0 || error_set(error, "cannot watch for probes: %s", strerror(errno));
}

void socket_prober_close(struct socket_prober *own)
{
    map_clear(&own->interfaces);
    close(own->epoll_fd);
}

static uint64_t hop_of(const struct sock_extended_err *report)
{
    union endpoint sender;

    if (report->ee_origin == SO_EE_ORIGIN_ICMP && report->ee_type == ICMP_TIME_EXCEEDED) {
        memcpy(&sender, SO_EE_OFFENDER(report), sizeof sender.v4);
        return ntohl(sender.v4.sin_addr.s_addr);
    }
    if (report->ee_origin == SO_EE_ORIGIN_ICMP6 && report->ee_type == ICMP6_TIME_EXCEEDED) {
        memcpy(&sender, SO_EE_OFFENDER(report), sizeof sender.v6);
        return random_mix_text(0, (const char *)&sender.v6.sin6_addr, sizeof sender.v6.sin6_addr);
    }
    return report->ee_errno == ECONNREFUSED ? HOP_DESTINATION : 0;
}

bool socket_prober_next_answer(const struct socket_prober *own, uint32_t *slot, uint64_t *hop)
{
    struct epoll_event event;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct sock_extended_err) + sizeof(union endpoint))];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};

    if (epoll_wait(own->epoll_fd, &event, 1, 0) != 1)
        return false;
    *slot = event.data.u32;
    /* With no ICMP, the other host has accepted or reset a SYN. */
    if (recvmsg(own->fds[*slot], &message, MSG_ERRQUEUE) < 0 || !CMSG_FIRSTHDR(&message))
        *hop = HOP_DESTINATION;
    else
        *hop = hop_of((const struct sock_extended_err *)CMSG_DATA(&control.header));
    return true;
}
