#include "sim/fluid/traffic_map.h"

#include "common/base/array.h"
#include "common/base/five_tuple.h"
#include "common/base/random.h"
#include "sim/scenario/access.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A link whose users' shares add up to 1 within this is full, not overloaded. */
#define ROUNDING 1e-9

/* Keeps the hashes of storage's connections apart from those of groups and of disturbances. */
#define STORAGE_KEY (UINT64_C(1) << 31)

/* Of one collective. At the default, a scenario with all the flows that it may have still runs. */
#define MAX_CONNECTIONS (FABRIC_DEFAULT_CONNECTIONS * SCENARIO_MAX_FLOWS)

struct tracer {
    const struct fabric *fabric;
    struct traffic_map *map;
    struct router *router;
    struct connection_list connections; /* of the traffic in hand */
    struct link_loads loads;
    double *max_share; /* by link: the most that the group in hand can ask of it */
    double *sum_share; /* by link: the most that all groups so far can ask of it at once */
};

static uint64_t mix_ends(uint64_t seed, const struct connection *connection, uint64_t number)
{
    const uint64_t hosts = (uint64_t)connection->from << 32 | connection->to;
    const uint64_t nics = (uint64_t)connection->from_nic << 16 | connection->to_nic;

    return random_mix(random_mix(seed, hosts), number << 32 | nics);
}

uint16_t routed_first_port(const struct routed_traffic *routed, const struct connection *connection,
                           size_t nth)
{
    return steered_port_of(mix_ends(routed->port_seed, connection, nth));
}

/* With its top bit set, it is neither unknown nor a climb. */
uint64_t traffic_map_hash(uint64_t seed, const struct connection *connection, uint16_t port)
{
    return mix_ends(seed, connection, port) | UINT64_C(1) << 63;
}

/* Shares break ties, so that the order does not depend on the C library's sort. */
static int compare_flows(const void *a, const void *b)
{
    const struct connection *left = a;
    const struct connection *right = b;
    const int order = connection_compare_ends(left, right);

    return order != 0 ? order : (left->share < right->share) - (left->share > right->share);
}

/* Adds the connections of all the flows between one pair of NICs. */
static bool split_pair(struct connection_list *list, const struct connection *flows,
                       size_t flow_count, size_t wanted, const struct routed_traffic *routed)
{
    const size_t parts = (wanted + flow_count - 1) / flow_count;

    if (!ARRAY_RESERVE(list->items, list->capacity, list->count + flow_count * parts))
        return false;
    for (size_t nth = 0; nth < flow_count * parts; nth++) {
        struct connection *connection = &list->items[list->count++];

        *connection = flows[nth % flow_count];
        connection->share /= (double)parts;
        if (routed)
            connection->path = traffic_map_hash(routed->hash_seed, connection,
                                                routed_first_port(routed, connection, nth));
    }
    return true;
}

bool connections_of_flows(struct connection_list *list, const struct fabric *fabric,
                          const struct connection *flows, size_t flow_count,
                          const struct routed_traffic *routed, struct error *error)
{
    const uint32_t wanted = fabric_connections(fabric);

    list->count = 0;
    if (flow_count == 0)
        return true;
    if (flow_count * wanted > MAX_CONNECTIONS)
        return error_set(error,
                         "one collective has %zu flows of %u connections each, and the limit is %d "
                         "connections; lower `connections`",
                         flow_count, wanted, MAX_CONNECTIONS);

    struct connection *sorted = malloc(flow_count * sizeof *sorted);
    bool ok = sorted;

    if (ok)
        qsort(memcpy(sorted, flows, flow_count * sizeof *sorted), flow_count, sizeof *sorted,
              compare_flows);
    for (size_t first = 0, end = 0; ok && first < flow_count; first = end) {
        while (end < flow_count && connection_compare_ends(&sorted[first], &sorted[end]) == 0)
            end++;
        ok = split_pair(list, sorted + first, end - first, wanted, routed);
    }
    free(sorted);
    return ok || error_no_memory(error);
}

bool traffic_map_reroute(struct traffic_map *map, const struct fabric *fabric,
                         struct routed_traffic *routed, const struct link_loads *loads,
                         struct error *error)
{
    if (!link_loads_solo_speed(loads, fabric, &routed->solo_bytes_per_s, error))
        return false;
    routed->connection_bytes_per_s = loads->largest_share * routed->solo_bytes_per_s;
    if (!routed->loads || loads->count > routed->load_capacity) {
        routed->load_capacity = routed->loads ? 2 * loads->count : loads->count;
        routed->loads = arena_allocate(&map->arena, routed->load_capacity, sizeof *routed->loads);
    }
    if (!routed->loads)
        return error_no_memory(error);
    routed->load_count = loads->count;
    routed->contended_count = map->is_steered ? loads->count : 0;
    for (size_t i = 0; i < loads->count; i++) {
        const struct loaded_link *load = &loads->links[i];
        const double bytes_per_s = fabric->links[load->link].capacity_bps / 8 / load->mean;

        routed->loads[i] = (struct link_load){load->link, routed->solo_bytes_per_s / bytes_per_s};
    }
    return true;
}

static bool trace(struct tracer *tracer, const struct connection *flows, size_t count,
                  uint64_t group_key, struct routed_traffic *routed, struct error *error)
{
    routed->hash_seed = tracer->map->seed;
    routed->port_seed = random_mix(tracer->map->seed, group_key);
    if (tracer->fabric->routing == FABRIC_ECMP) {
        if (!connections_of_flows(&tracer->connections, tracer->fabric, flows, count, routed,
                                  error))
            return false;
        flows = tracer->connections.items;
        count = tracer->connections.count;
    }
    return link_loads_compute(&tracer->loads, tracer->router, flows, count, error) &&
           traffic_map_reroute(tracer->map, tracer->fabric, routed, &tracer->loads, error);
}

/* A group runs one collective at a time, so on each link only its heaviest counts. */
static void add_group_shares(struct tracer *tracer, const struct scenario_job *job, uint32_t group,
                             const struct routed_traffic *routed)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        for (size_t k = 0; job->traffic[i].group == group && k < routed[i].load_count; k++) {
            const struct link_load *load = &routed[i].loads[k];
            const double excess = fmax(0, load->share - tracer->max_share[load->link]);

            tracer->max_share[load->link] += excess;
            tracer->sum_share[load->link] += excess;
        }
    }
    for (size_t i = 0; i < job->traffic_count; i++) {
        for (size_t k = 0; job->traffic[i].group == group && k < routed[i].load_count; k++)
            tracer->max_share[routed[i].loads[k].link] = 0;
    }
}

/* A flow that may run at any time, beside any other. */
static bool trace_stream(struct tracer *tracer, struct connection flow, uint64_t key,
                         struct routed_traffic *routed, struct error *error)
{
    flow.share = 1;
    if (!trace(tracer, &flow, 1, key, routed, error))
        return false;
    for (size_t i = 0; i < routed->load_count; i++)
        tracer->sum_share[routed->loads[i].link] += routed->loads[i].share;
    return true;
}

static bool trace_job(struct tracer *tracer, const struct scenario_job *job, uint64_t job_index,
                      struct routed_traffic *routed, struct error *error)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        const struct traffic *traffic = &job->traffic[i];

        if (!trace(tracer, traffic->flows, traffic->flow_count, job_index << 32 | traffic->group,
                   &routed[i], error))
            return error_wrap(error, "job \"%s\": ", job->name);
    }
    for (uint32_t group = 0; group < job->group_count; group++)
        add_group_shares(tracer, job, group, routed);
    for (size_t i = 0; i < job->access_count * job->host_count; i++) {
        const size_t access = i / job->host_count;
        const struct connection flow =
            access_flow(&job->accesses[access], job->hosts[i % job->host_count]);

        if (!trace_stream(tracer, flow, job_index << 32 | STORAGE_KEY | access,
                          &routed[job->traffic_count + i], error))
            return error_wrap(error, "job \"%s\": ", job->name);
    }
    return true;
}

static bool trace_disturbance(struct tracer *tracer, const struct disturbance *disturbance,
                              uint64_t index, struct routed_traffic *routed, struct error *error)
{
    if (disturbance->type == DISTURBANCE_CAPACITY) {
        tracer->sum_share[disturbance->link] = INFINITY;
        tracer->sum_share[disturbance->link ^ 1] = INFINITY;
        return true;
    }
    return trace_stream(tracer, disturbance->flow, ~index, routed, error) ||
           error_wrap(error, "background traffic: ");
}

static void put_contended_first(const struct tracer *tracer, struct routed_traffic *routed)
{
    for (size_t i = 0; i < routed->load_count; i++) {
        const struct link_load load = routed->loads[i];

        if (tracer->sum_share[load.link] > 1 + ROUNDING) {
            routed->loads[i] = routed->loads[routed->contended_count];
            routed->loads[routed->contended_count++] = load;
        }
    }
}

static bool trace_scenario(struct tracer *tracer, const struct scenario *scenario,
                           struct traffic_map *map, struct error *error)
{
    struct routed_traffic *next = map->all;

    for (size_t i = 0; i < scenario->job_count; i++) {
        map->of_job[i] = next;
        if (!trace_job(tracer, &scenario->jobs[i], i, next, error))
            return false;
        next += traffic_map_count_of_job(&scenario->jobs[i]);
    }
    map->of_transfer = next;
    for (size_t i = 0; i < scenario->transfer_count; i++) {
        const struct standalone_transfer *transfer = &scenario->transfers[i];

        if (!trace_stream(tracer, access_flow(&transfer->access, transfer->host),
                          ~(STORAGE_KEY | i), next++, error))
            return error_wrap(error, "transfer \"%s\": ", transfer->name);
    }
    map->of_disturbance = next;
    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        if (!trace_disturbance(tracer, &scenario->disturbances[i], i, &next[i], error))
            return false;
    }
    for (size_t i = 0; i < map->count && !map->is_steered; i++)
        put_contended_first(tracer, &map->all[i]);
    return true;
}

static bool allocate(struct traffic_map *map, const struct scenario *scenario)
{
    size_t count = scenario->transfer_count + scenario->disturbance_count;

    for (size_t i = 0; i < scenario->job_count; i++)
        count += traffic_map_count_of_job(&scenario->jobs[i]);
    map->of_job = arena_allocate(&map->arena, scenario->job_count, sizeof *map->of_job);
    map->all = arena_allocate(&map->arena, count, sizeof *map->all);
    map->count = count;
    return map->of_job && map->all;
}

bool traffic_map_make(struct traffic_map *map, const struct scenario *scenario, uint64_t seed,
                      struct error *error)
{
    const size_t link_count = scenario->fabric.link_count;
    struct tracer tracer = {
        .fabric = &scenario->fabric,
        .map = map,
        .router = router_create(&scenario->fabric),
        .max_share = array_create(link_count, sizeof *tracer.max_share),
        .sum_share = array_create(link_count, sizeof *tracer.sum_share),
    };

    map->seed = seed;

    const bool has_memory =
        tracer.router && tracer.max_share && tracer.sum_share && allocate(map, scenario);
    const bool ok =
        has_memory ? trace_scenario(&tracer, scenario, map, error) : error_no_memory(error);

    router_destroy(tracer.router);
    free(tracer.connections.items);
    link_loads_clear(&tracer.loads);
    free(tracer.max_share);
    free(tracer.sum_share);
    return ok;
}

void traffic_map_clear(struct traffic_map *map)
{
    arena_clear(&map->arena);
    *map = (struct traffic_map){0};
}
