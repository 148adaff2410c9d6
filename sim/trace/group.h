/* The communicators of a trace, as sets of the job's ranks. */
#pragma once

#include "common/base/map.h"
#include "sim/trace/numbers.h"

#define TRACE_MAX_RANKS 8000000

/* One set: the ranks first, first + stride and so on, or those of `ranks`. Others lie beside it. */
struct trace_group {
    uint64_t key; /* tells apart communicators of one shape, which run side by side */
    uint32_t first;
    uint32_t stride;
    uint32_t size;   /* 0 where it grows with the job: then ranks / stride / stages */
    uint32_t stages; /* of a pipeline, each with sets of its own; 0 means 1 */
    uint32_t *ranks; /* NULL where they are evenly spaced */
    uint64_t shape;  /* equal for sets that differ only in where they lie */
    char name[48];   /* may be "" */
};

/* A zeroed table is empty. It owns its groups' lists of ranks. */
struct trace_groups {
    struct trace_group *items;
    size_t count;
    size_t capacity;
    struct map indices;
};

/* Finds the group that differs from this one at most in its name, or adds a copy. */
bool trace_groups_add(struct trace_groups *groups, const struct trace_group *group, uint32_t *index,
                      struct error *error);

void trace_groups_clear(struct trace_groups *groups);

/* Gives the group these ranks, at least one. It borrows the array if they are unevenly spaced. */
void trace_group_set_ranks(struct trace_group *group, uint32_t *ranks, uint32_t count);

/* A set of all the ranks, in order, becomes one that grows with the job. */
void trace_group_let_grow(struct trace_group *group, uint32_t job_ranks);

/* The size of the group's sets in a job of so many ranks. */
uint32_t trace_set_size(const struct trace_group *group, uint32_t job_ranks);

/* How far the rank at that place of a set is from the set's first. It may be before it. */
static inline int64_t trace_group_offset(const struct trace_group *group, uint32_t place)
{
    return group->ranks ? (int64_t)group->ranks[place] - group->first
                        : (int64_t)place * group->stride;
}

/* The rank's place in the group's own set, or -1. */
int64_t trace_group_place(const struct trace_group *group, uint32_t job_ranks, int64_t rank);
