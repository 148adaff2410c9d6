#include "sim/trace/rank.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

bool rank_add_call(struct trace_rank *rank, const struct trace_call *call, struct error *error)
{
    if (rank->call_count == TRACE_MAX_COLLECTIVES)
        return error_set(error, "too many collectives; the limit is %d", TRACE_MAX_COLLECTIVES);
    return ARRAY_APPEND(rank->calls, rank->call_capacity, rank->call_count, *call) ||
           error_no_memory(error);
}

void rank_count(struct trace_rank *rank, enum collective_kind kind, uint64_t input_bytes)
{
    rank->counts[kind]++;
    rank->bytes[kind] += input_bytes;
}

bool rank_add_split(struct trace_rank *rank, int64_t distance, uint64_t bytes, struct error *error)
{
    const struct trace_split split = {(int32_t)distance, bytes};

    return distance == 0 || bytes == 0 ||
           ARRAY_APPEND(rank->splits, rank->split_capacity, rank->split_count, split) ||
           error_no_memory(error);
}

void rank_split_alltoall(struct trace_rank *rank, struct trace_call *call, size_t first,
                         uint32_t size)
{
    bool is_even = rank->split_count - first + 1 == size;
    double sent_bytes = 0;

    for (size_t i = first; i < rank->split_count; i++) {
        is_even = is_even && rank->splits[i].bytes == rank->splits[first].bytes;
        sent_bytes += (double)rank->splits[i].bytes;
    }
    if (is_even)
        rank->split_count = first;
    call->kind = COLLECTIVE_ALLTOALL;
    call->bytes = (uint64_t)fmin(sent_bytes * size / fmax(size - 1.0, 1), TRACE_MAX_BYTES);
    call->first_split = (uint32_t)first;
    call->split_count = (uint32_t)(rank->split_count - first);
}

double rank_bytes_between(const struct trace_rank *rank, size_t first, size_t end)
{
    double bytes = 0;

    for (size_t i = first; i < end; i++)
        bytes += (double)rank->calls[i].bytes;
    return bytes;
}

void rank_clear(struct trace_rank *rank)
{
    free(rank->path);
    notes_clear(&rank->notes);
    free(rank->calls);
    free(rank->splits);
    free(rank->steps);
    *rank = (struct trace_rank){0};
}
