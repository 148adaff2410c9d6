#include "testbed/fault_injector.h"

#include "common/base/array.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A full frame, as the link counts it, and what it has room for. */
#define FRAME_BYTES 1514
#define DATAGRAM_BYTES 1472

#define DISCARD_PORT 9

/* Datagrams leave in bursts this far apart, which the link's own burst allowance absorbs. */
#define BURST_INTERVAL_NS (500 * MICROSECOND_NS)

double fault_injector_capacity(const struct scenario *scenario, uint32_t link, int64_t time_ns)
{
    double fraction = 1;

    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        const struct disturbance *other = &scenario->disturbances[i];

        if (other->type == DISTURBANCE_CAPACITY && other->link / 2 == link / 2 &&
            other->at_ns <= time_ns && time_ns < other->until_ns)
            fraction *= other->capacity;
    }
    return fraction;
}

static bool route_around_dead(const struct scenario *scenario, const struct network *network,
                              int64_t time_ns, struct error *error)
{
    const struct layout *layout = network->layout;
    bool *is_dead = array_create(layout->link_count, sizeof *is_dead);

    for (size_t i = 0; is_dead && i < layout->link_count; i++)
        is_dead[i] = fault_injector_capacity(scenario, layout->links[i].id, time_ns) == 0;

    const bool ok = is_dead ? network_set_dead(network, is_dead, error) : error_no_memory(error);

    free(is_dead);
    return ok;
}

static bool reshape_at(const struct scenario *scenario, const struct network *network, uint32_t id,
                       int64_t epoch_ns, int64_t time_ns, struct error *error)
{
    const uint32_t link = layout_find_link(network->layout, id);

    if (link == FABRIC_NONE || time_ns >= scenario->duration_ns)
        return true;

    const double capacity_bps =
        network->layout->links[link].capacity_bps * fault_injector_capacity(scenario, id, time_ns);

    clock_sleep_until(epoch_ns + time_ns);
    if (capacity_bps > 0 && !(network_set_capacity(network, link, capacity_bps, error) &&
                              network_set_capacity(network, link ^ 1, capacity_bps, error)))
        return false;
    return (capacity_bps > 0 && fault_injector_capacity(scenario, id, time_ns - 1) > 0) ||
           route_around_dead(scenario, network, time_ns, error);
}

static void send_datagrams(int fd, const struct sockaddr_in *address, double rate_bps,
                           int64_t start_ns, int64_t end_ns)
{
    static const char datagram[DATAGRAM_BYTES];
    uint64_t sent_bytes = 0;

    for (int64_t due_ns = start_ns; due_ns < end_ns; due_ns += BURST_INTERVAL_NS) {
        const double due_bytes = clock_seconds(due_ns - start_ns) * rate_bps / 8;

        clock_sleep_until(due_ns);
        /* What the host's own link cannot take is lost, like the rest. */
        for (; (double)sent_bytes < due_bytes; sent_bytes += FRAME_BYTES)
            sendto(fd, datagram, sizeof datagram, MSG_DONTWAIT, address, sizeof *address);
    }
}

bool fault_injector_send(const struct disturbance *disturbance, const struct network *network,
                         int64_t epoch_ns, int64_t duration_ns, struct error *error)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(DISCARD_PORT),
        .sin_addr = network_address(layout_find_node(network->layout, disturbance->flow.to), 0),
    };

    if (!network_enter(network, layout_find_node(network->layout, disturbance->flow.from), error))
        return false;

    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return error_set(error, "cannot open a UDP socket: %s", strerror(errno));
    send_datagrams(fd, &address, disturbance->rate_bps, epoch_ns + disturbance->at_ns,
                   epoch_ns + clock_earlier(disturbance->until_ns, duration_ns));
    close(fd);
    return true;
}

bool fault_injector_prepare(const struct scenario *scenario, const struct network *network,
                            struct error *error)
{
    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        const struct disturbance *disturbance = &scenario->disturbances[i];

        if (disturbance->type == DISTURBANCE_CAPACITY && disturbance->at_ns == 0 &&
            !reshape_at(scenario, network, disturbance->link, 0, 0, error))
            return false;
    }
    return true;
}

/* Tells a forked process which disturbance it runs. */
struct role {
    const struct scenario *scenario;
    const struct network *network;
    int64_t epoch_ns;
    size_t index;
};

static bool run_disturbance(void *argument, struct error *error)
{
    const struct role *role = argument;
    const struct scenario *scenario = role->scenario;
    const struct network *network = role->network;
    const int64_t epoch_ns = role->epoch_ns;
    const struct disturbance *disturbance = &scenario->disturbances[role->index];

    if (disturbance->at_ns >= scenario->duration_ns)
        return true;
    if (disturbance->type == DISTURBANCE_TRAFFIC)
        return fault_injector_send(disturbance, network, epoch_ns, scenario->duration_ns, error);
    return (disturbance->at_ns == 0 || reshape_at(scenario, network, disturbance->link, epoch_ns,
                                                  disturbance->at_ns, error)) &&
           reshape_at(scenario, network, disturbance->link, epoch_ns, disturbance->until_ns, error);
}

bool fault_injector_start(struct process_group *group, const struct scenario *scenario,
                          const struct network *network, int64_t epoch_ns, struct error *error)
{
    for (struct role role = {scenario, network, epoch_ns, 0};
         role.index < scenario->disturbance_count; role.index++) {
        if (!process_group_add(group, run_disturbance, &role, error))
            return false;
    }
    return true;
}
