#include "plugin/transport/host/interface.h"

#include "common/base/array.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/host/selector.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* With nothing else to go by, the first of these lists that finds an interface wins. */
static const char *const last_resorts[] = {"^docker,lo,virbr", "docker", "lo", "virbr"};

/* An interface appears once for each of its addresses, and the first is the one to use. */
static void add(struct interfaces *chosen, const char *name, const union address *address)
{
    for (int i = 0; i < chosen->count; i++) {
        if (strcmp(chosen->items[i].name, name) == 0)
            return;
    }
    if (chosen->count == MAX_INTERFACES)
        return;

    struct interface *interface = &chosen->items[chosen->count++];

    snprintf(interface->name, sizeof interface->name, "%s", name);
    interface->address = *address;
}

static bool choose_by_name(const struct ifaddrs *candidates, const char *list,
                           struct interfaces *chosen)
{
    const int family = address_family_setting("NCCL_SOCKET_FAMILY", AF_UNSPEC);

    for (const struct ifaddrs *each = candidates; each; each = each->ifa_next) {
        union address address;

        if (address_copy(&address, each->ifa_addr) && (each->ifa_flags & IFF_RUNNING) &&
            (family == AF_UNSPEC || family == address.any.sa_family) &&
            selector_admits(list, each->ifa_name, SELECTOR_ANY_PORT))
            add(chosen, each->ifa_name, &address);
    }
    return chosen->count > 0;
}

/* NCCL_COMM_ID is "host:port" or "[IPv6 address]:port". */
static bool resolve_root(union address *root)
{
    const char *text = setting_text("NCCL_COMM_ID");
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char host[NI_MAXHOST];

    if (!text)
        return false;
    if (text[0] == '[')
        snprintf(host, sizeof host, "%.*s", (int)strcspn(text + 1, "]"), text + 1);
    else
        snprintf(host, sizeof host, "%.*s", (int)strcspn(text, ":"), text);
    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;

    const bool resolved = address_copy(root, found->ai_addr);

    freeaddrinfo(found);
    return resolved;
}

static bool choose_by_root(const struct ifaddrs *candidates, struct interfaces *chosen)
{
    union address root;

    if (!resolve_root(&root))
        return false;
    for (const struct ifaddrs *each = candidates; each; each = each->ifa_next) {
        union address address;
        union address mask;

        if (address_copy(&address, each->ifa_addr) && address_copy(&mask, each->ifa_netmask) &&
            address_shares_subnet(&address, &root, &mask)) {
            add(chosen, each->ifa_name, &address);
            return true;
        }
    }
    return false;
}

bool interfaces_choose(const struct ifaddrs *candidates, struct interfaces *chosen,
                       struct error *error)
{
    const char *list = setting_text("NCCL_SOCKET_IFNAME");

    chosen->count = 0;
    /* NCCL takes a single character for no list at all. */
    if (list && strlen(list) > 1) {
        return choose_by_name(candidates, list, chosen) ||
               error_set(error,
                         "NCCL_SOCKET_IFNAME=%s matches no running interface with an address; "
                         "compare it, and NCCL_SOCKET_FAMILY, with `ip address`",
                         list);
    }

    if (choose_by_name(candidates, "ib", chosen) || choose_by_root(candidates, chosen))
        return true;
    for (size_t i = 0; i < COUNT_OF(last_resorts); i++) {
        if (choose_by_name(candidates, last_resorts[i], chosen))
            return true;
    }
    return error_set(error, "no running interface has an address; "
                            "compare NCCL_SOCKET_FAMILY with `ip address`");
}

bool interfaces_find(struct interfaces *chosen, struct error *error)
{
    struct ifaddrs *candidates;

    if (getifaddrs(&candidates) != 0)
        return error_set(error, "cannot list the network interfaces: %s", strerror(errno));

    const bool found = interfaces_choose(candidates, chosen, error);

    freeifaddrs(candidates);
    return found;
}

/* Asked of a socket, because sysfs may show the interfaces of another network namespace. */
int interface_mtu(const struct interface *interface)
{
    const int fd = socket(interface->address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {0};

    if (fd < 0)
        return 0;
    memcpy(request.ifr_name, interface->name, sizeof request.ifr_name);

    const int mtu_bytes = ioctl(fd, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;

    close(fd);
    return mtu_bytes;
}
