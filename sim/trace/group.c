#include "sim/trace/group.h"

#include "common/base/array.h"
#include "common/base/random.h"

#include <stdlib.h>

/* Over all ranks. A rank of the largest jobs has a few dozen communicators. */
#define MAX_GROUPS 2000000

static uint64_t shape_of(const struct trace_group *group)
{
    uint64_t shape = random_mix(random_mix(group->size, group->stride), group->stages);

    for (uint32_t place = 0; group->ranks && place < group->size; place++)
        shape = random_mix(shape, (uint64_t)trace_group_offset(group, place));
    return shape;
}

static bool copy_ranks(struct trace_group *own, const uint32_t *ranks, struct error *error)
{
    uint32_t repeated;

    own->ranks = numbers_copy(ranks, own->size, &repeated);
    if (!own->ranks)
        return error_no_memory(error);
    return repeated == UINT32_MAX || error_set(error, "a group lists rank %u twice", repeated);
}

bool trace_groups_add(struct trace_groups *groups, const struct trace_group *group, uint32_t *index,
                      struct error *error)
{
    const uint64_t shape = shape_of(group);
    const uint64_t key[] = {group->key, group->first, shape};

    if (map_get_index(&groups->indices, key, sizeof key, index))
        return true;
    if (groups->count == MAX_GROUPS)
        return error_set(error, "too many groups of ranks; the limit is %d", MAX_GROUPS);
    *index = (uint32_t)groups->count;
    if (!ARRAY_APPEND(groups->items, groups->capacity, groups->count, *group))
        return error_no_memory(error);
    groups->items[*index].shape = shape;
    return (!group->ranks || copy_ranks(&groups->items[*index], group->ranks, error)) &&
           (map_set_index(&groups->indices, key, sizeof key, *index) || error_no_memory(error));
}

void trace_groups_clear(struct trace_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].ranks);
    free(groups->items);
    map_clear(&groups->indices);
    *groups = (struct trace_groups){0};
}

void trace_group_set_ranks(struct trace_group *group, uint32_t *ranks, uint32_t count)
{
    group->first = ranks[0];
    group->size = count;
    group->stride = count > 1 && ranks[1] > ranks[0] ? ranks[1] - ranks[0] : 1;
    group->ranks = NULL;
    for (uint32_t place = 0; place < count; place++) {
        if (ranks[place] != group->first + (uint64_t)place * group->stride) {
            group->ranks = ranks;
            group->stride = 1;
            return;
        }
    }
}

void trace_group_let_grow(struct trace_group *group, uint32_t job_ranks)
{
    if (group->ranks || job_ranks == 0 || group->size < job_ranks)
        return;
    group->first = group->size = 0;
    group->stride = 1;
}

uint32_t trace_set_size(const struct trace_group *group, uint32_t job_ranks)
{
    return group->size > 0 ? group->size
                           : job_ranks / group->stride / (group->stages ? group->stages : 1);
}

int64_t trace_group_place(const struct trace_group *group, uint32_t job_ranks, int64_t rank)
{
    const int64_t offset = rank - group->first;
    const uint32_t size = trace_set_size(group, job_ranks);

    if (group->ranks) {
        for (uint32_t place = 0; place < size; place++) {
            if (group->ranks[place] == rank)
                return place;
        }
        return -1;
    }
    if (offset < 0 || offset % group->stride != 0)
        return -1;
    return size == 0 || offset / group->stride < size ? offset / group->stride : -1;
}
