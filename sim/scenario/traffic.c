#include "sim/scenario/traffic.h"

#include "common/base/array.h"

#include <stdlib.h>

/* Neighbours in a set that share a host. */
struct run {
    const uint32_t *ranks;
    uint32_t count;
    uint32_t host;
};

bool traffic_check_fits(const struct scenario *scenario, double flow_count, struct error *error)
{
    return (double)scenario->total_flows + flow_count <= SCENARIO_MAX_FLOWS ||
           error_set(error, "too many flows between hosts; the limit over all jobs is %d",
                     SCENARIO_MAX_FLOWS);
}

static uint32_t host_of(const struct traffic_builder *builder, uint32_t rank)
{
    return builder->job->hosts[rank / builder->job->gpus_per_host];
}

/* The run that starts at `first`, in a set that ends at `end`. */
static struct run run_at(const struct traffic_builder *builder, const uint32_t *first,
                         const uint32_t *end)
{
    struct run run = {first, 1, host_of(builder, *first)};

    while (first + run.count < end && host_of(builder, first[run.count]) == run.host)
        run.count++;
    return run;
}

static uint32_t nic_count(const struct traffic_builder *builder, uint32_t host)
{
    const size_t count = builder->scenario->fabric.nodes[host].link_count;

    return count == 0 ? 1 : count > UINT16_MAX ? UINT16_MAX : (uint32_t)count;
}

/* A host's NICs are divided evenly among its GPUs. A GPU with several sends through each. */
static uint32_t nics_per_gpu(const struct traffic_builder *builder, uint32_t host)
{
    const uint32_t nics = nic_count(builder, host) / builder->job->gpus_per_host;

    return nics > 0 ? nics : 1;
}

static uint16_t nic_of(const struct traffic_builder *builder, uint32_t host, uint32_t rank,
                       uint32_t nic)
{
    const uint32_t gpus = builder->job->gpus_per_host;

    return (uint16_t)(rank % gpus * nic_count(builder, host) / gpus +
                      nic % nics_per_gpu(builder, host));
}

static bool add_flow(struct traffic_builder *builder, const struct connection *flow,
                     struct error *error)
{
    struct traffic *traffic = builder->traffic;

    if (traffic->flow_count > 0 &&
        connection_compare_ends(&traffic->flows[traffic->flow_count - 1], flow) == 0) {
        traffic->flows[traffic->flow_count - 1].share += flow->share;
        return true;
    }
    return traffic_check_fits(builder->scenario, (double)traffic->flow_count + 1, error) &&
           (ARRAY_APPEND(traffic->flows, builder->capacity, traffic->flow_count, *flow) ||
            error_no_memory(error));
}

/*
 * Spreads the share evenly over the NICs of the receiving ranks, as NCCL's channels do. Each part
 * leaves by the sender's NIC of the same rail, to which NVLink takes it first (NCCL's PXN).
 */
static bool add_hop(struct traffic_builder *builder, uint32_t from, const struct run *to,
                    double share, struct error *error)
{
    const uint32_t nics = nics_per_gpu(builder, to->host);

    for (uint32_t i = 0; from != to->host && i < to->count * nics; i++) {
        const uint32_t rank = to->ranks[i / nics];
        const struct connection flow = {from,
                                        to->host,
                                        nic_of(builder, from, rank, i % nics),
                                        nic_of(builder, to->host, rank, i % nics),
                                        share / (to->count * nics),
                                        CONNECTION_PATH_UNKNOWN};

        if (!add_flow(builder, &flow, error))
            return false;
    }
    return true;
}

double traffic_ring_share(enum collective_kind kind, uint32_t size)
{
    const double others = (double)(size - 1) / size;

    if (kind == COLLECTIVE_ALLREDUCE)
        return 2 * others;
    return kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCESCATTER ? others : 1;
}

/* A broadcast and a send stop short of closing the ring; a reduction ends at the first rank. */
static bool add_ring(struct traffic_builder *builder, enum collective_kind kind,
                     const uint32_t *set, uint32_t size, double scale, struct error *error)
{
    const bool closes = kind != COLLECTIVE_BROADCAST && kind != COLLECTIVE_SENDRECV;
    const uint32_t *end = set + size;

    for (const uint32_t *next = set; next < end;) {
        const struct run from = run_at(builder, next, end);

        next += from.count;
        if ((next == end && !closes) || (from.ranks == set && kind == COLLECTIVE_REDUCE))
            continue;

        struct run to = run_at(builder, next < end ? next : set, end);

        if (kind == COLLECTIVE_SENDRECV)
            to.count = 1;
        if (!add_hop(builder, from.host, &to, scale * traffic_ring_share(kind, size), error))
            return false;
    }
    return true;
}

static bool add_all_pairs(struct traffic_builder *builder, const uint32_t *set, uint32_t size,
                          double scale, struct error *error)
{
    const uint32_t *end = set + size;
    struct run from;
    struct run to;

    for (const uint32_t *sender = set; sender < end; sender += from.count) {
        from = run_at(builder, sender, end);
        for (const uint32_t *receiver = set; receiver < end; receiver += to.count) {
            to = run_at(builder, receiver, end);
            if (!add_hop(builder, from.host, &to, scale * from.count * to.count / size, error))
                return false;
        }
    }
    return true;
}

static uint32_t run_count(const struct traffic_builder *builder, const uint32_t *set, uint32_t size)
{
    uint32_t count = 1;

    for (uint32_t i = 1; i < size; i++)
        count += host_of(builder, set[i]) != host_of(builder, set[i - 1]);
    return count;
}

/* Only the steps that cross the fabric pay its latency. */
static uint32_t latency_steps(enum collective_kind kind, uint32_t runs)
{
    if (kind == COLLECTIVE_ALLTOALL || kind == COLLECTIVE_SENDRECV)
        return runs > 1;
    return kind == COLLECTIVE_ALLREDUCE ? 2 * (runs - 1) : runs - 1;
}

bool traffic_add_set(struct traffic_builder *builder, enum collective_kind kind,
                     const uint32_t *set, uint32_t size, double scale, struct error *error)
{
    struct traffic *traffic = builder->traffic;
    const uint32_t runs = run_count(builder, set, size);

    if (traffic->latency_steps < latency_steps(kind, runs))
        traffic->latency_steps = latency_steps(kind, runs);
    if (kind != COLLECTIVE_ALLTOALL)
        return add_ring(builder, kind, set, size, scale, error);
    return traffic_check_fits(builder->scenario, (double)runs * (runs - 1), error) &&
           add_all_pairs(builder, set, size, scale, error);
}

void traffic_merge_flows(struct traffic *traffic)
{
    struct connection *flows = traffic->flows;
    size_t last = 0;

    if (traffic->flow_count == 0)
        return;
    qsort(flows, traffic->flow_count, sizeof *flows, connection_compare_ends);
    for (size_t i = 1; i < traffic->flow_count; i++) {
        if (connection_compare_ends(&flows[last], &flows[i]) == 0)
            flows[last].share += flows[i].share;
        else
            flows[++last] = flows[i];
    }
    traffic->flow_count = last + 1;
}

bool traffic_build(struct traffic *traffic, const struct scenario *scenario,
                   const struct scenario_job *job, struct error *error)
{
    const struct rank_group *group = &job->groups[traffic->group];
    struct traffic_builder builder = {.scenario = scenario, .job = job, .traffic = traffic};

    for (size_t set = 0; set < group->set_count; set++) {
        if (!traffic_add_set(&builder, traffic->kind, group->ranks + set * group->set_size,
                             group->set_size, 1, error)) {
            free(traffic->flows);
            return false;
        }
    }
    traffic_merge_flows(traffic);
    return true;
}
