#include "sim/trace/period.h"

#include "common/base/array.h"

#include <stdlib.h>
#include <string.h>

/* Of the mean call, so that all the tiny ones together are under this share of the bytes. */
#define TINY_SHARE 1e-3

/*
 * A reduction that comes only once is a gradient sync if it is this share of what repeats, or if it
 * is on a group of its own and follows at most so many repeats.
 */
#define MIN_SYNC_SHARE 0.1
#define MAX_MICROBATCHES 512

/* Some of a rank's calls. */
struct sequence {
    const struct trace_rank *rank;
    uint32_t *indices;
    size_t count;
    bool compares_buffers;
};

/* In places of a sequence. */
struct run {
    size_t first; /* what comes before is start-up */
    size_t length;
    size_t repeats;
    size_t reach; /* with the part of a repeat that may follow */
};

static const struct trace_call *call_at(const struct sequence *sequence, size_t place)
{
    return &sequence->rank->calls[sequence->indices[place]];
}

static bool are_alike(const struct sequence *sequence, size_t a, size_t b)
{
    const struct trace_call *left = call_at(sequence, a);
    const struct trace_call *right = call_at(sequence, b);

    /* What experts exchange differs from one iteration to the next. */
    return left->kind == right->kind && left->group == right->group &&
           left->distance == right->distance && left->is_receive == right->is_receive &&
           (!sequence->compares_buffers || left->buffer == right->buffer) &&
           (left->bytes == right->bytes || left->kind == COLLECTIVE_ALLTOALL);
}

/*
 * Sets matches[p] to how many calls, going back from `last`, are like the one p before them.
 * This is the Z algorithm on the reversed sequence, in linear time.
 */
static void match_backwards(const struct sequence *sequence, size_t last, size_t *matches)
{
    size_t left = 0;
    size_t right = 0;

    for (size_t shift = 1; shift <= last; shift++) {
        size_t length = 0;

        if (shift < right)
            length = matches[shift - left] < right - shift ? matches[shift - left] : right - shift;
        while (shift + length <= last && are_alike(sequence, last - length, last - length - shift))
            length++;
        matches[shift] = length;
        if (shift + length > right) {
            left = shift;
            right = shift + length;
        }
    }
}

/* Takes the repeats that run through `last`, if they reach further than the best so far. */
static void try_anchor(const struct sequence *sequence, size_t last, size_t *matches,
                       struct run *best)
{
    size_t length = 0;

    match_backwards(sequence, last, matches);
    for (size_t shift = 1; shift <= last; shift++) {
        if (matches[shift] >= shift &&
            (length == 0 || shift + matches[shift] > length + matches[length]))
            length = shift;
    }
    if (length == 0)
        return;

    const size_t first = last + 1 - length - matches[length];
    size_t end = last + 1;

    while (end < sequence->count && are_alike(sequence, end, end - length))
        end++;
    if (end - first > best->reach)
        *best = (struct run){first, length, (end - first) / length, end - first};
}

/* Repeats that cover at least half of the sequence, or else all of it once. */
static struct run find_run(const struct sequence *sequence, size_t *matches)
{
    /* A job may end in an evaluation or a checkpoint, so look back from several places. */
    const size_t anchors = 32;
    struct run best = {0};

    for (size_t i = 0; i <= anchors / 2 && best.reach < sequence->count; i++)
        try_anchor(sequence, (sequence->count - 1) * (anchors - i) / anchors, matches, &best);
    return 2 * best.reach >= sequence->count ? best
                                             : (struct run){0, sequence->count, 1, sequence->count};
}

static void select_calls(struct sequence *sequence, uint64_t least_bytes)
{
    sequence->count = 0;
    for (size_t i = 0; i < sequence->rank->call_count; i++) {
        if (sequence->rank->calls[i].bytes >= least_bytes)
            sequence->indices[sequence->count++] = (uint32_t)i;
    }
}

/* Equal layers or buckets repeat within an iteration too, but each from a buffer of its own. */
static bool repeats_use_other_buffers(const struct sequence *sequence, const struct run *run)
{
    const size_t last = run->first + (run->repeats - 1) * run->length;

    for (size_t i = last; run->repeats > 1 && i < last + run->length; i++) {
        if (call_at(sequence, i)->buffer != call_at(sequence, i - run->length)->buffer)
            return true;
    }
    return false;
}

static bool is_in_repeat(const struct sequence *sequence, const struct run *run, uint32_t group)
{
    for (size_t i = 0; i < run->length; i++) {
        if (call_at(sequence, run->first + i)->group == group)
            return true;
    }
    return false;
}

/* Where a file has one sync of accumulated gradients, only the microbatches before it repeat. */
static void take_in_sync(const struct sequence *sequence, struct run *run)
{
    const size_t end = run->first + run->repeats * run->length;
    double repeated_bytes = 0;
    double reduced_bytes = 0;
    size_t next = end;
    size_t last = 0;
    const struct trace_call *largest = NULL;

    for (size_t i = run->first; i < end; i++)
        repeated_bytes += (double)call_at(sequence, i)->bytes;
    while (next < sequence->count && are_alike(sequence, next, next - run->length))
        next++;
    for (; next < sequence->count && !are_alike(sequence, next, run->first); next++) {
        const struct trace_call *call = call_at(sequence, next);

        if (call->kind == COLLECTIVE_ALLREDUCE || call->kind == COLLECTIVE_REDUCESCATTER) {
            reduced_bytes += (double)call->bytes;
            largest = !largest || call->bytes > largest->bytes ? call : largest;
        }
        last = next;
    }
    if (reduced_bytes > MIN_SYNC_SHARE * repeated_bytes ||
        (largest && run->repeats <= MAX_MICROBATCHES &&
         !is_in_repeat(sequence, run, largest->group)))
        *run = (struct run){run->first, last + 1 - run->first, 1, sequence->count - run->first};
}

/* Leaves in the sequence the calls that the run's places count. */
static struct run choose_run(struct sequence *sequence, size_t *matches)
{
    const uint64_t tiny_bytes = rank_tiny_bytes(sequence->rank);

    select_calls(sequence, tiny_bytes);

    struct run run = find_run(sequence, matches);

    /* Then only the tiny calls tell where an iteration ends. */
    if (sequence->count < sequence->rank->call_count && repeats_use_other_buffers(sequence, &run)) {
        select_calls(sequence, 0);

        const struct run with_tiny = find_run(sequence, matches);

        if (with_tiny.repeats > 1)
            return with_tiny;
        select_calls(sequence, tiny_bytes);
    }
    /* Without them, one size that goes through a cycle of buffers is a row of buckets. */
    if (run.length == 1 && repeats_use_other_buffers(sequence, &run)) {
        sequence->compares_buffers = true;

        const struct run buckets = find_run(sequence, matches);

        sequence->compares_buffers = false;
        run = buckets.repeats > 1 ? buckets : run;
    }
    take_in_sync(sequence, &run);
    return run;
}

uint64_t rank_tiny_bytes(const struct trace_rank *rank)
{
    double bytes = 0;

    for (size_t i = 0; i < rank->call_count; i++)
        bytes += (double)rank->calls[i].bytes;
    return rank->call_count > 0 ? (uint64_t)(TINY_SHARE * bytes / (double)rank->call_count) : 0;
}

static bool list_starts(const struct sequence *sequence, const struct run *run,
                        struct trace_period *period)
{
    *period =
        (struct trace_period){array_create(run->repeats + 1, sizeof *period->starts), run->repeats,
                              run->length, (double)run->reach / (double)run->length};
    if (!period->starts)
        return false;
    for (size_t i = 0; i <= run->repeats; i++) {
        const size_t place = run->first + i * run->length;

        period->starts[i] =
            place < sequence->count ? sequence->indices[place] : sequence->rank->call_count;
    }
    if (run->length == sequence->count)
        period->starts[0] = 0;
    return true;
}

bool rank_find_period(const struct trace_rank *rank, struct trace_period *period)
{
    struct sequence sequence = {
        .rank = rank, .indices = array_create(rank->call_count, sizeof *sequence.indices)};
    size_t *matches = array_create(rank->call_count, sizeof *matches);
    bool ok = sequence.indices && matches;

    if (ok) {
        const struct run run = choose_run(&sequence, matches);

        ok = list_starts(&sequence, &run, period);
    }
    free(sequence.indices);
    free(matches);
    return ok;
}

void period_lengthen(struct trace_period *period, size_t times)
{
    period->repeats /= times;
    period->length *= times;
    period->extent /= (double)times;
    for (size_t i = 0; i <= period->repeats; i++)
        period->starts[i] = period->starts[i * times];
}

static int64_t gap_before(const struct trace_period *period, const struct trace_rank *rank,
                          size_t repeat)
{
    return rank->calls[period->starts[repeat]].times.start_ns -
           rank->calls[period->starts[repeat - 1]].times.start_ns;
}

void period_follow_bursts(struct trace_period *period, const struct trace_rank *rank)
{
    int64_t longest_ns = 0;
    double quiet_ns = 0;
    double busy_ns = 0;
    size_t last = 0;
    size_t times = 0;

    for (size_t i = 1; i < period->repeats; i++)
        longest_ns = clock_later(longest_ns, gap_before(period, rank, i));
    for (size_t i = 1; i < period->repeats; i++) {
        const bool is_quiet = 2 * gap_before(period, rank, i) > longest_ns;

        *(is_quiet ? &quiet_ns : &busy_ns) += (double)gap_before(period, rank, i);
        if (is_quiet && last > 0 && times > 0 && i - last != times)
            return;
        times = is_quiet && last > 0 ? i - last : times;
        last = is_quiet ? i : last;
    }
    /* On a coarse clock, evenly spaced calls seem to come in a burst at each tick. */
    if (times < 2 || quiet_ns < busy_ns || longest_ns <= 2 * rank->tick_ns)
        return;

    const size_t skipped = last % times;

    period->repeats -= skipped;
    memmove(period->starts, period->starts + skipped,
            (period->repeats + 1) * sizeof *period->starts);
    period_lengthen(period, times);
}
