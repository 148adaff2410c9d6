#include "sim/replay/phases.h"

/* Sizes vary by this factor within a phase, as experts' all-to-alls do. */
#define SIZE_TOLERANCE 1.5

/* Compute varies by this factor on a busy host. Twice or half the rate is another phase. */
#define TIME_TOLERANCE 1.75

/* Anything shorter is a warm-up or a run of bad luck, and too short to show a period of its own. */
#define MIN_PHASE_ITERATIONS 4
#define MIN_PHASE_COLLECTIVES 10

/* One or two usual iterations may be a part of the other phase's. So many in a row end it. */
#define SETTLED_ITERATIONS 3

struct search {
    const struct history_job *job;
    const struct usual_iteration *usual;
    struct map known; /* the cycle's streams and kinds */
};

static uint64_t key_of(const struct history_collective *collective)
{
    return (uint64_t)collective->pattern->stream << 32 | collective->pattern->kind;
}

static bool differ(double a, double b, double tolerance)
{
    return a > tolerance * b || b > tolerance * a;
}

/* A pause just before or just after them is not theirs, so the time must be odd both ways. */
static bool has_other_rate(const struct search *search, size_t first, size_t count)
{
    const struct history_collective *own = search->job->collectives + first;
    const bool is_last = first + count == search->job->count;

    return (first == 0 ||
            differ(usual_iteration_time_ratio(search->usual, own - 1, count), 1, TIME_TOLERANCE)) &&
           (is_last ||
            differ(usual_iteration_time_ratio(search->usual, own, count), 1, TIME_TOLERANCE));
}

static bool is_unusual(const struct search *search, size_t first, size_t count)
{
    const struct history_collective *own = search->job->collectives + first;
    const double usual_bytes = search->usual->bytes * (double)count / (double)search->usual->count;
    const double bytes = history_bytes(own, count);
    double known_bytes = 0;

    for (size_t i = 0; i < count; i++) {
        const uint64_t key = key_of(&own[i]);

        known_bytes += map_get(&search->known, &key, sizeof key) ? (double)own[i].bytes : 0;
    }
    return differ(bytes, usual_bytes, SIZE_TOLERANCE) ||
           differ(bytes, known_bytes, SIZE_TOLERANCE) || has_other_rate(search, first, count);
}

/* Goes through the job an iteration's length at a time, from the collective at `offset`. */
static void mark(const struct search *search, size_t offset, bool *starts)
{
    const size_t length = search->usual->count;
    const size_t total = search->job->count;

    for (size_t first = offset, end; first + length <= total; first = end) {
        size_t unusual_count = 0;

        end = first + length;
        if (!is_unusual(search, first, length))
            continue;
        for (size_t i = first; i + length <= total && i < end + SETTLED_ITERATIONS * length;
             i += length) {
            if (is_unusual(search, i, length)) {
                unusual_count += length;
                end = i + length;
            }
        }
        if (unusual_count < MIN_PHASE_COLLECTIVES ||
            unusual_count < MIN_PHASE_ITERATIONS * length ||
            !is_unusual(search, first, end - first))
            continue;
        /* What is left at either end of the job is too short to stand alone. */
        starts[first < SETTLED_ITERATIONS * length ? 0 : first] = true;
        starts[total - end < SETTLED_ITERATIONS * length ? total : end] = true;
    }
}

bool phases_mark(const struct history_job *job, const struct cycle *cycle,
                 const struct usual_iteration *usual, bool *starts)
{
    struct search search = {.job = job, .usual = usual};
    bool ok = true;

    for (size_t i = 0; ok && i < cycle->place_count; i++) {
        const uint64_t key = key_of(&cycle->firsts[0][i]);

        ok = map_set(&search.known, &key, sizeof key, &search);
    }
    if (ok)
        mark(&search, (size_t)(cycle->firsts[0] - job->collectives) % usual->count, starts);
    map_clear(&search.known);
    return ok;
}
