#include "sim/scenario/trace_traffic.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "sim/scenario/job.h"
#include "sim/scenario/traffic.h"

#include <stdlib.h>
#include <string.h>

#define NO_RANK UINT32_MAX

bool trace_traffic_start(struct trace_traffic *traffic, struct scenario *scenario,
                         struct scenario_job *job, const struct trace *trace)
{
    const uint32_t count = job_rank_count(job);

    *traffic =
        (struct trace_traffic){.scenario = scenario,
                               .job = job,
                               .layout = {trace, count},
                               .ranks = array_create(2 * (size_t)count, sizeof *traffic->ranks),
                               .next = array_create(count, sizeof *traffic->next),
                               .receives = array_create(count, sizeof *traffic->receives)};
    return traffic->ranks && traffic->next && traffic->receives;
}

void trace_traffic_clear(struct trace_traffic *traffic)
{
    trace_layout_clear(&traffic->layout);
    map_clear(&traffic->traffic_indices);
    map_clear(&traffic->group_indices);
    free(traffic->ranks);
    free(traffic->next);
    free(traffic->receives);
}

static int compare_sets(const void *a, const void *b)
{
    const struct placed_set *left = a;
    const struct placed_set *right = b;

    return compare_signed(left->first, right->first);
}

/* NCCL's rings pass through the hosts one by one, whatever the order of the ranks. */
static void list_set(const struct placed_set *set, uint32_t *ranks)
{
    for (uint32_t place = 0; place < set->size; place++)
        ranks[place] = placed_rank(set, place);
    if (set->group->ranks)
        numbers_sort(ranks, set->size);
}

/* Of a set that has been listed: the place at which its root's host starts. */
static uint32_t find_root(const struct trace_traffic *traffic, const struct placed_set *set,
                          const uint32_t *ranks)
{
    const uint32_t gpus = traffic->job->gpus_per_host;
    const uint32_t root = (uint32_t)set->part->distance;

    for (uint32_t place = 0; root < set->size && place < set->size; place++) {
        if (ranks[place] / gpus == placed_rank(set, root) / gpus)
            return place;
    }
    return 0;
}

/* Those of the first one's size that do not overlap. False if there are others. */
static bool list_sets(struct trace_traffic *traffic, struct rank_group *group)
{
    struct trace_layout *layout = &traffic->layout;

    *group = (struct rank_group){.ranks = traffic->ranks, .set_size = layout->sets[0].size};
    qsort(layout->sets, layout->set_count, sizeof *layout->sets, compare_sets);
    for (size_t i = 0; i < layout->set_count; i++) {
        if (!layout->sets[i].overlaps && layout->sets[i].size == group->set_size)
            list_set(&layout->sets[i], group->ranks + (size_t)group->set_count++ * group->set_size);
    }
    return group->set_count == layout->set_count;
}

/* False unless all pairs send as much, and no rank sends twice or receives twice. */
static bool link_pairs(struct trace_traffic *traffic, uint64_t bytes)
{
    const struct trace_layout *layout = &traffic->layout;

    for (uint32_t rank = 0; rank < layout->rank_count; rank++) {
        traffic->next[rank] = NO_RANK;
        traffic->receives[rank] = false;
    }
    for (const struct rank_pair *pair = layout->pairs; pair < layout->pairs + layout->pair_count;
         pair++) {
        if (pair->bytes != bytes || traffic->next[pair->from] != NO_RANK ||
            traffic->receives[pair->to])
            return false;
        traffic->next[pair->from] = pair->to;
        traffic->receives[pair->to] = true;
    }
    return true;
}

/* A scenario's sendrecv runs along chains of equal length. False where the pairs make none such. */
static bool list_chains(struct trace_traffic *traffic, uint64_t bytes, struct rank_group *group)
{
    const struct trace_layout *layout = &traffic->layout;
    const bool is_back = layout->pairs[0].to < layout->pairs[0].from;
    size_t count = 0;

    *group = (struct rank_group){.ranks = traffic->ranks};
    if (!link_pairs(traffic, bytes))
        return false;
    for (uint32_t i = 0; i < layout->rank_count; i++) {
        const uint32_t head = is_back ? layout->rank_count - 1 - i : i;

        if (traffic->receives[head] || traffic->next[head] == NO_RANK)
            continue;
        for (uint32_t rank = head; rank != NO_RANK; rank = traffic->next[rank])
            group->ranks[count++] = rank;
        if (group->set_count++ == 0)
            group->set_size = (uint32_t)count;
        if (count != (size_t)group->set_count * group->set_size)
            return false;
    }
    return count - group->set_count == layout->pair_count;
}

/* Collectives on one of the job's groups run in order, so each communicator needs its own. */
static bool find_group(struct trace_traffic *traffic, const struct trace_group *own, uint64_t key,
                       struct rank_group *group, uint32_t *index, struct error *error)
{
    struct scenario_job *job = traffic->job;
    bool is_whole = group->set_size == job_rank_count(job);
    char name[NAME_BYTES];

    key = random_mix(key, group->set_size);
    for (size_t i = 0; i < (size_t)group->set_count * group->set_size; i++) {
        key = random_mix(key, group->ranks[i]);
        is_whole = is_whole && group->ranks[i] == i;
    }
    if (map_get_index(&traffic->group_indices, &key, sizeof key, index))
        return true;
    name_copy(name, own->name);
    if (name[0] == '\0' || job_find_group(job, name, index))
        snprintf(name, sizeof name, "%s%zu",
                 group->set_size > 1 && group->ranks[1] < group->ranks[0] ? "back" : "group",
                 job->group_count);
    *index = is_whole && !traffic->has_whole ? 0 : (uint32_t)job->group_count;
    traffic->has_whole = traffic->has_whole || is_whole;

    struct rank_group named = *group;

    named.name = name;
    return (*index == 0 || job_add_group(traffic->scenario, job, &named, error)) &&
           (map_set_index(&traffic->group_indices, &key, sizeof key, *index) ||
            error_no_memory(error));
}

static bool add_flows(struct trace_traffic *traffic, const struct trace_collective *collective,
                      struct traffic_builder *builder, struct error *error)
{
    const struct trace_layout *layout = &traffic->layout;
    const double bytes = collective->bytes > 0 ? (double)collective->bytes : 1;
    bool ok = true;

    for (size_t i = 0; ok && i < layout->pair_count; i++) {
        const uint32_t ends[] = {layout->pairs[i].from, layout->pairs[i].to};

        ok = traffic_add_set(builder, COLLECTIVE_SENDRECV, ends, 2,
                             (double)layout->pairs[i].bytes / bytes, error);
    }
    for (size_t i = 0; ok && !collective->is_pairwise && i < layout->set_count; i++) {
        const struct placed_set *set = &layout->sets[i];

        list_set(set, traffic->ranks);

        const uint32_t root =
            collective_has_root(collective->kind) ? find_root(traffic, set, traffic->ranks) : 0;

        memcpy(traffic->ranks + set->size, traffic->ranks, root * sizeof *traffic->ranks);
        ok = traffic_add_set(builder, collective->kind, traffic->ranks + root, set->size,
                             (double)set->part->bytes / bytes, error);
    }
    return ok;
}

static bool add_own_flows(struct trace_traffic *traffic, const struct trace_collective *collective,
                          uint32_t group, uint32_t *index, struct error *error)
{
    struct traffic own = {.kind = collective->kind, .group = group};
    struct traffic_builder builder = {traffic->scenario, traffic->job, &own, 0};
    bool ok = add_flows(traffic, collective, &builder, error);

    traffic_merge_flows(&own);
    /* As when the scenario is written and read again. */
    own.latency_steps = 1;
    ok = ok && job_add_traffic(traffic->scenario, traffic->job, &own, index, error);
    free(own.flows);
    return ok;
}

/* A scenario's broadcast starts, and its reduction ends, at a set's first rank. */
static bool starts_at_first_host(const struct trace_traffic *traffic, const struct placed_set *set)
{
    const uint32_t gpus = traffic->job->gpus_per_host;
    const uint32_t root = (uint32_t)set->part->distance;

    return root >= set->size || placed_rank(set, root) / gpus == set->first / gpus;
}

static bool add_traffic(struct trace_traffic *traffic, const struct trace_collective *collective,
                        uint32_t *index, struct error *error)
{
    const struct trace_layout *layout = &traffic->layout;
    const struct trace_group *own = &layout->trace->groups.items[collective->parts->group];
    struct rank_group group;
    uint32_t group_index;
    uint64_t key = own->key;
    bool is_plain = collective->kind == COLLECTIVE_SENDRECV && layout->pair_count > 0 &&
                    list_chains(traffic, collective->bytes, &group);

    if (!is_plain) {
        is_plain = list_sets(traffic, &group) && !collective->is_pairwise;
        for (size_t i = 0; i < layout->set_count; i++)
            is_plain = is_plain && layout->sets[i].part->bytes == collective->bytes &&
                       starts_at_first_host(traffic, &layout->sets[i]);
        /* The two ways round a ring run side by side. */
        if (collective->kind == COLLECTIVE_SENDRECV && collective->parts->distance != 1)
            key = random_mix(key, (uint64_t)collective->parts->distance);
    }
    if (!find_group(traffic, own, key, &group, &group_index, error))
        return false;
    return is_plain ? job_traffic(traffic->scenario, traffic->job, collective->kind, group_index,
                                  index, error)
                    : add_own_flows(traffic, collective, group_index, index, error);
}

bool trace_traffic_find(struct trace_traffic *traffic, const struct trace_collective *collective,
                        uint32_t *index, struct error *error)
{
    const uint64_t hash = trace_traffic_hash(collective);

    if (map_get_index(&traffic->traffic_indices, &hash, sizeof hash, index))
        return true;
    return trace_lay_out(&traffic->layout, collective, error) &&
           add_traffic(traffic, collective, index, error) &&
           (map_set_index(&traffic->traffic_indices, &hash, sizeof hash, *index) ||
            error_no_memory(error));
}
