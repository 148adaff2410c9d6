#include "sim/trace/iteration.h"

#include "common/base/array.h"
#include "sim/trace/repeats.h"
#include "sim/trace/sends.h"
#include "sim/trace/step_cycle.h"
#include "sim/trace/typical.h"

#include <math.h>
#include <stdlib.h>

/* A smaller send may end as soon as it is in NCCL's and the network's buffers, so shows no rate. */
#define MIN_TIMED_SEND_BYTES (16u << 20)

struct likeness {
    uint64_t kind;
    uint64_t bytes;
    uint64_t shape;
    uint64_t distance;
};

static struct likeness likeness_of(const struct trace *trace, const struct trace_call *call)
{
    return (struct likeness){call->kind, call->bytes, trace->groups.items[call->group].shape,
                             (uint64_t)abs(call->distance)};
}

static bool note_shortest(struct map *shortest, const struct trace *trace, struct trace_call *call)
{
    const struct likeness key = likeness_of(trace, call);
    int64_t *own_ns = &call->times.shortest_ns;

    if (call->kind == COLLECTIVE_SENDRECV && !call->is_receive &&
        call->bytes < MIN_TIMED_SEND_BYTES)
        *own_ns = 0;

    int64_t *known_ns = *own_ns > 0 ? map_get(shortest, &key, sizeof key) : NULL;

    if (known_ns)
        *known_ns = clock_earlier(*known_ns, *own_ns);
    return known_ns || *own_ns == 0 || map_put(shortest, &key, sizeof key, own_ns);
}

/* The rank that comes last to a collective waits for nobody, so its time is the transfer's. */
static bool share_shortest(struct trace *trace)
{
    struct trace_rank *end = trace->ranks + trace->traced_count;
    struct map shortest = {0};
    bool ok = true;

    for (struct trace_rank *rank = trace->ranks; rank < end; rank++) {
        for (size_t i = 0; ok && i < rank->call_count; i++)
            ok = note_shortest(&shortest, trace, &rank->calls[i]);
    }
    for (struct trace_rank *rank = trace->ranks; ok && shortest.entries && rank < end; rank++) {
        for (size_t i = 0; i < rank->call_count; i++) {
            struct trace_call *call = &rank->calls[i];
            const struct likeness key = likeness_of(trace, call);
            const int64_t *known_ns = map_get(&shortest, &key, sizeof key);

            if (known_ns && (call->times.shortest_ns > 0 || call->kind == COLLECTIVE_SENDRECV))
                call->times.shortest_ns = *known_ns;
        }
    }
    map_clear(&shortest);
    return ok;
}

static bool is_undecided(const struct trace_rank *rank)
{
    return rank->iteration_count == 0 && rank->call_count > 0;
}

/* Every rank takes as many steps as the one that needs the most. */
static bool choose_among_steps(struct trace *trace)
{
    struct trace_rank *end = trace->ranks + trace->traced_count;
    size_t cycle = 1;

    for (struct trace_rank *rank = trace->ranks; rank < end; rank++) {
        const size_t own = is_undecided(rank) && rank->step_count > 0 ? rank_find_cycle(rank) : 1;

        if (own == 0)
            return false;
        cycle = own > cycle ? own : cycle;
    }
    for (struct trace_rank *rank = trace->ranks; rank < end; rank++) {
        if (is_undecided(rank) && rank->step_count > 0)
            rank_keep_typical_steps(rank, cycle < rank->step_count ? cycle : rank->step_count);
    }
    return true;
}

static struct likeness rough_likeness(const struct trace *trace, const struct trace_call *call)
{
    struct likeness likeness = likeness_of(trace, call);

    likeness.bytes = call->kind == COLLECTIVE_ALLTOALL ? 0 : likeness.bytes;
    return likeness;
}

static bool has_call_unlike(const struct trace *trace, const struct trace_rank *rank,
                            const struct map *known)
{
    for (size_t i = 0; i < rank->call_count; i++) {
        const struct likeness key = rough_likeness(trace, &rank->calls[i]);

        if (!map_get(known, &key, sizeof key))
            return true;
    }
    return false;
}

/* A rank that does only what the busiest does, yet does not repeat as that does, was cut short. */
static bool drop_short_ranks(struct trace *trace, struct trace_period *periods)
{
    const struct trace_rank *busiest = NULL;
    struct map known = {0};
    size_t dropped_count = 0;
    bool ok = true;

    for (size_t i = 0; i < trace->traced_count; i++) {
        if (periods[i].repeats > 1 &&
            (!busiest || trace->ranks[i].call_count > busiest->call_count))
            busiest = &trace->ranks[i];
    }
    for (size_t i = 0; ok && busiest && trace->traced_count > 1 && i < busiest->call_count; i++) {
        const struct likeness key = rough_likeness(trace, &busiest->calls[i]);

        ok = map_set(&known, &key, sizeof key, trace);
    }
    for (size_t i = 0; ok && busiest && i < trace->traced_count; i++) {
        struct trace_rank *rank = &trace->ranks[i];

        if (periods[i].repeats != 1 || rank->call_count >= busiest->call_count ||
            has_call_unlike(trace, rank, &known))
            continue;
        dropped_count++;
        rank->call_count = 0;
        free(periods[i].starts);
        periods[i] = (struct trace_period){0};
    }
    if (dropped_count > 0)
        notes_add(trace->notes, "%s: left out %zu of its ranks, with too few calls to repeat",
                  trace->path, dropped_count);
    map_clear(&known);
    return ok;
}

/* Of the sends, or else of the receives, in a rank's first repeat that have that shift. */
static size_t count_like(const struct trace *trace, const struct trace_rank *rank,
                         const struct trace_period *period, int64_t shift)
{
    size_t counts[2] = {0};

    for (size_t i = period->starts[0]; i < period->starts[1]; i++) {
        const struct trace_call *call = &rank->calls[i];

        counts[call->is_receive] +=
            call->kind == COLLECTIVE_SENDRECV && call_shift(trace, call) == shift;
    }
    return counts[false] > counts[true] ? counts[false] : counts[true];
}

/* Every stage passes on each microbatch, so sends tell this even of a file that stops halfway. */
static size_t repeats_in_iteration(const struct trace *trace, const struct trace_period *periods,
                                   size_t index, size_t longest)
{
    const struct trace_rank *rank = &trace->ranks[index];
    const struct trace_period *own = &periods[index];

    for (size_t i = own->starts[0]; i < own->starts[1]; i++) {
        if (rank->calls[i].kind != COLLECTIVE_SENDRECV)
            continue;

        const int64_t shift = call_shift(trace, &rank->calls[i]);
        const size_t each = count_like(trace, rank, own, shift);
        const size_t all = count_like(trace, &trace->ranks[longest], &periods[longest], shift);

        if (each > 0 && all > 0 && all % each == 0)
            return all / each;
        break;
    }
    return (size_t)llround(own->extent / periods[longest].extent);
}

/* A stage that does the same for each microbatch repeats several times in the others' iteration. */
static void align_periods(const struct trace *trace, struct trace_period *periods)
{
    size_t longest = 0;

    for (size_t i = 0; i < trace->traced_count; i++)
        longest = periods[i].length > periods[longest].length ? i : longest;
    for (size_t i = 0; i < trace->traced_count; i++) {
        if (!periods[i].starts || periods[i].length >= periods[longest].length)
            continue;

        const size_t times = repeats_in_iteration(trace, periods, i, longest);

        if (times > 1 && times <= periods[i].repeats)
            repeats_lengthen(&periods[i], times);
    }
}

static bool choose_among_repeats(struct trace *trace)
{
    struct trace_period *periods = array_create(trace->traced_count, sizeof *periods);
    bool ok = periods != NULL;

    for (size_t i = 0; ok && i < trace->traced_count; i++)
        ok = !is_undecided(&trace->ranks[i]) || rank_find_period(&trace->ranks[i], &periods[i]);
    for (size_t i = 0; ok && i < trace->traced_count; i++) {
        if (periods[i].starts && trace->ranks[i].timing >= TIMING_CALLS)
            repeats_follow_bursts(&periods[i], &trace->ranks[i]);
    }
    ok = ok && drop_short_ranks(trace, periods);
    if (ok)
        align_periods(trace, periods);
    for (size_t i = 0; periods && i < trace->traced_count; i++) {
        ok = ok && (!periods[i].starts || rank_keep_typical_repeat(&trace->ranks[i], &periods[i]));
        free(periods[i].starts);
    }
    free(periods);
    return ok;
}

static uint64_t total_count(const struct trace_rank *rank)
{
    uint64_t count = 0;

    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++)
        count += rank->counts[kind];
    return count;
}

static bool is_busier(const struct trace_rank *rank, const struct trace_rank *other)
{
    if (rank->call_count != other->call_count)
        return rank->call_count > other->call_count;
    return total_count(rank) > total_count(other);
}

/* Ranks without calls are dropped, unless all are so. Their notes go straight to the trace's. */
static void choose_lead(struct trace *trace)
{
    size_t kept = 0;
    size_t lead = 0;

    for (size_t i = 0; i < trace->traced_count; i++)
        lead = is_busier(&trace->ranks[i], &trace->ranks[lead]) ? i : lead;
    for (size_t i = 0; i < trace->traced_count; i++) {
        struct trace_rank *rank = &trace->ranks[i];

        if (i == lead)
            trace->lead = &trace->ranks[kept];
        if (i == lead || rank->call_count > 0) {
            trace->ranks[kept++] = *rank;
            continue;
        }
        for (size_t k = 0; k < rank->notes.count; k++)
            notes_add(trace->notes, "%s", rank->notes.lines[k]);
        rank_clear(rank);
    }
    trace->traced_count = kept;
}

bool trace_choose_iterations(struct trace *trace)
{
    if (!share_shortest(trace) || !choose_among_steps(trace) || !choose_among_repeats(trace))
        return false;
    choose_lead(trace);
    return true;
}
