#include "model/traffic/link_loads.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

/* A hop that carries this much of a connection is on every one of its paths. */
#define WHOLE_CONNECTION (1 - 1e-9)

static void add_hop(struct link_loads *loads, const struct route_hop *hop, double share,
                    bool is_sprayed)
{
    const bool is_certain = is_sprayed || hop->fraction >= WHOLE_CONNECTION;
    const double mean = share * hop->fraction;
    const double worst = is_certain ? mean : share;
    uint32_t *place = &loads->places[hop->link];

    if (!(mean > 0))
        return;
    if (*place == 0) {
        loads->links[loads->count++] = (struct loaded_link){.link = hop->link};
        *place = (uint32_t)loads->count;
    }

    struct loaded_link *link = &loads->links[*place - 1];

    link->uncertain_count += !is_certain;
    link->mean += mean;
    link->known += is_certain ? mean : 0;
    link->worst += worst;
    link->largest = worst > link->largest ? worst : link->largest;
}

static bool have_one_route(const struct connection *a, const struct connection *b)
{
    return a->path == b->path && connection_compare_ends(a, b) == 0;
}

bool link_loads_compute(struct link_loads *loads, struct router *router,
                        const struct connection *connections, size_t count, struct error *error)
{
    const struct fabric *fabric = router_fabric(router);
    struct route route = {0};

    while (loads->count > 0)
        loads->places[loads->links[--loads->count].link] = 0;
    loads->largest_share = loads->total_share = 0;
    if (!ARRAY_RESERVE(loads->places, loads->place_capacity, fabric->link_count))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const struct connection *connection = &connections[i];

        if (!isfinite(connection->share) || connection->share < 0)
            return error_set(error, "a connection carries %g of its collective", connection->share);
        /* The channels to one peer mostly stand together, and one search serves them all. */
        if ((i == 0 || !have_one_route(connection, connection - 1)) &&
            !router_find(router, connection, &route, error))
            return false;
        if (!ARRAY_RESERVE(loads->links, loads->capacity, loads->count + route.hop_count))
            return error_no_memory(error);
        for (size_t k = 0; k < route.hop_count; k++)
            add_hop(loads, &route.hops[k], connection->share, fabric->routing == FABRIC_SPRAY);
        if (route.hop_count > 0) {
            loads->largest_share = fmax(loads->largest_share, connection->share);
            loads->total_share += connection->share;
        }
    }
    return true;
}

bool link_loads_solo_speed(const struct link_loads *loads, const struct fabric *fabric,
                           double *bytes_per_s, struct error *error)
{
    *bytes_per_s = INFINITY;
    for (size_t i = 0; i < loads->count; i++) {
        const struct loaded_link *load = &loads->links[i];
        const double capacity_bps = fabric->links[load->link].capacity_bps;

        if (!(capacity_bps > 0))
            return error_set(error,
                             "the capacity of link %s is unknown; give it in the fabric, or with "
                             "--host-link and --uplink",
                             fabric_link_name(fabric, load->link).text);
        *bytes_per_s = fmin(*bytes_per_s, capacity_bps / 8 / load->mean);
    }
    return true;
}

void link_loads_clear(struct link_loads *loads)
{
    free(loads->links);
    free(loads->places);
    *loads = (struct link_loads){0};
}
