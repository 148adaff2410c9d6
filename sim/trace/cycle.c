#include "sim/trace/cycle.h"

#include "common/base/array.h"
#include "common/base/random.h"
#include "sim/trace/period.h"

#include <stdlib.h>

/*
 * Shares of the most that a stream carries in any step. Sizes vary with the batch, so a step is
 * unlike another only if it is below: the first, in a pattern that comes twice; the second; or the
 * third, where the steps also differ in their numbers of calls.
 */
#define RHYTHMIC_SHARE 0.5
#define GROSS_SHARE 0.1
#define CLOSE_SHARE 0.9

/* What one kind of collective moves on one group. */
struct stream {
    uint64_t hash;
    double step_bytes; /* in the step at hand */
    double most_bytes; /* in any step */
};

struct finder {
    const struct trace_rank *rank;
    uint64_t tiny_bytes;
    struct map streams;
    uint64_t *digests; /* by step */
    size_t *borders;   /* by step */
};

static struct stream *stream_of(struct finder *finder, const struct trace_call *call)
{
    const uint64_t hash = random_mix(call->group, call->kind);
    struct stream *stream = map_get(&finder->streams, &hash, sizeof hash);

    if (stream)
        return stream;
    stream = calloc(1, sizeof *stream);
    if (!stream || !map_put(&finder->streams, &hash, sizeof hash, stream)) {
        free(stream);
        return NULL;
    }
    stream->hash = hash;
    return stream;
}

/* Steps get one digest if they use the same streams, each on the same side of that share. */
static bool digest_step(struct finder *finder, size_t index, double share)
{
    const struct trace_call *calls = finder->rank->calls + finder->rank->steps[index].first;
    const size_t count = finder->rank->steps[index].count;

    finder->digests[index] = 0;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = stream_of(finder, &calls[i]);

        if (!stream)
            return false;
        stream->step_bytes += calls[i].bytes >= finder->tiny_bytes ? (double)calls[i].bytes : 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = stream_of(finder, &calls[i]);

        if (!stream || stream->step_bytes == 0)
            continue;
        if (stream->step_bytes > stream->most_bytes)
            stream->most_bytes = stream->step_bytes;
        finder->digests[index] +=
            random_mix(stream->hash, stream->step_bytes > share * stream->most_bytes);
        stream->step_bytes = 0;
    }
    return true;
}

/* Gives whether they differ. */
static bool mix_in_counts(struct finder *finder)
{
    const struct trace_rank *rank = finder->rank;
    size_t first_count = 0;
    bool differ = false;

    for (size_t i = 0; i < rank->step_count; i++) {
        size_t count = 0;

        for (size_t k = 0; k < rank->steps[i].count; k++)
            count += rank->calls[rank->steps[i].first + k].bytes >= finder->tiny_bytes;
        finder->digests[i] += count;
        first_count = i == 0 ? count : first_count;
        differ = differ || count != first_count;
    }
    return differ;
}

static int compare_digests(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a;
    const uint64_t right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

/*
 * The shortest period of the digests (Knuth, Morris and Pratt), or 0 if some kind of step comes
 * only once. It leaves them sorted.
 */
static size_t confirmed_period(const struct finder *finder)
{
    const size_t count = finder->rank->step_count;
    uint64_t *digests = finder->digests;
    size_t *borders = finder->borders;
    size_t border = 0;

    for (size_t i = 1; i < count; i++) {
        while (border > 0 && digests[i] != digests[border])
            border = borders[border - 1];
        border += digests[i] == digests[border];
        borders[i] = border;
    }
    qsort(digests, count, sizeof *digests, compare_digests);
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || digests[i - 1] != digests[i]) &&
            (i + 1 == count || digests[i + 1] != digests[i]))
            return 0;
    }
    return count - border;
}

static bool digest_steps(struct finder *finder, double share)
{
    for (size_t i = 0; i < finder->rank->step_count; i++) {
        if (!digest_step(finder, i, share))
            return false;
    }
    return true;
}

static size_t find_cycle(struct finder *finder)
{
    const size_t count = finder->rank->step_count;

    /* The first pass only learns the most that each stream carries. */
    if (!digest_steps(finder, 0) || !digest_steps(finder, RHYTHMIC_SHARE))
        return 0;

    const bool counts_differ = mix_in_counts(finder);
    size_t period = confirmed_period(finder);

    if (period > 0 && 2 * period <= count)
        return period;
    if (!digest_steps(finder, GROSS_SHARE))
        return 0;
    mix_in_counts(finder);
    period = confirmed_period(finder);
    /* One odd step may send the same in other pieces, as DDP's does before it forms its buckets. */
    if (period == 0 && counts_differ) {
        if (!digest_steps(finder, CLOSE_SHARE))
            return 0;
        period = confirmed_period(finder);
    }
    return period > 0 ? period : count;
}

size_t rank_find_cycle(const struct trace_rank *rank)
{
    struct finder finder = {.rank = rank,
                            .tiny_bytes = rank_tiny_bytes(rank),
                            .digests = array_create(rank->step_count, sizeof *finder.digests),
                            .borders = array_create(rank->step_count, sizeof *finder.borders)};
    const size_t cycle = finder.digests && finder.borders ? find_cycle(&finder) : 0;
    struct stream *stream;

    MAP_FOR_EACH(stream, &finder.streams) {
        free(stream);
    }
    map_clear(&finder.streams);
    free(finder.digests);
    free(finder.borders);
    return cycle;
}
