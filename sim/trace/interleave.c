#include "sim/trace/interleave.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "sim/trace/repeats.h"

#include <math.h>
#include <stdlib.h>

/* Records that were written within this time of each other may all be of one dump. */
#define LONGEST_DUMP_NS (200 * MILLISECOND_NS)

/* One group's collectives, or its sends and receives. */
struct stretch {
    size_t first;
    size_t count;
    struct trace_period period;
    size_t made_repeats; /* with those that its ring has lost */
    size_t each;         /* repeats in an iteration; 0 if it does not come in every one */
};

struct placed_call {
    size_t iteration; /* counted from 1; 0 for start-up, and SIZE_MAX for one that is left out */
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

static bool are_of_one_ring(const struct trace_call *a, const struct trace_call *b)
{
    return a->group == b->group &&
           (a->kind == COLLECTIVE_SENDRECV) == (b->kind == COLLECTIVE_SENDRECV);
}

static size_t count_made_repeats(const struct trace_call *calls, const struct stretch *stretch)
{
    const struct trace_period *period = &stretch->period;

    if (stretch->count != INSPECTOR_RING_CALLS || period->repeats < 2)
        return period->repeats;

    const uint32_t first = calls[period->starts[0]].sequence;
    const uint32_t second = calls[period->starts[1]].sequence;

    return period->repeats + (second > first ? first / (second - first) : 0);
}

static bool list_stretches(const struct trace_rank *rank, struct stretch *stretches, size_t *count)
{
    for (size_t first = 0, end = 0; first < rank->call_count; first = end) {
        while (end < rank->call_count && are_of_one_ring(&rank->calls[end], &rank->calls[first]))
            end++;

        const struct trace_rank part = {.calls = rank->calls + first, .call_count = end - first};
        struct stretch *stretch = &stretches[(*count)++];

        *stretch = (struct stretch){.first = first, .count = end - first};
        if (!rank_find_period(&part, &stretch->period))
            return false;
        stretch->made_repeats = count_made_repeats(part.calls, stretch);
    }
    return true;
}

/* The stretch that repeats with each iteration, or NULL. One of tiny calls need not. */
static const struct stretch *find_marker(const struct trace_rank *rank,
                                         const struct stretch *stretches, size_t count)
{
    const uint64_t tiny_bytes = rank_tiny_bytes(rank);
    const struct stretch *marker = NULL;

    for (const struct stretch *stretch = stretches; stretch < stretches + count; stretch++) {
        const struct trace_period *period = &stretch->period;
        bool is_tiny = true;

        for (size_t i = period->starts[0]; i < period->starts[1]; i++)
            is_tiny = is_tiny && rank->calls[stretch->first + i].bytes < tiny_bytes;
        if (!is_tiny && period->repeats > 1 &&
            (!marker || stretch->made_repeats < marker->made_repeats))
            marker = stretch;
    }
    return marker;
}

static double dumped_ns(const struct trace_rank *rank, const struct stretch *marker, size_t repeat)
{
    const struct trace_call *calls = rank->calls + marker->first;

    return (double)(calls[marker->period.starts[repeat + 1] - 1].times.start_ns -
                    calls->times.start_ns);
}

/*
 * The slope of the dumps' times over the iterations that had ended by each, by least squares, or 0
 * for a single dump. The job may have ended long before a last dump that holds few.
 */
static int64_t fit_iteration_ns(const struct trace_rank *rank, const struct stretch *marker)
{
    const size_t repeats = marker->period.repeats;
    const double span_ns = dumped_ns(rank, marker, repeats - 1) - dumped_ns(rank, marker, 0);
    double count = 0;
    double mean[2] = {0};
    double spread[2] = {0};

    for (size_t i = 0, end = 0, held = 0; span_ns > LONGEST_DUMP_NS && i < repeats; i++) {
        const double ns = dumped_ns(rank, marker, i);

        if (i + 1 < repeats ? dumped_ns(rank, marker, i + 1) - ns < span_ns / 2 / (double)repeats
                            : count > 1 && i + 2 - end < held)
            continue;

        const double step = (double)i - mean[0];

        held = i + 1 - end;
        end = i + 1;
        count++;
        mean[0] += step / count;
        mean[1] += (ns - mean[1]) / count;
        spread[0] += step * ((double)i - mean[0]);
        spread[1] += step * (ns - mean[1]);
    }
    return count > 1
               ? llround(fmin(fmax(spread[1] / spread[0], 0), TRACE_LONGEST_NS / (double)repeats))
               : 0;
}

/* Gives how many of the iterations every ring still holds. */
static size_t share_repeats(struct stretch *stretches, size_t count, size_t iterations)
{
    size_t held = iterations;

    for (struct stretch *stretch = stretches; stretch < stretches + count; stretch++) {
        const size_t repeats = stretch->period.repeats;
        const size_t rounding = stretch->made_repeats > repeats ? iterations / 2 : 0;

        stretch->each = (stretch->made_repeats + rounding) / iterations;
        stretch->each = stretch->each < repeats ? stretch->each : repeats;
        if (stretch->each > 0 && repeats / stretch->each < held)
            held = repeats / stretch->each;
    }
    return held;
}

static void place_calls(const struct stretch *stretch, size_t iterations, size_t outside,
                        struct placed_call *placed)
{
    const struct trace_period *period = &stretch->period;
    size_t repeat = 0;

    for (size_t i = 0; i < stretch->count; i++) {
        while (repeat < period->repeats && i >= period->starts[repeat + 1])
            repeat++;

        const bool is_inside = i >= period->starts[0] && repeat < stretch->each * iterations;

        placed[stretch->first + i] = (struct placed_call){
            is_inside ? 1 + repeat / stretch->each : outside, stretch->first + i};
    }
}

static bool reorder(struct trace_rank *rank, struct stretch *stretches, size_t count)
{
    const struct stretch *marker = find_marker(rank, stretches, count);
    const size_t made = marker ? marker->made_repeats : 1;
    const size_t iterations = share_repeats(stretches, count, made);
    const int64_t iteration_ns = marker ? fit_iteration_ns(rank, marker) : 0;
    struct placed_call *placed = array_create(rank->call_count, sizeof *placed);
    struct trace_call *calls = array_create(rank->call_count, sizeof *calls);
    size_t kept = 0;

    if (!placed || !calls) {
        free(placed);
        free(calls);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        place_calls(&stretches[i], iterations, iterations < made ? SIZE_MAX : 0, placed);
    qsort(placed, rank->call_count, sizeof *placed, compare_placed);
    for (; kept < rank->call_count && placed[kept].iteration != SIZE_MAX; kept++) {
        struct trace_times *times = &calls[kept].times;

        calls[kept] = rank->calls[placed[kept].index];
        times->start_ns = times->end_ns = times->awaited_ns =
            clock_later((int64_t)placed[kept].iteration - 1, 0) * iteration_ns;
    }
    free(placed);
    free(rank->calls);
    rank->calls = calls;
    rank->call_count = rank->call_capacity = kept;
    rank->whole.end_ns = (int64_t)iterations * iteration_ns;
    rank->timing = iteration_ns > 0 ? TIMING_ITERATION : TIMING_NONE;
    return true;
}

bool rank_interleave(struct trace_rank *rank)
{
    struct stretch *stretches = array_create(rank->call_count, sizeof *stretches);
    size_t count = 0;
    const bool ok =
        stretches && list_stretches(rank, stretches, &count) && reorder(rank, stretches, count);

    for (size_t i = 0; i < count; i++)
        free(stretches[i].period.starts);
    free(stretches);
    return ok;
}
