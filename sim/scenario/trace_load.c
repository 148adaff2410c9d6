#include "sim/scenario/trace_load.h"

#include "common/base/array.h"
#include "common/base/random.h"
#include "sim/scenario/traffic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void load_meter_start(struct load_meter *meter, const struct trace *trace, uint32_t ranks,
                      uint32_t gpus_per_host)
{
    const size_t hosts = ranks / gpus_per_host + 1;

    *meter = (struct load_meter){.layout = {trace, ranks},
                                 .gpus_per_host = gpus_per_host,
                                 .host_count = hosts,
                                 .host_bytes = array_create(2 * hosts, sizeof *meter->host_bytes),
                                 .members = array_create(hosts, sizeof *meter->members)};
}

static void add_set(struct load_meter *meter, const struct trace_collective *collective,
                    const struct placed_set *set)
{
    const double bytes = (double)set->part->bytes * (collective->is_one_part ? set->size : 1);

    for (uint32_t place = 0; place < set->size; place++)
        meter->members[placed_rank(set, place) / meter->gpus_per_host]++;
    for (uint32_t place = 0; place < set->size; place++) {
        const size_t host = placed_rank(set, place) / meter->gpus_per_host;
        const double here = meter->members[host];

        meter->members[host] = 0;
        if (here == 0 || here == set->size)
            continue;

        const double share = collective->kind == COLLECTIVE_ALLTOALL
                                 ? here * (set->size - here) / set->size
                                 : traffic_ring_share(collective->kind, set->size);

        meter->host_bytes[2 * host] += bytes * share;
        meter->host_bytes[2 * host + 1] += bytes * share;
    }
}

static void add_collective(struct load_meter *meter, const struct trace_collective *collective)
{
    const struct trace_layout *layout = &meter->layout;
    struct error error;

    if (!trace_lay_out(&meter->layout, collective, &error))
        return;
    for (size_t i = 0; !collective->is_pairwise && i < layout->set_count; i++)
        add_set(meter, collective, &layout->sets[i]);
    for (size_t i = 0; i < layout->pair_count; i++) {
        const size_t from = layout->pairs[i].from / meter->gpus_per_host;
        const size_t to = layout->pairs[i].to / meter->gpus_per_host;
        const double bytes = from != to ? (double)layout->pairs[i].bytes : 0;

        meter->host_bytes[2 * from] += bytes;
        meter->host_bytes[2 * to + 1] += bytes;
    }
}

double load_meter_bytes(struct load_meter *meter, const struct trace_collective *collectives,
                        size_t count)
{
    const double scale = fmax((double)collectives->bytes, 1);
    uint64_t hash = collectives->bytes == 0;
    double most = 0;

    for (const struct trace_collective *next = collectives; next < collectives + count; next++) {
        hash = random_mix(hash, trace_traffic_hash(next));
        if (next->bytes != collectives->bytes)
            hash = random_mix(random_mix(hash, next->bytes), collectives->bytes);
    }

    double *share = map_get(&meter->shares, &hash, sizeof hash);

    if (share)
        return *share * scale;
    if (!meter->host_bytes || !meter->members || meter->layout.laid_out_ranks > SCENARIO_MAX_RANKS)
        return 0;
    memset(meter->host_bytes, 0, 2 * meter->host_count * sizeof *meter->host_bytes);
    for (size_t i = 0; i < count; i++)
        add_collective(meter, &collectives[i]);
    for (size_t i = 0; i < 2 * meter->host_count; i++)
        most = fmax(most, meter->host_bytes[i]);
    share = map_get_or_add(&meter->shares, &hash, sizeof hash, sizeof *share);
    if (share)
        *share = most / scale;
    return most;
}

void load_meter_clear(struct load_meter *meter)
{
    trace_layout_clear(&meter->layout);
    map_free_values(&meter->shares);
    free(meter->host_bytes);
    free(meter->members);
}
