#include "sim/trace/repeats.h"

#include "common/base/array.h"
#include "model/period/period.h"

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

/* Rows of repeats that each cover under half of the calls must together cover this share. */
#define MIN_JOINED_SHARE 0.9

/*
 * Where sizes vary, one call must keep its size in this share of at least so many iterations. The
 * search for it joins at most so many repeats into one.
 */
#define MIN_STEADY_SHARE 0.85
#define MIN_VARYING_REPEATS 4
#define MAX_JOINED_REPEATS 64

/* Some of a rank's calls. */
struct sequence {
    const struct trace_rank *rank;
    uint32_t *indices;
    size_t count;
    bool compares_buffers;
    bool ignores_sizes;
    size_t *scratch; /* for period.h */
};

/* In places of a sequence. */
struct run {
    size_t first; /* what comes before is start-up */
    size_t length;
    size_t repeats;
    size_t reach;       /* with the part of a repeat that may follow */
    size_t extra_count; /* these two as a period's */
    double extra_bytes;
};

/* Those among calls that do not repeat. */
struct reductions {
    double bytes;
    const struct trace_call *largest;
};

static struct run run_of(size_t first, size_t length, size_t reach)
{
    return (struct run){
        .first = first, .length = length, .repeats = reach / length, .reach = reach};
}

static struct run whole_run(const struct sequence *sequence)
{
    return (struct run){.length = sequence->count, .repeats = 1, .reach = sequence->count};
}

static const struct trace_call *call_at(const struct sequence *sequence, size_t place)
{
    return &sequence->rank->calls[sequence->indices[place]];
}

static bool are_alike(const void *items, size_t a, size_t b)
{
    const struct sequence *sequence = items;
    const struct trace_call *left = call_at(sequence, a);
    const struct trace_call *right = call_at(sequence, b);

    /* What experts exchange differs from one iteration to the next. */
    return left->kind == right->kind && left->group == right->group &&
           left->distance == right->distance && left->is_receive == right->is_receive &&
           (!sequence->compares_buffers || left->buffer == right->buffer) &&
           (left->bytes == right->bytes || left->kind == COLLECTIVE_ALLTOALL ||
            sequence->ignores_sizes);
}

static struct period_sequence items_of(const struct sequence *sequence)
{
    return (struct period_sequence){sequence, sequence->count, are_alike};
}

/* Zeroed where nothing repeats. */
static struct run find_longest_run(const struct sequence *sequence)
{
    const struct period period = period_find(items_of(sequence), sequence->scratch);

    return period.length > 0 ? run_of(period.first, period.length, period.count) : (struct run){0};
}

/* Repeats that cover at least half of the sequence, or else all of it once. */
static struct run find_run(const struct sequence *sequence)
{
    const struct run best = find_longest_run(sequence);

    return 2 * best.reach >= sequence->count ? best : whole_run(sequence);
}

static void select_calls(struct sequence *sequence, uint64_t min_bytes)
{
    sequence->count = 0;
    for (size_t i = 0; i < sequence->rank->call_count; i++) {
        if (sequence->rank->calls[i].bytes >= min_bytes)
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

static double bytes_of(const struct sequence *sequence, size_t first, size_t end)
{
    double bytes = 0;

    for (size_t i = first; i < end; i++)
        bytes += (double)call_at(sequence, i)->bytes;
    return bytes;
}

static void add_reductions(struct reductions *reductions, const struct sequence *sequence,
                           size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct trace_call *call = call_at(sequence, i);

        if (call->kind != COLLECTIVE_ALLREDUCE && call->kind != COLLECTIVE_REDUCESCATTER)
            continue;
        reductions->bytes += (double)call->bytes;
        if (!reductions->largest || call->bytes > reductions->largest->bytes)
            reductions->largest = call;
    }
}

static bool are_sync(const struct reductions *reductions, const struct sequence *sequence,
                     const struct run *run)
{
    const size_t end = run->first + run->repeats * run->length;

    return reductions->bytes > MIN_SYNC_SHARE * bytes_of(sequence, run->first, end) ||
           (reductions->largest && run->repeats <= MAX_MICROBATCHES &&
            !is_in_repeat(sequence, run, reductions->largest->group));
}

/* Where a file has one sync of accumulated gradients, only the microbatches before it repeat. */
static void take_in_sync(const struct sequence *sequence, struct run *run)
{
    struct reductions reductions = {0};
    size_t first = run->first + run->repeats * run->length;

    while (first < sequence->count && are_alike(sequence, first, first - run->length))
        first++;

    size_t end = first;

    while (end < sequence->count && !are_alike(sequence, end, run->first))
        end++;
    add_reductions(&reductions, sequence, first, end);
    if (are_sync(&reductions, sequence, run))
        *run = (struct run){.first = run->first,
                            .length = end - run->first,
                            .repeats = 1,
                            .reach = sequence->count - run->first};
}

/*
 * A checkpoint or an evaluation parts the repeats into rows. Makes one run of them, by taking what
 * is between them out of the sequence, unless that is frequent or syncs gradients.
 */
static void join_rows(struct sequence *sequence, struct run *run)
{
    const size_t length = run->length;
    const size_t *places = sequence->scratch + length;
    const struct period period = {length, run->first, run->reach};
    const size_t count =
        run->repeats > 1 ? period_list_repeats(items_of(sequence), period, sequence->scratch) : 0;
    struct reductions reductions = {0};
    size_t gap_count = 0;

    if (count <= run->repeats ||
        (2 * run->reach < sequence->count &&
         (double)(count * length) < MIN_JOINED_SHARE * (double)sequence->count))
        return;

    struct run joined = run_of(places[0], length, count * length);

    for (size_t i = 1; i < count; i++) {
        gap_count += places[i] > places[i - 1] + length;
        joined.extra_count += places[i] - places[i - 1] - length;
        joined.extra_bytes += bytes_of(sequence, places[i - 1] + length, places[i]);
        add_reductions(&reductions, sequence, places[i - 1] + length, places[i]);
    }
    if (gap_count == 0 || 2 * gap_count >= count || are_sync(&reductions, sequence, run))
        return;
    for (size_t i = 1; i < count; i++)
        memmove(sequence->indices + joined.first + i * length, sequence->indices + places[i],
                (i + 1 < count ? length : sequence->count - places[i]) * sizeof *sequence->indices);
    sequence->count -= joined.extra_count;
    *run = joined;
}

/* Two rows and what parts them may look like longer repeats, so this looks within those too. */
static struct run find_joined_run(struct sequence *sequence)
{
    struct run run = find_longest_run(sequence);

    join_rows(sequence, &run);
    while (run.length > 1 && 2 * run.reach < sequence->count) {
        const size_t first = run.first;
        struct sequence repeat = *sequence;

        repeat.indices += first;
        repeat.count = run.length;
        run = find_longest_run(&repeat);
        run.first += first;
        join_rows(sequence, &run);
    }
    return run;
}

static bool has_steady_call(const struct sequence *sequence, const struct run *run)
{
    for (size_t place = run->first; place < run->first + run->length; place++) {
        size_t kept_count = 0;

        for (size_t i = 1; i < run->repeats; i++)
            kept_count += call_at(sequence, place + i * run->length)->bytes ==
                          call_at(sequence, place + (i - 1) * run->length)->bytes;
        if ((double)kept_count >= MIN_STEADY_SHARE * (double)(run->repeats - 1))
            return true;
    }
    return false;
}

/*
 * Activations vary with the length of a batch, but gradients do not. Calls that all vary may as
 * well be the layers of one iteration, so only a call that keeps its size shows the iterations.
 */
static bool find_varying_run(struct sequence *sequence, struct run *run)
{
    sequence->ignores_sizes = true;
    *run = find_joined_run(sequence);

    const size_t length = run->length;

    for (size_t times = 1; 2 * run->reach >= sequence->count && times <= MAX_JOINED_REPEATS;
         times++) {
        run->length = times * length;
        run->repeats = run->reach / run->length;
        if (run->repeats < MIN_VARYING_REPEATS)
            break;
        if (has_steady_call(sequence, run))
            return run->length > 1;
    }
    return false;
}

/* For a sequence in which no one row of repeats covers half. */
static struct run find_loose_run(struct sequence *sequence, uint64_t tiny_bytes)
{
    const bool has_tiny = sequence->count < sequence->rank->call_count;
    struct run run = find_joined_run(sequence);

    if (run.extra_count > 0 || find_varying_run(sequence, &run))
        return run;
    /* The call that keeps its size may be the loss. */
    select_calls(sequence, 0);
    if (has_tiny && find_varying_run(sequence, &run))
        return run;
    select_calls(sequence, tiny_bytes);
    return whole_run(sequence);
}

/* Leaves in the sequence the calls that the run's places count. */
static struct run choose_run(struct sequence *sequence)
{
    const uint64_t tiny_bytes = rank_tiny_bytes(sequence->rank);

    select_calls(sequence, tiny_bytes);

    struct run run = find_run(sequence);

    if (run.repeats == 1)
        return find_loose_run(sequence, tiny_bytes);
    /* Then only the tiny calls tell where an iteration ends. */
    if (sequence->count < sequence->rank->call_count && repeats_use_other_buffers(sequence, &run)) {
        select_calls(sequence, 0);

        struct run with_tiny = find_run(sequence);

        join_rows(sequence, &with_tiny);
        if (with_tiny.repeats > 1)
            return with_tiny;
        select_calls(sequence, tiny_bytes);
    }
    /* Without them, one size that goes through a cycle of buffers is a row of buckets. */
    if (run.length == 1 && repeats_use_other_buffers(sequence, &run)) {
        sequence->compares_buffers = true;

        const struct run buckets = find_run(sequence);

        sequence->compares_buffers = false;
        run = buckets.repeats > 1 ? buckets : run;
    }
    take_in_sync(sequence, &run);
    join_rows(sequence, &run);
    return run;
}

uint64_t rank_tiny_bytes(const struct trace_rank *rank)
{
    const double bytes = rank_bytes_between(rank, 0, rank->call_count);

    return rank->call_count > 0 ? (uint64_t)(TINY_SHARE * bytes / (double)rank->call_count) : 0;
}

static bool list_starts(const struct sequence *sequence, const struct run *run,
                        struct trace_period *period)
{
    *period = (struct trace_period){array_create(run->repeats + 1, sizeof *period->starts),
                                    run->repeats,
                                    run->length,
                                    (double)run->reach / (double)run->length,
                                    run->extra_count,
                                    run->extra_bytes};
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
    struct sequence sequence = {.rank = rank,
                                .indices = array_create(rank->call_count, sizeof *sequence.indices),
                                .scratch =
                                    array_create(rank->call_count + 1, sizeof *sequence.scratch)};
    bool ok = sequence.indices && sequence.scratch;

    if (ok) {
        const struct run run = choose_run(&sequence);

        ok = list_starts(&sequence, &run, period);
    }
    free(sequence.indices);
    free(sequence.scratch);
    return ok;
}

void repeats_lengthen(struct trace_period *period, size_t times)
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

void repeats_follow_bursts(struct trace_period *period, const struct trace_rank *rank)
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
    repeats_lengthen(period, times);
}
