#include "tests/chaos/lan.h"

#include "testbed/child.h"
#include "testbed/sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* 10.1.0.1, clear of the jobs' addresses. No packet can leave the sandbox. */
#define FIRST_ADDRESS 0x0a010001U

struct in_addr lan_address(uint32_t station)
{
    return (struct in_addr){htonl(FIRST_ADDRESS + station)};
}

static bool enter(int namespace_fd, struct error *error)
{
    return setns(namespace_fd, CLONE_NEWNET) == 0 ||
           error_set(error, "cannot enter a network namespace: %s", strerror(errno));
}

bool lan_enter(const struct lan *lan, uint32_t station, struct error *error)
{
    return enter(lan->station_fds[station], error);
}

static bool enter_new(int *namespace_fd, struct error *error)
{
    return (unshare(CLONE_NEWNET) == 0 &&
            (*namespace_fd = open("/proc/self/ns/net", O_RDONLY)) >= 0) ||
           error_set(error, "cannot make a network namespace: %s", strerror(errno));
}

__attribute__((format(printf, 2, 3))) static bool ip(struct error *error, const char *format, ...)
{
    const char *const words[] = {"ip", "-batch", "-", NULL};
    struct program program;
    char script[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(script, sizeof script, format, arguments);
    va_end(arguments);
    return program_start(&program, "ip", words, script, error) && program_finish(&program, error);
}

bool lan_build(struct lan *lan, struct error *error)
{
    return enter_new(&lan->bridge_fd, error) && ip(error, "link add name lan up type bridge\n");
}

bool lan_plug(const struct lan *lan, uint32_t station, bool is_plugged, struct error *error)
{
    return enter(lan->bridge_fd, error) && ip(error, "link set dev port%u up %s\n", station,
                                              is_plugged ? "master lan" : "nomaster");
}

bool lan_route(const struct lan *lan, uint32_t from, uint32_t to, bool has_route,
               struct error *error)
{
    return lan_enter(lan, from, error) &&
           ip(error, "route %s blackhole %s\n", has_route ? "delete" : "add",
              inet_ntoa(lan_address(to)));
}

bool lan_join(struct lan *lan, int namespace_fd, struct error *error)
{
    const uint32_t station = lan->station_count;

    if (station == LAN_MAX_STATIONS)
        return error_set(error, "the control network has only %d ports", LAN_MAX_STATIONS);
    if (!(namespace_fd < 0 ? enter_new(&namespace_fd, error) : enter(namespace_fd, error)))
        return false;
    lan->station_fds[lan->station_count++] = namespace_fd;
    /* A cut of a second then loses a connection's last packets, as one of minutes does elsewhere.
     */
    if (!sandbox_write_setting("/proc/sys/net/ipv4/tcp_orphan_retries", "1"))
        return error_set(error, "cannot set tcp_orphan_retries: %s", strerror(errno));
    return ip(error,
              "link add name control type veth peer name port%u netns /proc/self/fd/%d\n"
              "address add %s/24 dev control\n"
              "link set dev control up\n"
              "link set dev lo up\n",
              station, lan->bridge_fd, inet_ntoa(lan_address(station))) &&
           lan_plug(lan, station, true, error);
}
