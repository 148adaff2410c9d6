#include "sim/scenario/trace_sets.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "sim/scenario/scenario.h"

#include <stdlib.h>

/* A rank's place in the first set that has it. */
struct seat {
    uint32_t set; /* an index plus 1, or 0 */
    uint32_t place;
    bool leads; /* some set starts with it */
};

static const struct trace_part *part_for(const struct trace_layout *layout, uint32_t rank)
{
    return layout->parts[trace_stand_in(layout->trace, rank)];
}

static struct placed_set set_at(const struct trace_layout *layout, const struct trace_part *part,
                                int64_t first)
{
    const struct trace_group *group = &layout->trace->groups.items[part->group];

    return (struct placed_set){part, group, first, trace_set_size(group, layout->rank_count),
                               false};
}

/* A group that does not say where it lies, or lies elsewhere, gives the rank the set that tiles. */
static struct placed_set own_set(const struct trace_layout *layout, const struct trace_part *part)
{
    const uint32_t rank = layout->trace->ranks[part->rank].number;
    struct placed_set set = set_at(layout, part, layout->trace->groups.items[part->group].first);
    const int64_t block = (int64_t)set.size * set.group->stride;

    if (!set.group->ranks && block > 0 &&
        trace_group_place(set.group, layout->rank_count, rank) < 0)
        set.first = rank / block * block + rank % set.group->stride;
    return set;
}

static bool is_in_job(const struct trace_layout *layout, const struct placed_set *set,
                      uint32_t place)
{
    const int64_t rank = set->first + trace_group_offset(set->group, place);

    return rank >= 0 && rank < layout->rank_count;
}

static bool fits(const struct trace_layout *layout, const struct placed_set *set)
{
    for (uint32_t place = set->size; place-- > 0;) {
        if (!is_in_job(layout, set, place))
            return false;
    }
    return set->size > 0;
}

/* From the far end, where a set that does not fit is soonest seen not to. */
static bool is_free(const struct trace_layout *layout, const struct placed_set *set, bool needs_all)
{
    for (uint32_t place = set->size; place-- > 0;) {
        if (!is_in_job(layout, set, place) || layout->seats[placed_rank(set, place)].set > 0 ||
            (needs_all && !part_for(layout, placed_rank(set, place))))
            return false;
    }
    return set->size > 0;
}

static bool add_set(struct trace_layout *layout, struct placed_set *set)
{
    set->overlaps = !is_free(layout, set, false);
    if (!ARRAY_APPEND(layout->sets, layout->set_capacity, layout->set_count, *set))
        return false;
    layout->seats[set->first].leads = true;
    for (uint32_t place = 0; place < set->size; place++) {
        struct seat *seat = &layout->seats[placed_rank(set, place)];

        if (seat->set == 0)
            *seat = (struct seat){(uint32_t)layout->set_count, place, seat->leads};
    }
    return true;
}

/* From rank 0 up, each rank that is left starts a set if it can: like its own part's, or this. */
static bool fill_with_sets(struct trace_layout *layout, const struct trace_collective *collective,
                           const struct trace_part *model)
{
    for (uint32_t rank = 0; rank < layout->rank_count; rank++) {
        if (layout->seats[rank].set > 0)
            continue;

        const struct trace_part *part = model ? model : part_for(layout, rank);
        struct placed_set set = part ? set_at(layout, part, rank) : (struct placed_set){0};

        if (part && is_free(layout, &set, !collective->is_pairwise) && !add_set(layout, &set))
            return false;
    }
    return true;
}

/* The traced ranks' own sets come first. */
static bool place_sets(struct trace_layout *layout, const struct trace_collective *collective)
{
    const struct trace_part *end = collective->parts + collective->part_count;

    for (const struct trace_part *part = collective->parts; part < end; part++) {
        if (layout->parts[part->rank])
            continue;
        layout->parts[part->rank] = part;

        struct placed_set set = own_set(layout, part);

        if (is_in_job(layout, &set, 0) && !layout->seats[set.first].leads && fits(layout, &set) &&
            !add_set(layout, &set))
            return false;
    }
    /* A set may start with a rank that only receives, and so has no part to give it a shape. */
    return fill_with_sets(layout, collective, NULL) &&
           (collective->kind != COLLECTIVE_SENDRECV ||
            layout->trace->traced_count == layout->rank_count ||
            fill_with_sets(layout, collective, collective->parts));
}

static bool add_pair(struct trace_layout *layout, uint32_t from, uint32_t to, uint64_t bytes,
                     struct error *error)
{
    if (layout->pair_count == SCENARIO_MAX_FLOWS)
        return error_set(error, "too many sends in one collective; the limit is %d",
                         SCENARIO_MAX_FLOWS);
    return ARRAY_APPEND(layout->pairs, layout->pair_capacity, layout->pair_count,
                        (struct rank_pair){from, to, bytes}) ||
           error_no_memory(error);
}

static bool is_traced(const struct trace_layout *layout, uint32_t rank)
{
    return layout->trace->ranks[trace_stand_in(layout->trace, rank)].number == rank;
}

/* A traced sender's share in a gather is among its own sends. */
static bool add_exchange(struct trace_layout *layout, const struct trace_part *part, uint32_t rank,
                         uint32_t peer, uint64_t bytes, struct error *error)
{
    if (!part->is_receive)
        return add_pair(layout, rank, peer, bytes, error);
    if (layout->is_alltoall && is_traced(layout, peer))
        return true;
    return add_pair(layout, peer, rank, bytes, error);
}

static bool add_part(struct trace_layout *layout, const struct trace_part *part,
                     const struct placed_set *set, uint32_t place, struct error *error)
{
    const uint32_t rank = placed_rank(set, place);
    const int64_t size = set->size;
    int64_t peer =
        part->is_receive ? place - (int64_t)part->distance : place + (int64_t)part->distance;

    for (uint32_t other = 0; part->distance == 0 && other < size; other++) {
        if (other != place && !add_exchange(layout, part, rank, placed_rank(set, other),
                                            part->bytes / set->size, error))
            return false;
    }
    if (part->wraps && size > 0)
        peer = (peer % size + size) % size;
    if (peer < 0 || peer >= size || peer == place)
        return true;
    return add_exchange(layout, part, rank, placed_rank(set, (uint32_t)peer), part->bytes, error);
}

/* A traced rank sends within its own set, which may overlap another, as a pipeline's pairs do. */
static bool find_seat(const struct trace_layout *layout, const struct trace_part *part,
                      uint32_t rank, struct placed_set *set, uint32_t *place)
{
    const struct seat *seat = &layout->seats[rank];

    if (seat->set > 0) {
        *set = layout->sets[seat->set - 1];
        *place = seat->place;
    }
    if (layout->trace->ranks[part->rank].number != rank)
        return seat->set > 0;

    const struct placed_set own = own_set(layout, part);

    if (seat->set > 0 && own.first == set->first && own.group->shape == set->group->shape)
        return true;
    for (uint32_t i = 0; i < own.size && is_in_job(layout, &own, i); i++) {
        if (placed_rank(&own, i) == rank && fits(layout, &own)) {
            *set = own;
            *place = i;
            return true;
        }
    }
    return seat->set > 0;
}

static int compare_pairs(const void *a, const void *b)
{
    const struct rank_pair *left = a;
    const struct rank_pair *right = b;

    if (left->from != right->from)
        return compare_unsigned(left->from, right->from);
    return compare_unsigned(left->to, right->to);
}

/* A send may be known from both its ends. */
static void drop_repeated_pairs(struct trace_layout *layout)
{
    size_t last = 0;

    for (size_t i = 1; i < layout->pair_count; i++) {
        if (compare_pairs(&layout->pairs[last], &layout->pairs[i]) != 0)
            layout->pairs[++last] = layout->pairs[i];
    }
    layout->pair_count = last + 1;
}

static int64_t own_place(const struct trace_layout *layout, const struct trace_part *part)
{
    const struct placed_set set = own_set(layout, part);

    return trace_group_place(set.group, layout->rank_count,
                             layout->trace->ranks[part->rank].number - set.first +
                                 set.group->first);
}

static bool list_pairs(struct trace_layout *layout, const struct trace_collective *collective,
                       struct error *error)
{
    const struct trace_part *end = collective->parts + collective->part_count;

    for (uint32_t rank = 0; rank < layout->rank_count; rank++) {
        const struct trace_part *first = part_for(layout, rank);
        struct placed_set set = layout->sets[0];
        uint32_t place = 0;

        if (!first || !find_seat(layout, first, rank, &set, &place))
            continue;
        /* Only the root of a scatter or a gather does as it does, in each set. */
        if (first->is_one_way && !is_traced(layout, rank) && place != own_place(layout, first))
            continue;
        for (const struct trace_part *part = first; part < end && part->rank == first->rank;
             part++) {
            if (!add_part(layout, part, &set, place, error))
                return false;
        }
    }
    if (layout->pair_count == 0)
        return true;
    qsort(layout->pairs, layout->pair_count, sizeof *layout->pairs, compare_pairs);
    if (!layout->is_alltoall)
        drop_repeated_pairs(layout);
    return true;
}

bool trace_lay_out(struct trace_layout *layout, const struct trace_collective *collective,
                   struct error *error)
{
    layout->laid_out_ranks += layout->rank_count;
    if (layout->laid_out_ranks > SCENARIO_MAX_RANKS)
        return error_set(error, "too many ranks, over all different collectives; the limit is %d",
                         SCENARIO_MAX_RANKS);
    free(layout->seats);
    free(layout->parts);
    layout->seats = array_create(layout->rank_count, sizeof *layout->seats);
    layout->parts = array_create(layout->trace->traced_count, sizeof *layout->parts);
    layout->set_count = layout->pair_count = 0;
    layout->is_alltoall = collective->kind == COLLECTIVE_ALLTOALL;
    if (!layout->seats || !layout->parts || !place_sets(layout, collective))
        return error_no_memory(error);
    if (layout->set_count == 0)
        return error_set(error, "the job has %u ranks, too few for the groups in the trace",
                         layout->rank_count);
    return !collective->is_pairwise || list_pairs(layout, collective, error);
}

uint64_t trace_traffic_hash(const struct trace_collective *collective)
{
    uint64_t hash = random_mix(collective->kind, collective->is_pairwise);
    const bool is_split = collective->is_pairwise && collective->kind == COLLECTIVE_ALLTOALL;

    for (size_t i = 0; i < collective->part_count; i++) {
        const struct trace_part *part = &collective->parts[i];
        const bool is_whole = part->bytes == collective->bytes && !is_split;

        hash = random_mix(hash, (uint64_t)part->rank << 32 | part->group);
        hash = random_mix(hash, (uint64_t)(uint32_t)part->distance << 3 |
                                    (uint64_t)part->is_one_way << 2 | (uint64_t)part->wraps << 1 |
                                    part->is_receive);
        hash = random_mix(hash, is_whole ? 0 : random_mix(part->bytes, collective->bytes));
    }
    return hash;
}

void trace_layout_clear(struct trace_layout *layout)
{
    free(layout->sets);
    free(layout->pairs);
    free(layout->seats);
    free(layout->parts);
    *layout = (struct trace_layout){0};
}
