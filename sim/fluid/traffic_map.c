#include "sim/fluid/traffic_map.h"

#include "common/base/array.h"
#include "common/base/random.h"
#include "model/topology/router.h"
#include "sim/scenario/access.h"

#include <math.h>
#include <stdlib.h>

/* A link whose users' shares add up to 1 within this is full, not overloaded. */
#define ROUNDING 1e-9

/* Keeps the hashes of storage's connections apart from those of groups and of disturbances. */
#define STORAGE_KEY (UINT64_C(1) << 31)

struct tracer {
    const struct fabric *fabric;
    struct router *router;
    uint64_t seed;
    double *bytes;     /* by link: what the traffic in hand sends for each byte of its size */
    uint32_t *touched; /* the links where that is not 0 */
    size_t touched_count;
    double *max_share; /* by link: the most that the group in hand can ask of it */
    double *sum_share; /* by link: the most that all groups so far can ask of it at once */
};

/* A connection keeps its path for good, whichever of its group's collectives uses it. */
static uint64_t connection_hash(uint64_t group_key, const struct flow *flow)
{
    const uint64_t hosts = (uint64_t)flow->from << 32 | flow->to;
    const uint64_t nics = (uint64_t)flow->from_nic << 16 | flow->to_nic;

    return random_mix(random_mix(group_key, hosts), nics);
}

static bool trace_flow(struct tracer *tracer, const struct flow *flow, const uint64_t *hash,
                       struct error *error)
{
    struct route route;

    if (hash ? !router_hash(tracer->router, flow, *hash, &route, error)
             : !router_spray(tracer->router, flow, &route, error))
        return false;
    for (size_t i = 0; i < route.hop_count && flow->share > 0; i++) {
        const uint32_t link = route.hops[i].link;

        if (tracer->fabric->links[link].capacity_bps <= 0)
            return error_set(error, "the capacity of link %s is unknown; give it in the fabric",
                             fabric_link_name(tracer->fabric, link).text);
        if (tracer->bytes[link] == 0)
            tracer->touched[tracer->touched_count++] = link;
        tracer->bytes[link] += flow->share * route.hops[i].fraction;
    }
    return true;
}

/* Turns the bytes on each link into shares of it at solo speed, and empties the tracer. */
static bool collect_loads(struct tracer *tracer, struct routed_traffic *routed)
{
    double slowest_s = 0;

    routed->loads = array_create(tracer->touched_count, sizeof *routed->loads);
    if (!routed->loads)
        return false;
    for (size_t i = 0; i < tracer->touched_count; i++) {
        const uint32_t link = tracer->touched[i];
        const double busy_s = 8 * tracer->bytes[link] / tracer->fabric->links[link].capacity_bps;

        routed->loads[routed->load_count++] = (struct link_load){link, busy_s};
        slowest_s = fmax(slowest_s, busy_s);
        tracer->bytes[link] = 0;
    }
    for (size_t i = 0; i < routed->load_count; i++)
        routed->loads[i].share /= slowest_s;
    routed->solo_bytes_per_s = slowest_s > 0 ? 1 / slowest_s : INFINITY;
    tracer->touched_count = 0;
    return true;
}

static bool trace(struct tracer *tracer, const struct flow *flows, size_t flow_count,
                  uint64_t group_key, struct routed_traffic *routed, struct error *error)
{
    double largest_share = 0;

    if (tracer->fabric->routing == FABRIC_ECMP) {
        routed->hashes = array_create(flow_count, sizeof *routed->hashes);
        if (!routed->hashes)
            return error_no_memory(error);
    }
    for (size_t i = 0; i < flow_count; i++) {
        uint64_t *hash = routed->hashes ? &routed->hashes[i] : NULL;

        if (hash)
            *hash = connection_hash(random_mix(tracer->seed, group_key), &flows[i]);
        if (!trace_flow(tracer, &flows[i], hash, error))
            return false;
        largest_share = fmax(largest_share, flows[i].share);
    }
    if (!collect_loads(tracer, routed))
        return error_no_memory(error);
    routed->flow_bytes_per_s = largest_share * routed->solo_bytes_per_s;
    return true;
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
static bool trace_stream(struct tracer *tracer, struct flow flow, uint64_t key,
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
        const struct flow flow =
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
    for (size_t i = 0; i < map->count; i++)
        put_contended_first(tracer, &map->all[i]);
    return true;
}

static bool allocate(struct traffic_map *map, const struct scenario *scenario)
{
    size_t count = scenario->transfer_count + scenario->disturbance_count;

    for (size_t i = 0; i < scenario->job_count; i++)
        count += traffic_map_count_of_job(&scenario->jobs[i]);
    map->of_job = array_create(scenario->job_count, sizeof *map->of_job);
    map->all = array_create(count, sizeof *map->all);
    map->count = map->all ? count : 0;
    return map->of_job && map->all;
}

bool traffic_map_make(struct traffic_map *map, const struct scenario *scenario, uint64_t seed,
                      struct error *error)
{
    const size_t link_count = scenario->fabric.link_count;
    struct tracer tracer = {
        .fabric = &scenario->fabric,
        .router = router_create(&scenario->fabric),
        .seed = seed,
        .bytes = array_create(link_count, sizeof *tracer.bytes),
        .touched = array_create(link_count, sizeof *tracer.touched),
        .max_share = array_create(link_count, sizeof *tracer.max_share),
        .sum_share = array_create(link_count, sizeof *tracer.sum_share),
    };
    const bool has_memory = tracer.router && tracer.bytes && tracer.touched && tracer.max_share &&
                            tracer.sum_share && allocate(map, scenario);
    const bool ok =
        has_memory ? trace_scenario(&tracer, scenario, map, error) : error_no_memory(error);

    if (tracer.router)
        router_destroy(tracer.router);
    free(tracer.bytes);
    free(tracer.touched);
    free(tracer.max_share);
    free(tracer.sum_share);
    return ok;
}

void traffic_map_clear(struct traffic_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        free(map->all[i].loads);
        free(map->all[i].hashes);
    }
    free(map->all);
    free(map->of_job);
    *map = (struct traffic_map){0};
}
