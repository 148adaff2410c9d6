#include "sim/trace/typical.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * Of a log's clock: how many ticks all the iterations must take to give their mean, one must take
 * to place its calls, and one must take to be timed on its own.
 */
#define MIN_TICKS_IN_ALL 4
#define MIN_TICKS_TO_PLACE 5
#define MIN_TICKS_TO_TIME 20

/* An iteration that takes so many times as long as the typical one holds a pause. */
#define PAUSE_TIMES 10

/* The iteration that is kept may differ from the mean by this share of its bytes, unremarked. */
#define UNREMARKED_SHARE 0.02

static int64_t length_ns(const struct trace_span *span)
{
    return clock_earlier(span->end_ns - span->start_ns, TRACE_LONGEST_NS);
}

static int compare_iterations(const void *a, const void *b)
{
    const struct trace_span *left = a;
    const struct trace_span *right = b;

    if (left->count != right->count)
        return compare_unsigned(left->count, right->count);
    if (length_ns(left) != length_ns(right))
        return compare_signed(length_ns(left), length_ns(right));
    return compare_unsigned(left->first, right->first);
}

/*
 * The median of those with the commonest count of calls. A mean would be dragged down by the first
 * steps, in which the CPU runs ahead of the GPU, and up by the profiler's own pauses.
 */
static struct trace_span choose_typical(struct trace_rank *rank, struct trace_span *iterations,
                                        size_t count)
{
    /* Of a normal distribution, in standard deviations. */
    const double interquartile_range = 1.349;
    const struct trace_span *alike = iterations;
    size_t alike_count = 0;

    qsort(iterations, count, sizeof *iterations, compare_iterations);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && iterations[end].count == iterations[first].count)
            end++;
        if (iterations[first].count > 0 && end - first >= alike_count) {
            alike = iterations + first;
            alike_count = end - first;
        }
    }
    if (alike_count == 0)
        return iterations[0];

    const struct trace_span median = alike[(alike_count - 1) / 2];
    const int64_t spread_ns =
        length_ns(&alike[alike_count - 1 - alike_count / 4]) - length_ns(&alike[alike_count / 4]);

    rank->jitter =
        fmin((double)spread_ns / fmax((double)length_ns(&median), 1) / interquartile_range, 1);
    return median;
}

static void compare_with_mean(struct trace_rank *rank, const struct trace_span *iterations,
                              size_t count, const struct trace_span *kept, double extra_bytes)
{
    const double kept_bytes = rank_bytes_between(rank, kept->first, kept->first + kept->count);
    double mean_bytes = -extra_bytes / (double)count;

    for (const struct trace_span *span = iterations; span < iterations + count; span++)
        mean_bytes +=
            rank_bytes_between(rank, span->first, span->first + span->count) / (double)count;
    if (fabs(kept_bytes - mean_bytes) > UNREMARKED_SHARE * mean_bytes)
        notes_add(&rank->notes, "%s: the iterations differ: kept one of %s, where the mean is %s",
                  rank->path, units_bytes(kept_bytes).text, units_bytes(mean_bytes).text);
}

/*
 * A trace shows no wait that cost nothing. Reduced gradients can wait for the end of the iteration;
 * anything else is taken to be needed when its group starts its next, as with prefetched weights.
 */
static void bound_hidden_waits(struct trace_rank *rank)
{
    /* A rank's groups are added together, so few share a place here. */
    const struct trace_call *next[1024] = {0};

    for (size_t i = rank->call_count; i-- > 0;) {
        struct trace_call *call = &rank->calls[i];
        const struct trace_call **later = &next[call->group % COUNT_OF(next)];
        const bool is_gradient = call->kind == COLLECTIVE_ALLREDUCE ||
                                 call->kind == COLLECTIVE_REDUCESCATTER ||
                                 call->kind == COLLECTIVE_REDUCE;

        if (call->times.awaited_ns == NEVER_NS && !is_gradient && *later)
            call->times.awaited_ns = clock_later(call->times.end_ns, (*later)->times.start_ns);
        if (!call->joins_previous)
            *later = call;
    }
}

static int64_t since(int64_t origin_ns, int64_t time_ns)
{
    if (time_ns == NEVER_NS)
        return NEVER_NS;
    return clock_earlier(clock_later(time_ns - origin_ns, 0), TRACE_LONGEST_NS);
}

/* A step is marked on the CPU. Where the GPU runs behind, the same span starts later there. */
static void count_times_from_start(struct trace_rank *rank, const struct trace_span *iteration)
{
    int64_t first_ns = NEVER_NS;
    int64_t last_ns = 0;

    for (size_t i = 0; i < rank->call_count; i++) {
        first_ns = clock_earlier(first_ns, rank->calls[i].times.start_ns);
        last_ns = clock_later(last_ns, rank->calls[i].times.end_ns);
    }

    const int64_t origin_ns =
        clock_earlier(first_ns, clock_later(iteration->start_ns, last_ns - length_ns(iteration)));

    rank->measured_ns = clock_later(length_ns(iteration), 1);
    rank->iteration_ns = clock_later(rank->measured_ns, since(origin_ns, last_ns));
    for (size_t i = 0; i < rank->call_count; i++) {
        struct trace_times *times = &rank->calls[i].times;

        times->start_ns = since(origin_ns, times->start_ns);
        times->end_ns = since(origin_ns, times->end_ns);
        times->awaited_ns = since(origin_ns, times->awaited_ns);
    }
}

/* The mean of the iterations that hold no pause. Says how much time is in the pauses. */
static int64_t mean_without_pauses(struct trace_rank *rank, const struct trace_span *iterations,
                                   size_t count, const struct trace_span *typical, int64_t *all_ns)
{
    const int64_t longest_ns = PAUSE_TIMES * clock_later(length_ns(typical), rank->tick_ns);
    double paused_ns = 0;
    int64_t kept_count = 0;

    *all_ns = 0;
    for (const struct trace_span *span = iterations; span < iterations + count; span++) {
        if (length_ns(span) > longest_ns) {
            paused_ns += (double)length_ns(span);
            continue;
        }
        *all_ns = clock_earlier(*all_ns + length_ns(span), TRACE_LONGEST_NS);
        kept_count++;
    }
    if (paused_ns > 0)
        notes_add(&rank->notes, "%s: left out %s of pauses, beside %s of iterations", rank->path,
                  units_time(paused_ns / (double)SECOND_NS).text,
                  units_time(clock_seconds(*all_ns)).text);
    return clock_later(*all_ns / clock_later(kept_count, 1), 1);
}

/* A log's clock may tick only once a second, and then gives only the mean iteration. */
static void judge_ticks(struct trace_rank *rank, int64_t all_ns, int64_t mean_ns)
{
    if (rank->timing == TIMING_NONE || rank->timing == TIMING_KERNELS)
        return;
    if (all_ns < MIN_TICKS_IN_ALL * rank->tick_ns) {
        notes_add(&rank->notes,
                  "%s: its times are unused, since they go in steps of %s and its iterations span "
                  "only %s",
                  rank->path, units_time(clock_seconds(rank->tick_ns)).text,
                  units_time(clock_seconds(all_ns)).text);
        rank->timing = TIMING_NONE;
    } else if (mean_ns < MIN_TICKS_TO_PLACE * rank->tick_ns) {
        rank->timing = TIMING_ITERATION;
    }
}

/* The iterations are left in another order. Their mean is taken without `extra_bytes`. */
static void keep_typical(struct trace_rank *rank, struct trace_span *iterations, size_t count,
                         double extra_bytes)
{
    const struct trace_span kept = choose_typical(rank, iterations, count);
    int64_t all_ns;
    const int64_t mean_ns = mean_without_pauses(rank, iterations, count, &kept, &all_ns);

    judge_ticks(rank, all_ns, mean_ns);
    compare_with_mean(rank, iterations, count, &kept, extra_bytes);
    memmove(rank->calls, rank->calls + kept.first, kept.count * sizeof *rank->calls);
    rank->call_count = kept.count;
    rank->calls[0].joins_previous = false;
    rank->iteration_count = count;
    if (rank->timing == TIMING_KERNELS)
        bound_hidden_waits(rank);
    count_times_from_start(rank, &kept);
    if (rank->timing < TIMING_CALLS || mean_ns < MIN_TICKS_TO_TIME * rank->tick_ns) {
        rank->jitter = 0;
        rank->iteration_ns = rank->measured_ns = rank->timing == TIMING_NONE ? 0 : mean_ns;
    } else if (count > 1) {
        notes_add(&rank->notes, "%s: folded %zu iterations into their median, of %s", rank->path,
                  count, units_time(clock_seconds(rank->measured_ns)).text);
    }
}

static void say_what_is_outside(struct trace_rank *rank, size_t inside_count, double inside_bytes,
                                const char *what)
{
    const double bytes = rank_bytes_between(rank, 0, rank->call_count);

    if (inside_count < rank->call_count)
        notes_add(&rank->notes,
                  "%s: left out %zu of its calls, outside %s, with %s of the %s in all", rank->path,
                  rank->call_count - inside_count, what,
                  units_bytes(fmax(bytes - inside_bytes, 0)).text, units_bytes(bytes).text);
}

void rank_keep_typical_steps(struct trace_rank *rank, size_t cycle)
{
    const size_t count = rank->step_count / cycle;
    size_t inside_count = 0;
    double inside_bytes = 0;

    for (size_t i = 0; i < count; i++) {
        const struct trace_span first = rank->steps[i * cycle];
        const struct trace_span last = rank->steps[i * cycle + cycle - 1];

        rank->steps[i] = (struct trace_span){first.start_ns, last.end_ns, first.first,
                                             last.first + last.count - first.first};
        inside_count += rank->steps[i].count;
        inside_bytes += rank_bytes_between(rank, first.first, last.first + last.count);
    }
    if (cycle > 1)
        notes_add(&rank->notes,
                  "%s: its steps differ, as when gradients accumulate: took %s%zu steps as one "
                  "iteration",
                  rank->path, cycle == rank->step_count ? "all " : "each ", cycle);
    say_what_is_outside(rank, inside_count, inside_bytes, "whole iterations");
    keep_typical(rank, rank->steps, count, 0);
}

/* From each repeat's first call to that of the next. The last has no known end, if times matter. */
static size_t list_repeats(const struct trace_rank *rank, const struct trace_period *period,
                           struct trace_span *iterations)
{
    size_t count = 0;

    for (size_t i = 0; i < period->repeats; i++) {
        const size_t first = period->starts[i];
        const size_t end = period->starts[i + 1];
        const int64_t start_ns = first == 0 && period->repeats == 1
                                     ? rank->whole.start_ns
                                     : rank->calls[first].times.start_ns;
        const int64_t end_ns =
            end < rank->call_count ? rank->calls[end].times.start_ns : rank->whole.end_ns;

        if (i == 0 || i + 1 < period->repeats || rank->timing == TIMING_NONE)
            iterations[count++] =
                (struct trace_span){start_ns, clock_later(end_ns, start_ns), first, end - first};
    }
    return count;
}

bool rank_keep_typical_repeat(struct trace_rank *rank, const struct trace_period *period)
{
    struct trace_span *iterations = array_create(period->repeats, sizeof *iterations);
    const size_t first = period->starts[0];
    const size_t end = period->starts[period->repeats];

    if (!iterations)
        return false;
    if (period->repeats > 1)
        notes_add(
            &rank->notes,
            "%s marks no iterations: took a sequence of calls, %zu long, that comes %zu times",
            rank->path, period->length, period->repeats);
    else
        notes_add(&rank->notes, "%s marks no iterations and does not repeat: took %s as one",
                  rank->path, end - first == rank->call_count ? "it all" : "most of it");
    say_what_is_outside(rank, end - first - period->extra_count,
                        rank_bytes_between(rank, first, end) - period->extra_bytes, "that");
    keep_typical(rank, iterations, list_repeats(rank, period, iterations), period->extra_bytes);
    rank->iteration_count = period->repeats;
    free(iterations);
    return true;
}
