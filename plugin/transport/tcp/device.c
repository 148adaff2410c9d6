#include "plugin/transport/tcp/device.h"

#include "common/base/units.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/host/bounds.h"

#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/*
 * What a socket has taken still goes out after a job is told to slow down. By default, the kernel
 * takes up to 4 MB: 3 ms of a 10 Gbit/s link, but 80 ms of a 400 Mbit/s one. So slower links get a
 * fixed buffer, and faster ones keep the kernel's sizing, which they need to reach their speed.
 */
#define FAST_LINK_MBPS 10000
#define SLOW_LINK_BUFFER_BYTES 256000

/*
 * On a fast link, unsent data is limited to what it carries in this time. NCCL polls far more
 * often, and what is copied just before it leaves is still in the cache. BBR sends from timers,
 * which need more in hand.
 */
#define FAST_LINK_UNSENT_US 250
#define BBR_UNSENT_US 1000

/* A fixed buffer already bounds the queue, and BBR would slow itself to probe for one. */
#define FIXED_BUFFER_CONGESTION "cubic"

/* Sanity bounds, within which all of the sums here fit in an int. */
#define MAX_SPEED_MBPS 10000000
#define MIN_BUFFER_BYTES 4096
#define MAX_BUFFER_BYTES (1 << 30)

/* Linux puts a timestamp option in every segment. */
#define TCP_HEADER_BYTES ((int)sizeof(struct tcphdr) + TCPOLEN_TSTAMP_APPA)

static int find_speed_mbps(const struct nic *nic)
{
    const char *text = setting_text("TACTUS_TCP_SPEED");
    struct error error;
    double bps;

    if (text && !units_parse_rate(text, &bps, &error))
        logger_warn("ignoring TACTUS_TCP_SPEED: %s", error.text);
    else if (text && (bps < 1e6 || bps > MAX_SPEED_MBPS * 1e6))
        logger_warn("ignoring TACTUS_TCP_SPEED: %s is not between 1Mbps and 10000Gbps", text);
    else if (text)
        return (int)(bps / 1e6);

    const double mbps = nic_speed_bps(nic, sysfs_root()) / 1e6;

    return mbps >= 1 && mbps <= MAX_SPEED_MBPS ? (int)mbps : UNKNOWN_SPEED_MBPS;
}

static int find_buffer_bytes(int speed_mbps)
{
    const char *text = setting_text("TACTUS_TCP_BUFFER");
    struct error error;
    uint64_t bytes;

    if (text && !units_parse_bytes(text, &bytes, &error))
        logger_warn("ignoring TACTUS_TCP_BUFFER: %s", error.text);
    else if (text && (bytes < MIN_BUFFER_BYTES || bytes > MAX_BUFFER_BYTES))
        logger_warn("ignoring TACTUS_TCP_BUFFER: %s is not between 4KiB and 1GiB", text);
    else if (text)
        return (int)bytes;
    return speed_mbps < FAST_LINK_MBPS ? SLOW_LINK_BUFFER_BYTES : 0;
}

static bool set_congestion(int fd, const char *name)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name)) == 0;
}

static bool uses_bbr(int fd)
{
    char name[CONGESTION_NAME_BYTES] = "";

    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    return strncmp(name, "bbr", strlen("bbr")) == 0;
}

/* Sockets are tuned silently, so the congestion control is tried once here. */
static struct tcp_tuning find_tuning(int speed_mbps, int family)
{
    const char *chosen = setting_text("TACTUS_TCP_CONGESTION");
    struct tcp_tuning tuning = {.buffer_bytes = find_buffer_bytes(speed_mbps)};
    const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (chosen || tuning.buffer_bytes)
        snprintf(tuning.congestion, sizeof tuning.congestion, "%s",
                 chosen ? chosen : FIXED_BUFFER_CONGESTION);
    if (fd >= 0 && tuning.congestion[0] && !set_congestion(fd, tuning.congestion) && chosen) {
        logger_warn("ignoring TACTUS_TCP_CONGESTION=%s: %s; see the sysctl "
                    "net.ipv4.tcp_allowed_congestion_control",
                    chosen, strerror(errno));
    }

    const int unsent_us = uses_bbr(fd) ? BBR_UNSENT_US : FAST_LINK_UNSENT_US;

    tuning.unsent_bytes =
        tuning.buffer_bytes ? tuning.buffer_bytes / 2 : speed_mbps / 8 * unsent_us;
    if (fd >= 0)
        close(fd);
    return tuning;
}

uint32_t tcp_goodput_ppm(int mtu_bytes, int family)
{
    const int ip_bytes = family == AF_INET ? sizeof(struct iphdr) : sizeof(struct ip6_hdr);
    const int64_t payload_bytes = mtu_bytes - ip_bytes - TCP_HEADER_BYTES;

    return payload_bytes > 0 ? (uint32_t)(payload_bytes * 1000000 / (mtu_bytes + ETH_HLEN)) : 0;
}

void tcp_device_describe(struct tcp_device *device, const struct interface *interface)
{
    const struct nic nic = nic_make(interface->name, 0);
    const int family = interface->address.any.sa_family;

    device->interface = *interface;
    device->pci_path = nic_pci_path(&nic, sysfs_root());
    device->speed_mbps = find_speed_mbps(&nic);
    device->goodput_ppm = tcp_goodput_ppm(interface_mtu(interface), family);
    device->tuning = find_tuning(device->speed_mbps, family);
    device->dial_retries = retry_policy_of_sockets();
}

void tcp_device_tune(const struct tcp_device *device, int traffic_class, int fd)
{
    const struct tcp_tuning *tuning = &device->tuning;

    if (tuning->buffer_bytes)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &tuning->buffer_bytes, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &tuning->unsent_bytes, sizeof(int));
    if (tuning->congestion[0])
        set_congestion(fd, tuning->congestion);

    if (traffic_class < 0 || traffic_class > UINT8_MAX)
        return;
    if (device->interface.address.any.sa_family == AF_INET)
        setsockopt(fd, IPPROTO_IP, IP_TOS, &traffic_class, sizeof traffic_class);
    else
        setsockopt(fd, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class, sizeof traffic_class);
}
