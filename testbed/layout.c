#include "testbed/layout.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/compare.h"
#include "common/base/units.h"
#include "model/traffic/router.h"
#include "sim/scenario/access.h"

#include <math.h>
#include <stdlib.h>

/* The testbed adds no latency, but a step of a collective takes about this long anyway. */
#define MAX_LATENCY_NS (200 * MICROSECOND_NS)

#define OR_SIMULATE ", or use tactus sim"

struct planner {
    struct layout *layout;
    struct router *router;
    size_t user; /* counted from 1 */
};

uint32_t layout_find_node(const struct layout *layout, uint32_t id)
{
    for (uint32_t i = 0; i < layout->node_count; i++) {
        if (layout->nodes[i].id == id)
            return i;
    }
    return FABRIC_NONE;
}

uint32_t layout_find_link(const struct layout *layout, uint32_t id)
{
    for (uint32_t i = 0; i < layout->link_count; i++) {
        if (layout->links[i].id == id)
            return i;
    }
    return FABRIC_NONE;
}

static bool need_node(struct layout *layout, uint32_t id, uint32_t *number, struct error *error)
{
    const struct fabric_node *node = &layout->fabric->nodes[id];

    *number = layout_find_node(layout, id);
    if (*number != FABRIC_NONE)
        return true;
    if (layout->node_count == LAYOUT_MAX_NODES)
        return error_set(error,
                         "the jobs use more than %d hosts and switches, the most that the testbed "
                         "builds; use fewer" OR_SIMULATE,
                         LAYOUT_MAX_NODES);
    if (node->is_host && (node->link_count == 0 || node->link_count > LAYOUT_MAX_NICS))
        return error_set(error,
                         "%s has %zu NICs, and a testbed host has 1 to %d; change that" OR_SIMULATE,
                         node->name, node->link_count, LAYOUT_MAX_NICS);
    *number = layout->node_count++;
    layout->nodes[*number].id = id;
    return true;
}

static bool add_link(struct layout *layout, uint32_t id, struct error *error)
{
    const struct fabric_link *cable = &layout->fabric->links[id];
    const struct fabric_node *sender = &layout->fabric->nodes[cable->from];
    struct layout_link link = {.id = id, .capacity_bps = cable->capacity_bps};

    if (link.capacity_bps < LAYOUT_MIN_LINK_BPS)
        return error_set(error, "the link %s needs a known speed of at least %s",
                         fabric_link_name(layout->fabric, id).text,
                         units_rate(LAYOUT_MIN_LINK_BPS).text);
    if (!need_node(layout, cable->from, &link.from, error) ||
        !need_node(layout, cable->to, &link.to, error))
        return false;
    while (sender->is_host && sender->links[link.nic] != id)
        link.nic++;
    return ARRAY_APPEND(layout->links, layout->link_capacity, layout->link_count, link) ||
           error_no_memory(error);
}

static bool need_cable(struct layout *layout, uint32_t link, struct error *error)
{
    return layout_find_link(layout, link) != FABRIC_NONE ||
           (add_link(layout, link & ~1U, error) && add_link(layout, link | 1, error));
}

/* A host routes by destination, so what goes to a peer's NIC n leaves by its own NIC n. */
static bool add_paths(struct planner *planner, uint32_t from, uint32_t to, uint16_t nic,
                      struct error *error)
{
    struct layout *layout = planner->layout;
    const struct connection flow = {.from = from, .to = to, .from_nic = nic, .to_nic = nic};
    struct route route;
    uint32_t destination;

    if (!need_node(layout, to, &destination, error) ||
        !router_find(planner->router, &flow, &route, error))
        return false;
    for (size_t i = 0; i < route.hop_count; i++) {
        const uint32_t id = route.hops[i].link;

        if (!need_cable(layout, id, error))
            return false;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has the link by now */
        layout->links[layout_find_link(layout, id)].leads_to[destination] |= 1U << nic;
    }
    return true;
}

static bool add_agent(struct layout *layout, uint32_t id, struct error *error)
{
    const struct fabric_node *host = &layout->fabric->nodes[id];
    uint32_t node;

    if (!need_node(layout, id, &node, error))
        return false;
    layout->nodes[node].has_ranks = true;
    for (size_t nic = 0; nic < host->link_count; nic++) {
        if (!need_cable(layout, host->links[nic], error))
            return false;
    }
    return true;
}

/* Its paths must have been added. */
static bool add_flow(struct planner *planner, struct connection flow, struct error *error)
{
    struct layout *layout = planner->layout;
    const char *from = layout->fabric->nodes[flow.from].name;
    const char *to = layout->fabric->nodes[flow.to].name;
    double speed_bps = INFINITY;
    struct route route;

    flow.from_nic = flow.to_nic;
    if (!router_find(planner->router, &flow, &route, error))
        return false;
    for (size_t i = 0; i < route.hop_count; i++) {
        struct layout_link *link = &layout->links[layout_find_link(layout, route.hops[i].link)];

        if (route.hops[i].fraction < 0.999 && layout->fabric->routing == FABRIC_SPRAY)
            return error_set(error,
                             "%s has several paths to %s, and TCP cannot be sprayed over them; "
                             "set routing: ecmp" OR_SIMULATE,
                             from, to);
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): its paths have been added */
        link->users += link->last_user != planner->user;
        link->last_user = planner->user;
        speed_bps = fmin(speed_bps, link->capacity_bps);
    }
    if (route.hop_count > 0 && speed_bps > LAYOUT_MAX_FLOW_BPS)
        return error_set(error,
                         "%s reaches %s at %s, and the testbed can drive %s; scale the links and "
                         "the collectives down together" OR_SIMULATE,
                         from, to, units_rate(speed_bps).text,
                         units_rate(LAYOUT_MAX_FLOW_BPS).text);
    return true;
}

static bool add_stream(struct planner *planner, const struct access *access, uint32_t host,
                       struct error *error)
{
    const struct connection flow = access_flow(access, host);

    return add_agent(planner->layout, host, error) &&
           add_paths(planner, flow.from, flow.to, 0, error) &&
           add_paths(planner, flow.to, flow.from, 0, error) && add_flow(planner, flow, error);
}

/* Acknowledgements, and rings that a collective leaves open, need paths that no flow takes. */
static bool join_hosts(struct planner *planner, const struct scenario_job *job, struct error *error)
{
    const struct fabric_node *nodes = planner->layout->fabric->nodes;
    const struct fabric_node *first = &nodes[job->hosts[0]];

    for (const uint32_t *host = job->hosts; host < job->hosts + job->host_count; host++) {
        if (!add_agent(planner->layout, *host, error))
            return false;
        if (nodes[*host].link_count != first->link_count)
            return error_set(error,
                             "job \"%s\": %s has %zu NICs and %s has %zu; on the testbed, give a "
                             "job's hosts equally many" OR_SIMULATE,
                             job->name, first->name, first->link_count, nodes[*host].name,
                             nodes[*host].link_count);
        for (size_t i = 0; i < job->host_count * first->link_count; i++) {
            if (!add_paths(planner, job->hosts[i / first->link_count], *host,
                           (uint16_t)(i % first->link_count), error))
                return false;
        }
    }
    return true;
}

static bool add_job(struct planner *planner, const struct scenario_job *job, struct error *error)
{
    planner->user++;
    if (!join_hosts(planner, job, error))
        return false;
    for (size_t i = 0; i < job->access_count * job->host_count; i++) {
        if (!add_stream(planner, &job->accesses[i / job->host_count],
                        job->hosts[i % job->host_count], error))
            return false;
    }
    for (size_t i = 0; i < job->traffic_count; i++) {
        for (size_t k = 0; k < job->traffic[i].flow_count; k++) {
            if (!add_flow(planner, job->traffic[i].flows[k], error))
                return false;
        }
    }
    return true;
}

static bool joins_switches(const struct fabric *fabric, uint32_t link)
{
    return !fabric->nodes[fabric->links[link].from].is_host &&
           !fabric->nodes[fabric->links[link].to].is_host;
}

/* Only a cable that traffic can be routed around may die. */
static bool has_other_uplink(const struct fabric *fabric, uint32_t link)
{
    return fabric->routing == FABRIC_ECMP && fabric_has_several_paths(fabric) &&
           joins_switches(fabric, link);
}

static bool check_disturbance(const struct scenario *scenario,
                              const struct disturbance *disturbance, struct error *error)
{
    if (disturbance->type == DISTURBANCE_TRAFFIC)
        return disturbance->rate_bps <= LAYOUT_MAX_FLOW_BPS ||
               error_set(error, "the testbed can send %s at most; lower the rate" OR_SIMULATE,
                         units_rate(LAYOUT_MAX_FLOW_BPS).text);
    return (disturbance->capacity == 0 && has_other_uplink(&scenario->fabric, disturbance->link)) ||
           scenario->fabric.links[disturbance->link].capacity_bps * disturbance->capacity >=
               LAYOUT_MIN_LINK_BPS ||
           error_set(error, "a link of the testbed must keep %s; leave it more" OR_SIMULATE,
                     units_rate(LAYOUT_MIN_LINK_BPS).text);
}

static bool add_users(struct planner *planner, const struct scenario *scenario, struct error *error)
{
    for (size_t i = 0; i < scenario->job_count; i++) {
        if (!add_job(planner, &scenario->jobs[i], error))
            return false;
    }
    for (size_t i = 0; i < scenario->transfer_count; i++) {
        const struct standalone_transfer *transfer = &scenario->transfers[i];

        planner->user++;
        if (!add_stream(planner, &transfer->access, transfer->host, error))
            return error_wrap(error, "transfer \"%s\": ", transfer->name);
    }
    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        const struct disturbance *disturbance = &scenario->disturbances[i];
        const struct connection *flow = &disturbance->flow;

        planner->user++;
        if (!check_disturbance(scenario, disturbance, error) ||
            (disturbance->type == DISTURBANCE_TRAFFIC &&
             (!add_paths(planner, flow->from, flow->to, 0, error) ||
              !add_flow(planner, *flow, error))))
            return error_wrap(error, "disturbance %zu: ", i + 1);
    }
    return true;
}

static bool join_all_hosts(struct planner *planner, struct error *error)
{
    const struct fabric *fabric = planner->layout->fabric;

    for (uint32_t from = 0; from < fabric->node_count; from++) {
        for (uint32_t to = 0; to < fabric->node_count && fabric->nodes[from].is_host; to++) {
            if (fabric->nodes[to].is_host && !add_paths(planner, from, to, 0, error))
                return false;
        }
    }
    return true;
}

static bool check_scale(const struct scenario *scenario, struct error *error)
{
    size_t ranks = 0;

    for (size_t i = 0; i < scenario->job_count; i++)
        ranks += scenario->jobs[i].host_count * scenario->jobs[i].gpus_per_host;
    if (ranks > LAYOUT_MAX_RANKS)
        return error_set(error,
                         "the jobs have %zu ranks, and the testbed runs %d; use fewer" OR_SIMULATE,
                         ranks, LAYOUT_MAX_RANKS);
    if (scenario->total_streams + scenario->transfer_count > LAYOUT_MAX_STREAMS)
        return error_set(error,
                         "the hosts have %zu reads and writes between them, and the testbed runs "
                         "%d; use fewer" OR_SIMULATE,
                         scenario->total_streams + scenario->transfer_count, LAYOUT_MAX_STREAMS);
    if (scenario->fabric.latency_ns > MAX_LATENCY_NS)
        return error_set(error,
                         "the fabric's latency is %s, and the testbed cannot add any; set it to %s "
                         "or less" OR_SIMULATE,
                         units_time(clock_seconds(scenario->fabric.latency_ns)).text,
                         units_time(clock_seconds(MAX_LATENCY_NS)).text);
    return true;
}

static int compare_links(const void *a, const void *b)
{
    const struct layout_link *left = a;
    const struct layout_link *right = b;

    return compare_unsigned(left->id, right->id);
}

static bool plan(struct layout *layout, const struct scenario *scenario, bool is_whole,
                 struct error *error)
{
    *layout = (struct layout){.fabric = &scenario->fabric};
    if (!check_scale(scenario, error))
        return false;

    struct planner planner = {.layout = layout, .router = router_create(&scenario->fabric)};
    const bool is_planned = planner.router ? add_users(&planner, scenario, error) &&
                                                 (!is_whole || join_all_hosts(&planner, error))
                                           : error_no_memory(error);

    router_destroy(planner.router);
    /* NCCL numbers a host's interfaces as the kernel does, which must be the order of its NICs. */
    if (is_planned && layout->link_count > 0)
        qsort(layout->links, layout->link_count, sizeof *layout->links, compare_links);
    return is_planned;
}

bool layout_plan(struct layout *layout, const struct scenario *scenario, struct error *error)
{
    return plan(layout, scenario, false, error);
}

bool layout_plan_whole(struct layout *layout, const struct scenario *scenario, struct error *error)
{
    struct layout whole;

    if (plan(&whole, scenario, true, error)) {
        *layout = whole;
        return true;
    }
    layout_clear(&whole);
    return plan(layout, scenario, false, error);
}

void layout_clear(struct layout *layout)
{
    free(layout->links);
    *layout = (struct layout){0};
}

uint32_t layout_nic_link(const struct layout *layout, uint32_t node, uint32_t nic)
{
    return layout_find_link(layout, layout_fabric_node(layout, node)->links[nic]);
}
