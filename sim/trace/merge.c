#include "sim/trace/merge.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "sim/trace/sends.h"

#include <math.h>
#include <stdlib.h>

/* Pairs of ranks, over all the all-to-alls that are kept pair by pair. A quarter of the flows'
 * limit. */
#define MAX_PAIRS 5000000

/* What calls must share to belong to one collective. */
struct slot_key {
    uint64_t kind;
    uint64_t shape; /* of the set; for a send, its shift */
    uint64_t occurrence;
};

/* A collective in the making. */
struct slot {
    struct trace_collective collective;
    size_t order[2]; /* how many of the lead's slots come no later, and its own number */
    size_t first_member;
    size_t last_member;
    const struct trace_rank *visitor; /* the latest rank to be added, if that has a call in it */
};

/* A rank's call in a slot. Members are numbered from 1, and chained by slot. */
struct member {
    const struct trace_call *call;
    uint32_t rank;
    bool wraps;
    size_t next;
};

struct entry {
    struct slot_key key;
    uint64_t bytes;
    uint32_t call;
    bool is_receive;
};

/* The traced ranks in a group's own set. */
struct attendance {
    uint32_t count; /* 0 until it is worked out */
    uint32_t lowest;
};

struct merger {
    struct trace *trace;
    struct map *shifts;             /* by rank */
    struct attendance *attendances; /* by group */
    uint32_t *tallies;              /* by rank: scratch, left zeroed */
    struct map slot_indices;
    struct slot *slots;
    size_t slot_count;
    size_t slot_capacity;
    struct member *members;
    size_t member_count;
    size_t part_count;
    double pair_count;
    size_t evened_count;
};

static int compare_classes(const struct entry *left, const struct entry *right)
{
    if (left->key.kind != right->key.kind)
        return compare_unsigned(left->key.kind, right->key.kind);
    if (left->key.shape != right->key.shape)
        return compare_unsigned(left->key.shape, right->key.shape);
    return compare_unsigned(left->is_receive, right->is_receive);
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *left = a;
    const struct entry *right = b;

    if (compare_classes(left, right) != 0)
        return compare_classes(left, right);
    return left->bytes != right->bytes ? compare_unsigned(right->bytes, left->bytes)
                                       : compare_unsigned(left->call, right->call);
}

static int compare_calls(const void *a, const void *b)
{
    return compare_unsigned(((const struct entry *)a)->call, ((const struct entry *)b)->call);
}

/* Collectives are numbered by size, which holds wherever each rank's iteration was cut to start. */
static void number_calls(const struct trace *trace, const struct trace_rank *rank,
                         struct entry *entries)
{
    for (uint32_t i = 0; i < rank->call_count; i++) {
        const struct trace_call *call = &rank->calls[i];
        const uint64_t shape = call->kind == COLLECTIVE_SENDRECV
                                   ? (uint64_t)call_shift(trace, call)
                                   : trace->groups.items[call->group].shape;

        const bool is_gather = call->kind == COLLECTIVE_ALLTOALL && call->is_receive;

        entries[i] = (struct entry){{is_gather ? COLLECTIVE_KINDS : call->kind, shape, 0},
                                    collective_is_p2p(call->kind) ? 0 : call->bytes,
                                    i,
                                    call->is_receive};
    }
    qsort(entries, rank->call_count, sizeof *entries, compare_entries);
    for (size_t i = 1; i < rank->call_count; i++) {
        if (compare_classes(&entries[i - 1], &entries[i]) == 0)
            entries[i].key.occurrence = entries[i - 1].key.occurrence + 1;
    }
    qsort(entries, rank->call_count, sizeof *entries, compare_calls);
}

static struct shift shift_of(const struct merger *merger, size_t rank, const struct slot_key *key)
{
    const struct shift *shift = map_get(&merger->shifts[rank], &key->shape, sizeof key->shape);

    return shift ? *shift : (struct shift){0};
}

/* Whether a receive's traffic is known from its sender, or from the rank that stands for that. */
static bool is_sent(const struct merger *merger, size_t rank, const struct slot_key *key)
{
    const struct trace *trace = merger->trace;
    const int64_t count = trace->rank_count > 0 ? trace->rank_count : TRACE_MAX_RANKS;
    const int64_t behind = (trace->ranks[rank].number - (int64_t)key->shape) % count;
    const uint32_t sender = (uint32_t)((behind + count) % count);
    const size_t stand_in = trace_stand_in(trace, sender);

    if (key->kind != COLLECTIVE_SENDRECV)
        return trace->traced_count == trace->rank_count;
    return trace->ranks[stand_in].number == sender ||
           key->occurrence < shift_of(merger, stand_in, key).counts[false];
}

/* The lead's next slot, if it is the same collective on other sets, which leave this rank out. */
static const struct slot *find_beside(const struct merger *merger, const struct trace_rank *rank,
                                      const struct trace_call *call, const struct slot *previous)
{
    const size_t index = previous ? previous->order[0] : 0;
    const struct slot *next = index < merger->slot_count ? &merger->slots[index] : NULL;

    return next && next->order[0] == index + 1 && next->visitor != rank &&
                   next->collective.kind == call->kind && call->kind != COLLECTIVE_SENDRECV
               ? next
               : NULL;
}

/* A slot that the lead lacks goes after the one that its own rank was in before. */
static bool add_slot(struct merger *merger, const struct entry *entry,
                     const struct trace_rank *rank, const struct slot *previous, bool is_in_batch,
                     struct error *error)
{
    const struct trace_call *call = &rank->calls[entry->call];
    const size_t number = merger->slot_count + 1;
    const bool is_lead = rank == merger->trace->lead;
    struct slot slot = {.collective = {.kind = call->kind,
                                       .is_one_part = call->is_one_part,
                                       .joins_previous = is_in_batch,
                                       .times = call->times},
                        .order = {is_lead ? number : 0, number}};
    const struct slot *beside = is_lead ? NULL : find_beside(merger, rank, call, previous);

    if (beside) {
        previous = beside;
        slot.collective.joins_previous = is_in_batch = true;
    }
    if (!is_lead && previous) {
        slot.order[0] = previous->order[0];
        if (is_in_batch || rank->timing != TIMING_KERNELS) {
            slot.collective.times = previous->collective.times;
            slot.collective.times.shortest_ns = call->times.shortest_ns;
        }
    }
    if (merger->slot_count == TRACE_MAX_COLLECTIVES)
        return error_set(error, "too many collectives; the limit is %d", TRACE_MAX_COLLECTIVES);
    return (map_set_index(&merger->slot_indices, &entry->key, sizeof entry->key,
                          merger->slot_count) &&
            ARRAY_APPEND(merger->slots, merger->slot_capacity, merger->slot_count, slot)) ||
           error_no_memory(error);
}

static void add_member(struct merger *merger, struct slot *slot, const struct member *member)
{
    const size_t number = ++merger->member_count;

    merger->members[number] = *member;
    if (slot->last_member > 0)
        merger->members[slot->last_member].next = number;
    else
        slot->first_member = number;
    slot->last_member = number;
    if (member->call->bytes > slot->collective.bytes) {
        slot->collective.bytes = member->call->bytes;
        slot->collective.times.shortest_ns = member->call->times.shortest_ns;
    }
}

static bool add_calls(struct merger *merger, uint32_t index, const struct entry *entries,
                      struct error *error)
{
    const struct trace_rank *rank = &merger->trace->ranks[index];
    const struct slot *previous = NULL; /* add_slot() copies from it before the slots can move */
    bool is_in_batch = false;

    for (size_t i = 0; i < rank->call_count; i++) {
        const struct slot_key *key = &entries[i].key;
        const struct trace_call *call = &rank->calls[i];
        const struct shift own = shift_of(merger, index, key);
        uint32_t slot = (uint32_t)merger->slot_count;

        is_in_batch = is_in_batch && call->joins_previous;
        /* The rank's own send marks when such a collective runs. */
        if (call->is_receive && key->occurrence < own.counts[false] && is_sent(merger, index, key))
            continue;
        if (!(merger->slots && map_get_index(&merger->slot_indices, key, sizeof *key, &slot)) &&
            !add_slot(merger, &entries[i], rank, previous, is_in_batch, error))
            return false;
        if (!call->is_receive || !is_sent(merger, index, key))
            add_member(
                merger, &merger->slots[slot],
                &(struct member){call, index, call->wraps || key->occurrence < own.wrap_count, 0});
        previous = &merger->slots[slot];
        is_in_batch = true;
    }
    return true;
}

static bool add_rank(struct merger *merger, size_t index, struct error *error)
{
    const struct trace_rank *rank = &merger->trace->ranks[index];
    struct entry *entries = array_create(rank->call_count, sizeof *entries);

    if (!entries)
        return error_no_memory(error);
    number_calls(merger->trace, rank, entries);
    for (size_t i = 0; merger->slots && i < rank->call_count; i++) {
        uint32_t slot;

        if (map_get_index(&merger->slot_indices, &entries[i].key, sizeof entries[i].key, &slot))
            merger->slots[slot].visitor = rank;
    }

    const bool ok = add_calls(merger, (uint32_t)index, entries, error);

    free(entries);
    return ok;
}

static struct attendance attendance_of(struct merger *merger, const struct member *member)
{
    const struct trace *trace = merger->trace;
    const struct trace_group *group = &trace->groups.items[member->call->group];
    struct attendance *known = &merger->attendances[member->call->group];
    const uint32_t size = known->count > 0 ? 0 : trace_set_size(group, trace->rank_count);

    for (uint32_t place = size; place-- > 0;) {
        const int64_t rank = group->first + trace_group_offset(group, place);
        const size_t index = trace_stand_in(trace, (uint32_t)rank);

        if (trace->ranks[index].number == rank)
            *known = (struct attendance){known->count + 1, (uint32_t)index};
    }
    if (known->count == 0)
        *known = (struct attendance){1, member->rank};
    return *known;
}

/* Whether some traced rank of a member's set sends nothing, as in a scatter. */
static bool lacks_members(struct merger *merger, const struct slot *slot)
{
    const struct member *members = merger->members;
    bool lacks = false;

    if (merger->trace->traced_count == 1)
        return false;
    for (size_t i = slot->first_member; i > 0; i = members[i].next)
        merger->tallies[attendance_of(merger, &members[i]).lowest]++;
    for (size_t i = slot->first_member; i > 0; i = members[i].next) {
        const struct attendance set = attendance_of(merger, &members[i]);

        lacks =
            lacks || (merger->tallies[set.lowest] > 0 && merger->tallies[set.lowest] < set.count);
        merger->tallies[set.lowest] = 0;
    }
    return lacks;
}

/*
 * One rank's uneven all-to-all says little of the others', so it is kept pair by pair only where
 * every rank is traced, or where it reaches so few peers that an even one would be unlike it.
 */
static bool keeps_pairs(struct merger *merger, const struct slot *slot)
{
    const struct trace *trace = merger->trace;
    const double copies = fmax(trace->rank_count, 1) / (double)trace->traced_count;
    const bool is_partial =
        slot->first_member > 0 &&
        (merger->members[slot->first_member].call->is_one_way || lacks_members(merger, slot));
    bool is_even = !is_partial;
    bool is_sparse = true;
    double pair_count = 0;

    for (size_t i = slot->first_member; i > 0; i = merger->members[i].next) {
        const struct trace_call *call = merger->members[i].call;
        const uint32_t size = trace_set_size(&trace->groups.items[call->group], trace->rank_count);

        is_even = is_even && call->split_count == 0 && call->bytes == slot->collective.bytes;
        is_sparse = is_sparse && call->split_count > 0 && 2 * call->split_count < size;
        pair_count += (call->is_one_way ? fmax(copies / fmax(size, 1), 1) : copies) *
                      (call->split_count > 0 ? call->split_count : size);
    }
    if (is_even)
        return false;
    if ((copies > 1 && !is_sparse && !is_partial) || merger->pair_count + pair_count > MAX_PAIRS) {
        merger->evened_count++;
        return false;
    }
    merger->pair_count += pair_count;
    return true;
}

/* Counts the parts, and writes them if the trace has room for them yet. */
static void add_parts(struct merger *merger, struct slot *slot)
{
    struct trace_part *parts = merger->trace->parts;
    const size_t first = merger->part_count;

    for (size_t i = slot->first_member; i > 0; i = merger->members[i].next) {
        const struct member *member = &merger->members[i];
        const struct trace_call *call = member->call;
        const struct trace_split *splits = merger->trace->ranks[member->rank].splits;
        const size_t split_count = slot->collective.is_pairwise ? call->split_count : 0;
        struct trace_part part = {call->bytes,   member->rank,     call->group,     call->distance,
                                  member->wraps, call->is_receive, call->is_one_way};

        for (size_t k = 0; k == 0 || k < split_count; k++, merger->part_count++) {
            if (split_count > 0) {
                part.bytes = splits[call->first_split + k].bytes;
                part.distance = splits[call->first_split + k].distance;
                part.wraps = true;
            }
            if (parts)
                parts[merger->part_count] = part;
        }
    }
    slot->collective.parts = parts ? parts + first : NULL;
    slot->collective.part_count = merger->part_count - first;
}

static int compare_slots(const void *a, const void *b)
{
    const size_t *left = ((const struct slot *)a)->order;
    const size_t *right = ((const struct slot *)b)->order;

    return left[0] != right[0] ? compare_unsigned(left[0], right[0])
                               : compare_unsigned(left[1], right[1]);
}

static bool list_collectives(struct merger *merger)
{
    struct trace *trace = merger->trace;
    struct slot *end = merger->slots + merger->slot_count;

    qsort(merger->slots, merger->slot_count, sizeof *merger->slots, compare_slots);
    for (struct slot *slot = merger->slots; slot < end; slot++) {
        slot->collective.is_pairwise =
            slot->collective.kind == COLLECTIVE_SENDRECV ||
            (slot->collective.kind == COLLECTIVE_ALLTOALL && keeps_pairs(merger, slot));
        add_parts(merger, slot);
    }
    trace->parts = array_create(merger->part_count, sizeof *trace->parts);
    trace->collectives = array_create(merger->slot_count, sizeof *trace->collectives);
    if (!trace->parts || !trace->collectives)
        return false;
    merger->part_count = 0;
    for (struct slot *slot = merger->slots; slot < end; slot++) {
        add_parts(merger, slot);
        if (slot->collective.part_count > 0)
            trace->collectives[trace->collective_count++] = slot->collective;
    }
    return true;
}

static void say_what_was_reshaped(const struct merger *merger)
{
    const struct trace *trace = merger->trace;
    bool has_sends = false;
    bool wraps = false;

    for (size_t i = 0; i < trace->collective_count; i++) {
        has_sends = has_sends || trace->collectives[i].kind == COLLECTIVE_SENDRECV;
        wraps = wraps || (trace->collectives[i].kind == COLLECTIVE_SENDRECV &&
                          trace->collectives[i].parts->wraps);
    }
    if (has_sends && !trace_has_an_end(trace) && !trace->format->is_whole_job)
        notes_add(trace->notes,
                  "%s lacks the first and the last rank, which would show a ring's last hop: "
                  "assumed that its sends make a %s",
                  trace->path, wraps ? "ring" : "chain");
    if (has_sends && !trace->format->is_whole_job)
        notes_add(trace->notes,
                  "%s: assumed that the ranks make their sends in step, with no pipeline bubble",
                  trace->path);
    if (merger->evened_count > 0)
        notes_add(trace->notes,
                  "%s: %zu of its all-to-alls are uneven or skip peers: spread their bytes evenly, "
                  "since %s",
                  trace->path, merger->evened_count,
                  trace->traced_count < trace->rank_count ? "not every rank is here"
                                                          : "there are too many pairs of ranks");
}

static bool merge(struct merger *merger, struct error *error)
{
    struct trace *trace = merger->trace;
    const size_t lead = (size_t)(trace->lead - trace->ranks);

    for (size_t i = 0; i < trace->traced_count; i++) {
        if (!shifts_tally(&merger->shifts[i], trace, &trace->ranks[i]))
            return error_no_memory(error);
    }
    if (!add_rank(merger, lead, error))
        return false;
    for (size_t i = 0; i < trace->traced_count; i++) {
        if (i != lead && !add_rank(merger, i, error))
            return false;
    }
    if (merger->slot_count > 0 && !list_collectives(merger))
        return error_no_memory(error);
    say_what_was_reshaped(merger);
    return true;
}

bool trace_merge(struct trace *trace, struct error *error)
{
    size_t call_count = 0;

    for (size_t i = 0; i < trace->traced_count; i++)
        call_count += trace->ranks[i].call_count;

    struct merger merger = {.trace = trace,
                            .shifts = array_create(trace->traced_count, sizeof *merger.shifts),
                            .attendances =
                                array_create(trace->groups.count, sizeof *merger.attendances),
                            .tallies = array_create(trace->traced_count, sizeof *merger.tallies),
                            .members = array_create(call_count + 1, sizeof *merger.members)};
    const bool ok = merger.shifts && merger.attendances && merger.tallies && merger.members
                        ? merge(&merger, error)
                        : error_no_memory(error);

    for (size_t i = 0; merger.shifts && i < trace->traced_count; i++)
        map_free_values(&merger.shifts[i]);
    free(merger.shifts);
    free(merger.attendances);
    free(merger.tallies);
    free(merger.members);
    free(merger.slots);
    map_clear(&merger.slot_indices);
    return ok;
}
