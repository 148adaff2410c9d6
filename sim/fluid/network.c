#include "sim/fluid/network.h"

/* Speeds that differ by less are the same: an engine orders 1e-9 where its policy means 0. */
#define ROUNDING 1e-7

bool transmission_is_held(const struct transmission *transmission)
{
    const double limit = transmission->claim.limit;

    return limit < 1 - ROUNDING && transmission->speed >= limit - ROUNDING;
}

double network_remaining_s(const struct network *network, const struct transmission *transmission)
{
    const double elapsed_s = clock_seconds(network->events->now_ns - transmission->updated_ns);
    const double remaining_s = transmission->remaining_s - elapsed_s * transmission->speed;

    return remaining_s > 0 ? remaining_s : 0;
}

static void update_progress(const struct network *network, struct transmission *transmission)
{
    const int64_t elapsed_ns = network->events->now_ns - transmission->updated_ns;

    if (elapsed_ns == 0)
        return;
    if (transmission->observe)
        transmission->observe(transmission->done.owner);
    if (transmission_is_held(transmission))
        transmission->held_s += clock_seconds(elapsed_ns) * (1 - transmission->speed);
    transmission->remaining_s = network_remaining_s(network, transmission);
    transmission->updated_ns = network->events->now_ns;
}

static struct meter *read_meter(const struct network *network, const struct routed_traffic *routed)
{
    struct meter *meter = &network->meters[routed - network->metered];
    const double elapsed_s = clock_seconds(network->events->now_ns - meter->since_ns);

    if (meter->speed > 0) {
        meter->bytes += meter->speed * routed->solo_bytes_per_s * elapsed_s;
        meter->sending_s += elapsed_s;
    }
    meter->since_ns = network->events->now_ns;
    return meter;
}

const struct meter *network_read_meter(const struct network *network,
                                       const struct routed_traffic *routed)
{
    return read_meter(network, routed);
}

void network_count_links(const struct network *network, const struct traffic_map *map,
                         double *counted_bytes, double *carried_s)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct routed_traffic *routed = &map->all[i];
        const double bytes = read_meter(network, routed)->bytes;
        const double work_s = (bytes - counted_bytes[i]) / routed->solo_bytes_per_s;

        counted_bytes[i] = bytes;
        for (size_t k = 0; work_s > 0 && k < routed->load_count; k++)
            carried_s[routed->loads[k].link] += routed->loads[k].share * work_s;
    }
}

static void change_speed(const struct network *network, struct transmission *transmission,
                         double speed)
{
    update_progress(network, transmission);
    transmission->speed = speed;
    if (network->meters)
        read_meter(network, transmission->claim.routed)->speed = speed;
}

void network_start(const struct network *network, struct transmission *transmission,
                   const struct routed_traffic *routed, double solo_s, double limit)
{
    transmission->updated_ns = network->events->now_ns;
    transmission->speed = 0;
    transmission->remaining_s = solo_s;
    transmission->held_s = 0;
    sharing_add(network->sharing, &transmission->claim, routed, limit < 1 ? limit : 1);
}

void network_limit(const struct network *network, struct transmission *transmission, double limit)
{
    if (limit > 1)
        limit = 1;
    if (limit == transmission->claim.limit)
        return;
    update_progress(network, transmission);
    sharing_limit(network->sharing, &transmission->claim, limit);
}

void network_stop(const struct network *network, struct transmission *transmission)
{
    change_speed(network, transmission, 0);
    event_queue_set(network->events, &transmission->done, NEVER_NS);
    sharing_remove(network->sharing, &transmission->claim);
}

void network_settle(const struct network *network)
{
    struct claim *const *changed;
    const size_t count = sharing_settle(network->sharing, &changed);

    for (size_t i = 0; i < count; i++) {
        struct transmission *transmission = (struct transmission *)changed[i];
        const double speed = transmission->claim.speed;

        if (speed == transmission->speed)
            continue;
        change_speed(network, transmission, speed);
        event_queue_set(network->events, &transmission->done,
                        speed > 0
                            ? event_queue_after(network->events, transmission->remaining_s / speed)
                            : NEVER_NS);
    }
}
