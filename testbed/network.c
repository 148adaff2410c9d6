#include "testbed/network.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "testbed/child.h"
#include "testbed/sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INTERFACE NETWORK_INTERFACE_PREFIX "%u"

/* 10.0.NIC.NODE, with nodes counted from 1. Inside the sandbox it clashes with nothing. */
#define FIRST_ADDRESS 0x0a000001U

/* Clear of the loopback and tunnel devices that a new namespace may be born with. */
#define FIRST_INTERFACE_INDEX 100

/*
 * What an idle link lets through at once. It has to cover a late timer, or the link would fall
 * short of its rate; more would hide contention.
 */
#define BURST_S 0.0016
#define MIN_BURST_BYTES 8000.0

/* Deep enough to hold all that the jobs' sockets do, so that like RDMA they lose nothing. */
#define QUEUE_S 0.05
#define MIN_QUEUE_BYTES 4e6

/* The kernel's own limit on a packet that has yet to be cut to the MTU. */
#define MAX_PACKET_BYTES 65536.0

/* In a line of /proc/net/dev, after the name. The bytes received come first. */
#define SENT_COLUMN 8

#define SEND_BUFFER "/proc/sys/net/ipv4/tcp_wmem"
#define UNSENT_LIMIT "/proc/sys/net/ipv4/tcp_notsent_lowat"
#define HASH_POLICY "/proc/sys/net/ipv4/fib_multipath_hash_policy"
#define HASH_FIELDS "/proc/sys/net/ipv4/fib_multipath_hash_fields"
#define FIVE_TUPLE "0x37"
#define WITHOUT_PROTOCOL "0x33"

#define CARRIER_TIMEOUT_NS (30 * SECOND_NS)

typedef void script_writer(FILE *script, const struct network *network, uint32_t node);

struct in_addr network_address(uint32_t node, uint32_t nic)
{
    return (struct in_addr){htonl(FIRST_ADDRESS + (nic << 8) + node)};
}

struct text network_list_nics(const struct layout *layout, uint32_t node)
{
    struct text list = {""};

    for (uint32_t nic = 0; nic < layout_fabric_node(layout, node)->link_count; nic++)
        list = text_format("%s%s" INTERFACE, list.text, nic > 0 ? "," : "",
                           layout_nic_link(layout, node, nic));
    return list;
}

int network_interface_index(uint32_t link)
{
    return FIRST_INTERFACE_INDEX + (int)link;
}

bool network_enter(const struct network *network, uint32_t node, struct error *error)
{
    return setns(network->namespace_fds[node], CLONE_NEWNET) == 0 ||
           error_set(error, "cannot enter a network namespace: %s", strerror(errno));
}

static bool make_namespace(int *fd, struct error *error)
{
    static const char *const settings[][2] = {
        {"/proc/sys/net/ipv4/ip_forward", "1"},
        /* A switch has no route back over every path by which a packet may arrive. */
        {"/proc/sys/net/ipv4/conf/all/rp_filter", "0"},
        {"/proc/sys/net/ipv4/conf/default/rp_filter", "0"},
        /*
         * NCCL leaves its sockets as the host has them. These are what our own transport sets on a
         * slow link: 256 KB, which the kernel would double for a program, and half of it unsent.
         */
        {SEND_BUFFER, "4096 512000 512000"},
        {UNSENT_LIMIT, "128000"},
        /* Real switches limit their ICMP too. This is 100 answers a second to each host. */
        {"/proc/sys/net/ipv4/icmp_ratelimit", "10"},
    };

    /* Left open across exec, because `ip` names a namespace by its descriptor. */
    if (unshare(CLONE_NEWNET) != 0 || (*fd = open("/proc/self/ns/net", O_RDONLY)) < 0)
        return error_set(error,
                         "cannot make a network namespace: %s; see the sysctl "
                         "user.max_net_namespaces",
                         strerror(errno));
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!sandbox_write_setting(settings[i][0], settings[i][1]))
            return error_set(error, "cannot write %s in a new network namespace: %s",
                             settings[i][0], strerror(errno));
    }
    /*
     * Hash on the five-tuple in the packet. Before Linux 5.14 there is only the policy 1, which
     * over a veth takes the sending socket's own random hash, so that probes are of no use.
     */
    sandbox_write_setting(HASH_POLICY, sandbox_write_setting(HASH_FIELDS, FIVE_TUPLE) ? "3" : "1");
    sandbox_write_setting("/proc/sys/net/ipv4/fib_multipath_hash_seed",
                          text_format("%u", (uint32_t)random_seed()).text);
    return true;
}

static double burst_bytes(double capacity_bps)
{
    return fmax(capacity_bps / 8 * BURST_S, MIN_BURST_BYTES);
}

/* A link sends a packet whole, so one must be well below the burst of the slowest. */
static double packet_bytes(const struct layout *layout)
{
    double bytes = MAX_PACKET_BYTES;

    for (size_t i = 0; i < layout->link_count; i++)
        bytes = fmin(bytes, burst_bytes(layout->links[i].capacity_bps) / 2);
    return bytes;
}

static void write_cables(FILE *script, const struct network *network, uint32_t node)
{
    const struct layout *layout = network->layout;

    (void)node;
    for (uint32_t i = 0; i < layout->link_count; i++) {
        fprintf(script, "%s name " INTERFACE " index %d netns /proc/self/fd/%d %s",
                i % 2 == 0 ? "link add" : "peer", i, network_interface_index(i),
                network->namespace_fds[layout->links[i].from], i % 2 == 0 ? "type veth " : "\n");
    }
}

/* Whether the link is in service, and on a path to that host's NIC all of whose links are. */
static bool leads_to(const struct network *network, uint32_t number, uint32_t host, uint32_t nic)
{
    const struct layout *layout = network->layout;
    const struct layout_link *link = &layout->links[number];

    if (!(link->leads_to[host] & 1U << nic) || (network->is_dead && network->is_dead[number]))
        return false;
    for (uint32_t next = 0; next < layout->link_count && link->to != host; next++) {
        if (layout->links[next].from == link->to && leads_to(network, next, host, nic))
            return true;
    }
    return link->to == host;
}

/* A namespace may not choose Cubic as its default unless the machine allows it, but a route may. */
static void write_route(FILE *script, const struct network *network, uint32_t node, uint32_t host,
                        uint32_t nic)
{
    const struct layout *layout = network->layout;
    bool has_route = false;

    for (uint32_t i = 0; i < layout->link_count; i++) {
        const struct layout_link *link = &layout->links[i];

        if (link->from != node || !leads_to(network, i, host, nic))
            continue;
        if (!has_route)
            fprintf(script, "route replace %s congctl cubic",
                    inet_ntoa(network_address(host, nic)));
        has_route = true;
        fprintf(script, " nexthop via %s dev " INTERFACE " onlink",
                inet_ntoa(network_address(link->to, layout->links[i ^ 1].nic)), i);
    }
    if (has_route)
        fputc('\n', script);
}

static void write_routes(FILE *script, const struct network *network, uint32_t node)
{
    for (uint32_t i = 0; i < network->layout->node_count * LAYOUT_MAX_NICS; i++)
        write_route(script, network, node, i / LAYOUT_MAX_NICS, i % LAYOUT_MAX_NICS);
}

static void write_addresses(FILE *script, const struct network *network, uint32_t node)
{
    const struct layout *layout = network->layout;

    fputs("link set lo up\n", script);
    for (uint32_t i = 0; i < layout->link_count; i++) {
        if (layout->links[i].from != node)
            continue;
        fprintf(script, "address add %s dev " INTERFACE "\n",
                inet_ntoa(network_address(node, layout->links[i].nic)), i);
        fprintf(script, "link set " INTERFACE " gso_max_size %.0f up\n", i, packet_bytes(layout));
    }
    write_routes(script, network, node);
}

/* A link that is slowed down must still let out the packets in its queue, whatever their size. */
static struct text describe_shaper(const struct layout *layout, uint32_t link, double capacity_bps)
{
    const double queue_bytes = fmax(capacity_bps / 8 * QUEUE_S, MIN_QUEUE_BYTES);

    return text_format(
        "qdisc replace dev " INTERFACE " root handle 1: tbf rate %.0fbit burst %.0f limit %.0f\n",
        link, capacity_bps, fmax(burst_bytes(capacity_bps), 2 * packet_bytes(layout)),
        fmin(queue_bytes, INT32_MAX));
}

static void write_shapers(FILE *script, const struct network *network, uint32_t node)
{
    const struct layout *layout = network->layout;

    for (uint32_t i = 0; i < layout->link_count; i++) {
        if (layout->links[i].from == node)
            fputs(describe_shaper(layout, i, layout->links[i].capacity_bps).text, script);
    }
}

static bool run_script(const struct network *network, uint32_t node, const char *tool,
                       const char *script, struct error *error)
{
    const char *const words[] = {tool, "-batch", "-", NULL};
    struct program program;

    if (!network_enter(network, node, error))
        return false;
    return (program_start(&program, tool, words, script, error) &&
            program_finish(&program, error)) ||
           error_wrap(error, "the testbed needs iproute2, and the kernel's veth and sch_tbf: ");
}

static bool configure(const struct network *network, uint32_t node, const char *tool,
                      script_writer *write_script, struct error *error)
{
    char *text = NULL;
    size_t length;
    FILE *script = open_memstream(&text, &length);

    if (!script)
        return error_no_memory(error);
    write_script(script, network, node);

    const bool is_configured =
        fclose(script) == 0 ? run_script(network, node, tool, text, error) : error_no_memory(error);

    free(text);
    return is_configured;
}

static bool is_running(int fd, uint32_t link)
{
    struct ifreq request = {0};

    snprintf(request.ifr_name, sizeof request.ifr_name, INTERFACE, link);
    return ioctl(fd, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING);
}

/*
 * The kernel notices a carrier in the background. Until then, the link drops all that it is given.
 */
static bool await_link(const struct network *network, uint32_t link, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + CARRIER_TIMEOUT_NS;

    if (!network_enter(network, network->layout->links[link].from, error))
        return false;

    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return error_set(error, "cannot open a socket: %s", strerror(errno));
    while (!is_running(fd, link) && clock_now_ns() < deadline_ns)
        clock_sleep_until(clock_now_ns() + MILLISECOND_NS);

    const bool is_up = is_running(fd, link);

    close(fd);
    return is_up || error_set(error, "a veth link did not come up");
}

bool network_build(struct network *network, const struct layout *layout, struct error *error)
{
    network->layout = layout;
    for (uint32_t node = 0; node < layout->node_count; node++) {
        if (!make_namespace(&network->namespace_fds[node], error))
            return false;
    }
    if (!configure(network, 0, "ip", write_cables, error))
        return false;
    for (uint32_t node = 0; node < layout->node_count; node++) {
        if (!configure(network, node, "ip", write_addresses, error) ||
            !configure(network, node, "tc", write_shapers, error))
            return false;
    }
    for (uint32_t link = 0; link < layout->link_count; link++) {
        if (!await_link(network, link, error))
            return false;
    }
    return true;
}

bool network_set_capacity(const struct network *network, uint32_t link, double capacity_bps,
                          struct error *error)
{
    return run_script(network, network->layout->links[link].from, "tc",
                      describe_shaper(network->layout, link, capacity_bps).text, error);
}

/*
 * Without ARP, frames bear their sender's own address, and the far end discards them. A queue that
 * dropped them would tell a local sender so, and failing ARP would make switches answer with ICMP.
 */
bool network_set_black_hole(const struct network *network, uint32_t link, bool is_black_hole,
                            struct error *error)
{
    const struct text script =
        text_format("link set " INTERFACE " arp %s\n", link, is_black_hole ? "off" : "on");

    return run_script(network, network->layout->links[link].from, "ip", script.text, error);
}

static bool is_switch(const struct network *network, uint32_t node)
{
    return !layout_fabric_node(network->layout, node)->is_host;
}

/* What is queued on a dead link is lost with its shaper. */
static void write_cuts(FILE *script, const struct network *network, uint32_t node)
{
    const struct layout *layout = network->layout;

    for (uint32_t i = 0; i < layout->link_count; i++) {
        if (layout->links[i].from == node && network->is_dead[i])
            fprintf(script, "qdisc replace dev " INTERFACE " root handle 2: pfifo limit 0\n", i);
    }
}

bool network_set_dead(const struct network *network, const bool *is_dead, struct error *error)
{
    struct network marked = *network;

    marked.is_dead = is_dead;
    for (uint32_t node = 0; node < network->layout->node_count; node++) {
        if (is_switch(network, node) && !configure(&marked, node, "tc", write_cuts, error))
            return false;
    }
    for (uint32_t node = 0; node < network->layout->node_count; node++) {
        if (is_switch(network, node) && !configure(&marked, node, "ip", write_routes, error))
            return false;
    }
    return true;
}

static bool set_on_switches(const struct network *network, const char *setting, const char *value,
                            struct error *error)
{
    for (uint32_t node = 0; node < network->layout->node_count; node++) {
        if (!is_switch(network, node))
            continue;
        if (!network_enter(network, node, error))
            return false;
        if (!sandbox_write_setting(setting, value))
            return error_set(error, "cannot write %s in a switch: %s", setting, strerror(errno));
    }
    return true;
}

/* Its answers then expire at the next switch, before they can reach a host. */
bool network_block_icmp(const struct network *network, struct error *error)
{
    return set_on_switches(network, "/proc/sys/net/ipv4/ip_default_ttl", "1", error);
}

bool network_change_hash(const struct network *network, struct error *error)
{
    return set_on_switches(network, HASH_FIELDS, WITHOUT_PROTOCOL, error);
}

bool network_set_socket_buffers(const struct network *network, uint32_t bytes, struct error *error)
{
    for (uint32_t node = 0; node < network->layout->node_count; node++) {
        if (!network_enter(network, node, error))
            return false;
        if (!sandbox_write_setting(SEND_BUFFER, text_format("4096 %u %u", bytes, bytes).text) ||
            !sandbox_write_setting(UNSENT_LIMIT, text_format("%u", bytes / 3).text))
            return error_set(error, "cannot size a host's socket buffers: %s", strerror(errno));
    }
    return true;
}

static bool parse_counters(char *line, struct link_counters *counters)
{
    char *rest = strstr(line, NETWORK_INTERFACE_PREFIX);

    if (!rest)
        return false;
    counters->link = (uint32_t)strtoul(rest + strlen(NETWORK_INTERFACE_PREFIX), &rest, 10);
    counters->received_bytes = strtoull(rest + strlen(":"), &rest, 10);
    for (int column = 1; column <= SENT_COLUMN; column++)
        counters->sent_bytes = strtoull(rest, &rest, 10);
    return true;
}

bool network_read_counters(const struct network *network, uint32_t node, counters_visitor *visit,
                           void *state, struct error *error)
{
    struct link_counters counters;
    char line[512];

    if (!network_enter(network, node, error))
        return false;

    FILE *interfaces = fopen("/proc/thread-self/net/dev", "re");

    if (!interfaces)
        return error_set(error, "cannot read the counters of a link: %s", strerror(errno));
    while (fgets(line, sizeof line, interfaces)) {
        if (parse_counters(line, &counters))
            visit(&counters, state);
    }
    fclose(interfaces);
    return true;
}
