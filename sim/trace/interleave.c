#include "sim/trace/interleave.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "sim/trace/period.h"

#include <stdlib.h>

/* One group's calls. */
struct stretch {
    size_t first;
    size_t count;
    struct trace_period period;
};

struct placed_call {
    size_t iteration; /* counted from 1; 0 for start-up */
    size_t index;
};

static int compare_placed(const void *a, const void *b)
{
    const struct placed_call *left = a;
    const struct placed_call *right = b;

    if (left->iteration != right->iteration)
        return compare_unsigned(left->iteration, right->iteration);
    return compare_unsigned(left->index, right->index);
}

static bool list_stretches(const struct trace_rank *rank, struct stretch *stretches, size_t *count)
{
    for (size_t first = 0, end = 0; first < rank->call_count; first = end) {
        while (end < rank->call_count && rank->calls[end].group == rank->calls[first].group)
            end++;

        const struct trace_rank part = {.calls = rank->calls + first, .call_count = end - first};

        stretches[*count] = (struct stretch){.first = first, .count = end - first};
        if (!rank_find_period(&part, &stretches[(*count)++].period))
            return false;
    }
    return true;
}

/* A group of tiny calls need not come in every iteration. */
static size_t count_iterations(const struct trace_rank *rank, const struct stretch *stretches,
                               size_t count)
{
    const uint64_t tiny_bytes = rank_tiny_bytes(rank);
    size_t least = SIZE_MAX;

    for (const struct stretch *stretch = stretches; stretch < stretches + count; stretch++) {
        const struct trace_period *period = &stretch->period;
        bool is_tiny = true;

        for (size_t i = period->starts[0]; i < period->starts[1]; i++)
            is_tiny = is_tiny && rank->calls[stretch->first + i].bytes < tiny_bytes;
        if (!is_tiny && period->repeats > 1 && period->repeats < least)
            least = period->repeats;
    }
    return least == SIZE_MAX ? 1 : least;
}

static void place_calls(const struct stretch *stretch, size_t iterations,
                        struct placed_call *placed)
{
    const struct trace_period *period = &stretch->period;
    const size_t each = period->repeats / iterations;
    size_t repeat = 0;

    for (size_t i = 0; i < stretch->count; i++) {
        while (repeat < period->repeats && i >= period->starts[repeat + 1])
            repeat++;

        const bool is_inside = i >= period->starts[0] && repeat < each * iterations;

        placed[stretch->first + i] =
            (struct placed_call){is_inside ? 1 + repeat / each : 0, stretch->first + i};
    }
}

static bool reorder(struct trace_rank *rank, const struct stretch *stretches, size_t count,
                    int64_t span_ns)
{
    const size_t iterations = count_iterations(rank, stretches, count);
    const int64_t iteration_ns = span_ns / (int64_t)(iterations > 1 ? iterations - 1 : 1);
    struct placed_call *placed = array_create(rank->call_count, sizeof *placed);
    struct trace_call *calls = array_create(rank->call_count, sizeof *calls);
    const bool ok = placed && calls;

    for (size_t i = 0; ok && i < count; i++)
        place_calls(&stretches[i], iterations, placed);
    if (ok)
        qsort(placed, rank->call_count, sizeof *placed, compare_placed);
    for (size_t i = 0; ok && i < rank->call_count; i++) {
        struct trace_times *times = &calls[i].times;

        calls[i] = rank->calls[placed[i].index];
        times->start_ns = times->end_ns = times->awaited_ns =
            placed[i].iteration > 0 ? (int64_t)(placed[i].iteration - 1) * iteration_ns : 0;
    }
    free(placed);
    free(ok ? rank->calls : calls);
    if (!ok)
        return false;
    rank->calls = calls;
    rank->call_capacity = rank->call_count;
    rank->whole.end_ns = (int64_t)iterations * iteration_ns;
    return true;
}

bool rank_interleave(struct trace_rank *rank, int64_t span_ns)
{
    struct stretch *stretches = array_create(rank->call_count, sizeof *stretches);
    size_t count = 0;
    const bool ok = stretches && list_stretches(rank, stretches, &count) &&
                    reorder(rank, stretches, count, span_ns);

    for (size_t i = 0; i < count; i++)
        free(stretches[i].period.starts);
    free(stretches);
    return ok;
}
