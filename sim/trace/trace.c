#include "sim/trace/trace.h"

#include "common/base/array.h"
#include "sim/trace/call_log.h"

#include <stdlib.h>
#include <string.h>

void trace_clear(struct trace *trace)
{
    for (size_t i = 0; i < trace->traced_count; i++)
        rank_clear(&trace->ranks[i]);
    free(trace->ranks);
    free(trace->collectives);
    free(trace->parts);
    trace_groups_clear(&trace->groups);
    call_log_destroy(trace->log);
    *trace = (struct trace){.notes = trace->notes};
}

size_t trace_stand_in(const struct trace *trace, uint32_t rank)
{
    const uint32_t number = trace->rank_count > 0 ? rank % trace->rank_count : rank;
    size_t low = 0;

    for (size_t high = trace->traced_count; low + 1 < high;) {
        const size_t middle = low + (high - low) / 2;

        if (trace->ranks[middle].number <= number)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct trace_rank *trace_add_rank(struct trace *trace, const char *path, struct error *error)
{
    char *copy = strdup(path);

    if (!copy || !ARRAY_RESERVE(trace->ranks, trace->traced_capacity, trace->traced_count + 1)) {
        free(copy);
        error_format(error, "out of memory");
        return NULL;
    }
    trace->ranks[trace->traced_count] =
        (struct trace_rank){.path = copy, .number = (uint32_t)trace->traced_count};
    return &trace->ranks[trace->traced_count++];
}

enum trace_outcome trace_outcome_of(bool ok, const struct trace_rank *rank)
{
    if (!ok)
        return TRACE_FAILED;
    for (size_t i = 0; i < rank->call_count; i++) {
        if (rank->calls[i].bytes > 0)
            return TRACE_READ;
    }
    return TRACE_NO_CALLS;
}
