/* The ranks of a log's communicators: exactly where all logged its id, else by its layout. */
#include "common/base/array.h"
#include "common/base/compare.h"
#include "sim/trace/log_steps.h"

#include <stdlib.h>

/* A rank's hold on a communicator. */
struct membership {
    struct logged_communicator *communicator;
    uint32_t rank;
    const struct logged_rank *holder;
};

static int compare_communicators(const struct membership *left, const struct membership *right)
{
    if (left->communicator->id != right->communicator->id)
        return compare_signed(left->communicator->id, right->communicator->id);
    if (left->communicator->size != right->communicator->size)
        return compare_signed(left->communicator->size, right->communicator->size);
    return compare_signed(left->communicator->host_count, right->communicator->host_count);
}

static int compare_memberships(const void *a, const void *b)
{
    const struct membership *left = a;
    const struct membership *right = b;

    if (compare_communicators(left, right) != 0)
        return compare_communicators(left, right);
    if (left->communicator->place != right->communicator->place)
        return compare_signed(left->communicator->place, right->communicator->place);
    return compare_signed(left->rank, right->rank);
}

/* Frameworks put the busiest dimension of a job innermost, and a pipeline outermost. */
static bool lies_within(const struct logged_communicator *a, const struct logged_communicator *b)
{
    if (a->local_ranks != b->local_ranks)
        return a->local_ranks > b->local_ranks;
    if (a->has_collectives != b->has_collectives)
        return a->has_collectives;
    return a->call_count != b->call_count ? a->call_count > b->call_count : a < b;
}

/* Where the sizes of a rank's groups multiply to the job's, each is a dimension of it. Else 0. */
static uint32_t stride_in_grid(const struct trace *trace, const struct membership *member)
{
    uint64_t product = 1;
    uint32_t stride = 1;

    for (struct logged_communicator *other = NULL; (other = log_next_own(member->holder, other));) {
        if (other->call_count == 0 || other->size < 2 || other->size >= trace->rank_count)
            continue;
        product *= other->size;
        if (product > trace->rank_count)
            return 0;
        stride *= lies_within(other, member->communicator) ? other->size : 1;
    }
    return product == trace->rank_count ? stride : 0;
}

/* What the places of two members suggest, or else its ranks in a host and the other groups. */
static uint32_t guess_stride(const struct trace *trace, const struct membership *members,
                             size_t count)
{
    const struct logged_communicator *own = members->communicator;
    const int64_t places = members[count - 1].communicator->place - own->place;
    const int64_t ranks = (int64_t)members[count - 1].rank - members->rank;

    if (own->size >= trace->rank_count)
        return 1;
    if (places > 0 && ranks > 0 && ranks % places == 0 && own->local_ranks < own->size &&
        ranks / places * (own->size - 1) < trace->rank_count)
        return (uint32_t)(ranks / places);
    if (own->local_ranks >= own->size)
        return 1;

    const uint32_t least = own->local_ranks > 0 ? trace->gpus_per_host / own->local_ranks : 1;
    const uint32_t in_grid = own->local_ranks > 1 ? 0 : stride_in_grid(trace, members);

    return in_grid > least ? in_grid : least;
}

static bool add_guess(struct trace *trace, const struct membership *member, uint32_t stride,
                      struct error *error)
{
    struct logged_communicator *own = member->communicator;
    struct trace_group group = {.key = (uint64_t)own->address, .stride = stride, .size = own->size};

    if (own->size > 1 && (uint64_t)stride * (own->size - 1) >= trace->rank_count)
        group.stride = 1;

    const uint64_t block = (uint64_t)group.stride * own->size;
    const uint64_t before = (uint64_t)(own->place > 0 ? own->place : 0) * group.stride;

    if (own->place >= 0 && before <= member->rank)
        group.first = member->rank - (uint32_t)before;
    else if (block > 0)
        group.first = (uint32_t)(member->rank / block * block + member->rank % group.stride);
    trace_group_let_grow(&group, trace->rank_count);
    if (group.size > 1 && own->local_ranks != own->size && own->call_count > 0)
        notes_add(trace->notes,
                  "%s does not name every rank of its groups of %u: assumed that they are %u apart",
                  trace->path, group.size, group.stride);
    return trace_groups_add(&trace->groups, &group, &own->group, error);
}

static bool add_exact(struct trace *trace, const struct membership *members, uint32_t count,
                      struct error *error)
{
    struct trace_group group = {.key = (uint64_t)members->communicator->id};
    uint32_t *ranks = array_create(count, sizeof *ranks);
    uint32_t index = 0;

    if (!ranks)
        return error_no_memory(error);
    for (uint32_t place = 0; place < count; place++)
        ranks[place] = members[place].rank;
    trace_group_set_ranks(&group, ranks, count);
    trace_group_let_grow(&group, trace->rank_count);

    const bool ok = trace_groups_add(&trace->groups, &group, &index, error);

    for (uint32_t place = 0; place < count; place++)
        members[place].communicator->group = index;
    free(ranks);
    return ok;
}

/* They all have one id, and are in the order of their places. */
static bool add_groups(struct trace *trace, const struct membership *members, size_t count,
                       struct error *error)
{
    bool is_one = members->communicator->id >= 0 && members->communicator->place >= 0;

    for (size_t i = 1; i < count; i++)
        is_one = is_one && members[i].communicator->place != members[i - 1].communicator->place;
    if (is_one && count == members->communicator->size)
        return add_exact(trace, members, (uint32_t)count, error);
    for (size_t i = 0; i < count; i++) {
        const uint32_t stride =
            is_one ? guess_stride(trace, members, count) : guess_stride(trace, &members[i], 1);

        if (!add_guess(trace, &members[i], stride, error))
            return false;
    }
    return true;
}

static size_t list_memberships(const struct call_log *log, struct membership *members)
{
    size_t count = 0;

    for (size_t i = 0; i < log->rank_count; i++) {
        for (struct logged_communicator *own = NULL; (own = log_next_own(&log->ranks[i], own));)
            members[count++] = (struct membership){own, log->ranks[i].number, &log->ranks[i]};
    }
    return count;
}

/*
 * PyTorch makes a communicator for each two stages that send outside a batch. Such pairs overlap,
 * so for ranks that the log lacks they are copied as a distance in the whole job, and not side by
 * side.
 */
static bool widen_pair(struct trace *trace, struct logged_communicator *own, struct error *error)
{
    const struct trace_group pair = trace->groups.items[own->group];
    const struct trace_group all = {.key = pair.key, .stride = 1};

    if (pair.size != 2 || own->has_collectives || own->place < 0 ||
        (own->launch_count > 1 && own->launch_count < own->call_count))
        return true;
    own->place_step = trace_group_offset(&pair, 1);
    return trace_groups_add(&trace->groups, &all, &own->group, error);
}

bool log_find_groups(struct trace *trace, struct error *error)
{
    const struct call_log *log = trace->log;
    size_t count = 0;

    for (size_t i = 0; i < log->process_count; i++)
        count += log->processes[i]->communicator_count;

    struct membership *members = array_create(count, sizeof *members);
    bool ok = true;

    if (!members)
        return error_no_memory(error);
    count = list_memberships(log, members);
    qsort(members, count, sizeof *members, compare_memberships);
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && compare_communicators(&members[first], &members[end]) == 0)
            end++;
        ok = add_groups(trace, members + first, end - first, error);
    }
    for (size_t i = 0; ok && log->rank_count < trace->rank_count && i < count; i++)
        ok = widen_pair(trace, members[i].communicator, error);
    free(members);
    return ok;
}
