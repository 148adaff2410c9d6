/* Which of a job's ranks run a collective of a trace together, and which sends to which. */
#pragma once

#include "sim/trace/trace.h"

/* A set that lies so many ranks on from its group's own. */
struct placed_set {
    const struct trace_part *part; /* the first that has it */
    const struct trace_group *group;
    int64_t first;
    uint32_t size;
    bool overlaps; /* with an earlier one */
};

struct rank_pair {
    uint32_t from;
    uint32_t to;
    uint64_t bytes;
};

/* Set the first two and zero the rest. Each layout replaces the one before. */
struct trace_layout {
    const struct trace *trace;
    uint32_t rank_count;

    struct placed_set *sets;
    size_t set_count;
    size_t set_capacity;
    struct rank_pair *pairs; /* of a pairwise collective, sorted */
    size_t pair_count;
    size_t pair_capacity;

    uint64_t laid_out_ranks; /* in all layouts so far */
    bool is_alltoall;
    struct seat *seats;              /* by rank */
    const struct trace_part **parts; /* by traced rank: its first, or NULL */
};

static inline uint32_t placed_rank(const struct placed_set *set, uint32_t place)
{
    return (uint32_t)(set->first + trace_group_offset(set->group, place));
}

/* Gives at least one set. */
bool trace_lay_out(struct trace_layout *layout, const struct trace_collective *collective,
                   struct error *error);

/* Equal for collectives that differ only in scale, and so have the same traffic. */
uint64_t trace_traffic_hash(const struct trace_collective *collective);

void trace_layout_clear(struct trace_layout *layout);
