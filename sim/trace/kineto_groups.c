/*
 * Process groups. An event lists its group's ranks only up to 30 of them, and the file's
 * distributedInfo lists them all; older traces have neither.
 */
#include "common/base/name.h"
#include "common/base/random.h"
#include "sim/trace/kineto.h"

#include <stdlib.h>
#include <string.h>

bool kineto_list_group(struct kineto *kineto, uint64_t key, struct number_list *ranks,
                       struct error *error)
{
    struct number_list *known = map_get_or_add(&kineto->lists, &key, sizeof key, sizeof *known);

    if (!known)
        return error_no_memory(error);
    if (ranks->count > known->count) {
        const struct number_list shorter = *known;

        *known = *ranks;
        *ranks = shorter;
    }
    ranks->count = 0;
    return true;
}

bool kineto_read_group(struct kineto *kineto, const struct kineto_event *event,
                       struct kineto_call *call, struct error *error)
{
    struct trace_group *group = &call->group;
    const char *name = event->group_name[0] ? event->group_name : event->group_ranks;

    call->has_group = event->group_size > 0 && event->group_size <= TRACE_MAX_RANKS;
    if (!call->has_group)
        return true;
    group->size = (uint32_t)event->group_size;
    group->key = random_mix_text(0, name, strlen(name));
    if (strcmp(event->group_description, "undefined") != 0)
        snprintf(group->name, sizeof group->name, "%.*s", (int)sizeof group->name - 1,
                 event->group_description);
    name_make_printable(group->name);
    call->is_group_placed = event->group_first >= 0 && event->group_first < TRACE_MAX_RANKS &&
                            event->group_stride > 0 && event->group_stride < TRACE_MAX_RANKS;
    if (call->is_group_placed) {
        group->first = (uint32_t)event->group_first;
        group->stride = (uint32_t)event->group_stride;
        return true;
    }
    return map_get(&kineto->lists, &group->key, sizeof group->key) ||
           (number_list_parse(&kineto->numbers, event->group_ranks, error) &&
            kineto_list_group(kineto, group->key, &kineto->numbers, error));
}

/* Completes a list that was cut short, by going on as its last rank followed an earlier one. */
static bool continue_list(struct number_list *list, uint32_t size, struct error *error)
{
    const size_t count = list->count;
    size_t period = 1;

    for (size_t i = 1; i + period < count;) {
        const bool repeats =
            list->items[i + period] - list->items[i] == list->items[period] - list->items[0];

        period += !repeats;
        i = repeats ? i + 1 : 1;
    }

    const uint32_t step = count > period ? list->items[period] - list->items[0] : 1;

    while (list->count < size) {
        if (!number_list_add(list, list->items[list->count - period] + step, error))
            return false;
    }
    return true;
}

static bool place_group(struct kineto *kineto, struct trace_group *group, struct error *error)
{
    /* What the profiler leaves of a list that it cuts short is no longer. */
    const size_t longest_cut_list = 64;
    struct trace_rank *rank = kineto->rank;
    struct number_list *list = map_get(&kineto->lists, &group->key, sizeof group->key);

    if (group->size == 1) {
        group->first = rank->number;
        return true;
    }
    if (!list || list->count == 0 ||
        (list->count < group->size && list->count > longest_cut_list)) {
        group->first = rank->number / group->size * group->size;
        notes_add(&rank->notes, "%s does not list its groups of %u ranks: assumed neighbours",
                  rank->path, group->size);
        return true;
    }
    if (list->count < group->size) {
        notes_add(
            &rank->notes,
            "%s lists only the first %zu ranks of a group of %u: assumed that they go on alike",
            rank->path, list->count, group->size);
        if (!continue_list(list, group->size, error))
            return false;
    }
    for (uint32_t place = 0; place < group->size; place++) {
        if (list->items[place] >= (rank->job_ranks > 0 ? rank->job_ranks : TRACE_MAX_RANKS))
            return error_set(error, "a group has rank %u, which is not one of the job's",
                             list->items[place]);
    }
    trace_group_set_ranks(group, list->items, group->size);
    return true;
}

bool kineto_find_group(struct kineto *kineto, const struct kineto_call *call, uint32_t *index,
                       struct error *error)
{
    struct trace_group group = call->group;

    /* Old traces name no groups, but each communicator has a stream of its own. */
    if (!call->has_group)
        group.key = (uint64_t)call->stream;

    const uint64_t key[] = {group.key, group.size, group.first, group.stride, call->has_group};

    if (map_get_index(&kineto->group_numbers, key, sizeof key, index))
        return true;
    trace_group_let_grow(&group, kineto->rank->job_ranks);
    if (group.size > 0 && !call->is_group_placed && !place_group(kineto, &group, error))
        return false;
    return trace_groups_add(&kineto->trace->groups, &group, index, error) &&
           (map_set_index(&kineto->group_numbers, key, sizeof key, *index) ||
            error_no_memory(error));
}

void kineto_clear_groups(struct kineto *kineto)
{
    struct number_list *list;

    MAP_FOR_EACH(list, &kineto->lists)
        free(list->items);
    map_free_values(&kineto->lists);
    map_clear(&kineto->group_numbers);
}
