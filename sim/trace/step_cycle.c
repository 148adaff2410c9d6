#include "sim/trace/step_cycle.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "model/period/period.h"
#include "sim/trace/repeats.h"

#include <stdlib.h>

/*
 * Shares of the most that a stream carries in any step, below which a step counts as light. Sizes
 * vary with the batch, so all but the last part steps only in a pattern that comes twice, or where
 * the steps also differ in their numbers of calls.
 */
#define CLOSE_SHARE 0.9
#define LOOSE_SHARE 0.5
#define GROSS_SHARE 0.1

/* What one kind of collective moves on one group. */
struct stream {
    uint64_t hash;
    double step_bytes; /* in the step at hand */
    double max_bytes;  /* in any step */
};

struct finder {
    const struct trace_rank *rank;
    uint64_t tiny_bytes;
    struct map streams;
    uint64_t *hashes; /* by step */
    size_t *counts;   /* by step, of the calls that are not tiny */
    size_t *scratch;  /* by step */
};

static struct stream *stream_of(struct finder *finder, const struct trace_call *call)
{
    const uint64_t hash = random_mix(call->group, call->kind);
    struct stream *stream = map_get_or_add(&finder->streams, &hash, sizeof hash, sizeof *stream);

    if (stream)
        stream->hash = hash;
    return stream;
}

/* Steps get one hash if they use the same streams, each on the same side of that share. */
static bool hash_step(struct finder *finder, size_t index, double share)
{
    const struct trace_call *calls = finder->rank->calls + finder->rank->steps[index].first;
    const size_t count = finder->rank->steps[index].count;

    finder->hashes[index] = finder->counts[index] = 0;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = stream_of(finder, &calls[i]);

        if (!stream)
            return false;
        if (calls[i].bytes < finder->tiny_bytes)
            continue;
        stream->step_bytes += (double)calls[i].bytes;
        finder->counts[index]++;
    }
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = stream_of(finder, &calls[i]);

        if (!stream || stream->step_bytes == 0)
            continue;
        if (stream->step_bytes > stream->max_bytes)
            stream->max_bytes = stream->step_bytes;
        finder->hashes[index] +=
            random_mix(stream->hash, stream->step_bytes > share * stream->max_bytes);
        stream->step_bytes = 0;
    }
    return true;
}

/* Whether the steps differ in their numbers of calls, with the tiny ones and without. */
static bool counts_differ(const struct finder *finder)
{
    const struct trace_rank *rank = finder->rank;
    bool differ[2] = {false, false};

    for (size_t i = 1; i < rank->step_count; i++) {
        differ[0] = differ[0] || rank->steps[i].count != rank->steps[0].count;
        differ[1] = differ[1] || finder->counts[i] != finder->counts[0];
    }
    return differ[0] && differ[1];
}

static int compare_hashes(const void *a, const void *b)
{
    return compare_unsigned(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool are_alike(const void *hashes, size_t a, size_t b)
{
    return ((const uint64_t *)hashes)[a] == ((const uint64_t *)hashes)[b];
}

/* The period of the hashes, or 0 if some kind of step comes only once. It leaves them sorted. */
static size_t confirmed_period(const struct finder *finder)
{
    const size_t count = finder->rank->step_count;
    uint64_t *hashes = finder->hashes;
    const size_t length =
        period_of_whole((struct period_sequence){hashes, count, are_alike}, finder->scratch);

    qsort(hashes, count, sizeof *hashes, compare_hashes);
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || hashes[i - 1] != hashes[i]) &&
            (i + 1 == count || hashes[i + 1] != hashes[i]))
            return 0;
    }
    return length;
}

/* Sets `period` as confirmed_period() gives it. */
static bool try_share(struct finder *finder, double share, bool uses_counts, size_t *period)
{
    for (size_t i = 0; i < finder->rank->step_count; i++) {
        if (!hash_step(finder, i, share))
            return false;
        finder->hashes[i] += uses_counts ? finder->counts[i] : 0;
    }
    *period = confirmed_period(finder);
    return true;
}

static size_t find_cycle(struct finder *finder)
{
    const double shares[] = {CLOSE_SHARE, LOOSE_SHARE, GROSS_SHARE};
    const size_t count = finder->rank->step_count;
    size_t period = 0;

    /* The first pass only counts calls, and learns the most that each stream carries. */
    if (!try_share(finder, 0, false, &period))
        return 0;

    const bool uses_counts = counts_differ(finder);

    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        if (!try_share(finder, shares[i], uses_counts, &period))
            return 0;
        if (period > 0 && 2 * period <= count)
            return period;
    }
    /* One odd step may send the same in other pieces, as DDP's does before it forms its buckets. */
    if (period == 0 && uses_counts && !try_share(finder, CLOSE_SHARE, false, &period))
        return 0;
    return period > 0 ? period : count;
}

size_t rank_find_cycle(const struct trace_rank *rank)
{
    struct finder finder = {.rank = rank,
                            .tiny_bytes = rank_tiny_bytes(rank),
                            .hashes = array_create(rank->step_count, sizeof *finder.hashes),
                            .counts = array_create(rank->step_count, sizeof *finder.counts),
                            .scratch = array_create(rank->step_count + 1, sizeof *finder.scratch)};
    const size_t cycle = finder.hashes && finder.counts && finder.scratch ? find_cycle(&finder) : 0;

    map_free_values(&finder.streams);
    free(finder.hashes);
    free(finder.counts);
    free(finder.scratch);
    return cycle;
}
