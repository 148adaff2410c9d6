#include "testbed/queues.h"

#include "testbed/histogram.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The kernel fills no more than this with one part of a dump. */
#define DUMP_BYTES 32768

struct queues {
    const struct layout *layout;
    uint32_t min_users;                           /* of a link that is sampled */
    struct mnl_socket *sockets[LAYOUT_MAX_NODES]; /* where such a link leaves */
    struct histogram histograms[];                /* for each link */
};

static bool is_sampled(const struct queues *queues, size_t link)
{
    return link < queues->layout->link_count &&
           queues->layout->links[link].users >= queues->min_users;
}

static bool open_sockets(struct queues *queues, const struct network *network, struct error *error)
{
    for (size_t i = 0; i < queues->layout->link_count; i++) {
        const uint32_t node = queues->layout->links[i].from;

        if (!is_sampled(queues, i) || queues->sockets[node])
            continue;
        if (!network_enter(network, node, error))
            return false;
        queues->sockets[node] = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
        if (!queues->sockets[node])
            return error_set(error, "cannot open a netlink socket: %s", strerror(errno));
    }
    return true;
}

struct queues *queues_open(const struct network *network, struct error *error)
{
    const struct layout *layout = network->layout;
    struct queues *queues =
        error_allocate(sizeof *queues + layout->link_count * sizeof(struct histogram), error);

    if (!queues)
        return NULL;
    queues->layout = layout;
    queues->min_users = 1;
    for (size_t i = 0; i < layout->link_count; i++) {
        if (layout->links[i].users > 1)
            queues->min_users = 2;
    }
    if (open_sockets(queues, network, error))
        return queues;
    queues_close(queues);
    return NULL;
}

void queues_close(struct queues *queues)
{
    for (size_t i = 0; queues && i < LAYOUT_MAX_NODES; i++) {
        if (queues->sockets[i])
            mnl_socket_close(queues->sockets[i]);
    }
    free(queues);
}

static int take_attribute(const struct nlattr *attribute, void *histogram)
{
    struct tc_stats statistics;

    if (mnl_attr_get_type(attribute) == TCA_STATS &&
        mnl_attr_get_payload_len(attribute) >= sizeof statistics) {
        memcpy(&statistics, mnl_attr_get_payload(attribute), sizeof statistics);
        histogram_add(histogram, statistics.backlog);
    }
    return MNL_CB_OK;
}

static int take_qdisc(const struct nlmsghdr *message, void *argument)
{
    struct queues *queues = argument;
    const struct tcmsg *qdisc = mnl_nlmsg_get_payload(message);
    const size_t link = (size_t)(qdisc->tcm_ifindex - network_interface_index(0));

    if (qdisc->tcm_parent != TC_H_ROOT || !is_sampled(queues, link))
        return MNL_CB_OK;
    return mnl_attr_parse(message, sizeof *qdisc, take_attribute, &queues->histograms[link]);
}

static bool dump_qdiscs(struct queues *queues, const struct mnl_socket *socket)
{
    _Alignas(struct nlmsghdr) char buffer[DUMP_BYTES];
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
    int outcome = MNL_CB_OK;

    request->nlmsg_type = RTM_GETQDISC;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, sizeof(struct tcmsg));
    if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
        return false;
    while (outcome == MNL_CB_OK) {
        const ssize_t length = mnl_socket_recvfrom(socket, buffer, sizeof buffer);

        if (length < 0)
            return false;
        outcome = mnl_cb_run(buffer, (size_t)length, 0, 0, take_qdisc, queues);
    }
    return outcome == MNL_CB_STOP;
}

bool queues_sample(struct queues *queues, struct error *error)
{
    for (size_t i = 0; i < queues->layout->node_count; i++) {
        if (queues->sockets[i] && !dump_qdiscs(queues, queues->sockets[i]))
            return error_set(error, "cannot read a link's queue: %s", strerror(errno));
    }
    return true;
}

double queues_p99_bytes(const struct queues *queues)
{
    double bytes = NAN;

    for (size_t i = 0; i < queues->layout->link_count; i++)
        bytes = fmax(bytes, histogram_percentile(&queues->histograms[i], 0.99));
    return bytes;
}
