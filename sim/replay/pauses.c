#include "sim/replay/pauses.h"

#include "common/base/clock.h"
#include "sim/replay/cycle.h"

#include <math.h>
#include <stdlib.h>

/* A long gap in so many iterations is the job's compute, which may vary by this much. */
#define MANY_ITERATIONS 10
#define COMPUTE_SPREAD 1.5

/* In fewer it may as well be a pause, so it must be all but the same in each. */
#define REGULAR_SPREAD 1.1

/* Another job can come and go within this, however long the first one runs. */
#define LONG_PAUSE_NS (5 * SECOND_NS)

/* A shorter pause is a checkpoint, unless it lasts this long and this part of the work before. */
#define MIN_PAUSE_NS SECOND_NS
#define MIN_PAUSE_FRACTION 0.5

/* Within one iteration, or between it and the next. */
static int64_t longest_gap_ns(const struct cycle *cycle, size_t sample)
{
    const struct history_collective *first = cycle->places[0].samples[sample];
    int64_t busy_until_ns = 0;
    int64_t gap_ns = 0;

    for (size_t place = 1; place < cycle->place_count; place++) {
        if (cycle->places[place].samples[sample] < first)
            first = cycle->places[place].samples[sample];
    }
    for (size_t i = 0; i < cycle->place_count; i++) {
        busy_until_ns = clock_later(busy_until_ns, first[i].done_ns);
        gap_ns = clock_later(gap_ns, first[i + 1].ready_ns - busy_until_ns);
    }
    return gap_ns;
}

/* The replay of a job that does not repeat keeps every gap. */
static int64_t find_usual_gap_ns(const struct cycle *cycle)
{
    double min_ns = INFINITY;
    double mean_ns = 0;

    if (!cycle->repeats)
        return NEVER_NS;
    for (size_t k = 0; k < cycle->sample_count; k++) {
        const double gap_ns = (double)longest_gap_ns(cycle, k);

        min_ns = fmin(min_ns, gap_ns);
        mean_ns += gap_ns / (double)cycle->sample_count;
    }
    if (cycle->sample_count >= MANY_ITERATIONS)
        return (int64_t)(COMPUTE_SPREAD * mean_ns);
    return cycle->sample_count > 1 ? (int64_t)(REGULAR_SPREAD * min_ns) : 0;
}

static size_t count_before_pause(const struct history_collective *collectives, size_t count,
                                 int64_t usual_gap_ns)
{
    int64_t busy_until_ns = collectives[0].done_ns;

    for (size_t i = 1; i < count; i++) {
        /* While nothing recorded it, the job most likely ran on. */
        const int64_t outage_ns =
            collectives[i].pattern->outage_ns - collectives[i - 1].pattern->outage_ns;
        const int64_t gap_ns = collectives[i].ready_ns - busy_until_ns - clock_later(outage_ns, 0);
        const double work_ns = (double)(busy_until_ns - collectives[0].ready_ns);

        if (gap_ns > clock_later(usual_gap_ns, MIN_PAUSE_NS) &&
            (gap_ns > LONG_PAUSE_NS || (double)gap_ns > MIN_PAUSE_FRACTION * work_ns))
            return i;
        busy_until_ns = clock_later(busy_until_ns, collectives[i].done_ns);
    }
    return count;
}

static bool split_stretch(const struct history_job *job, size_t first, size_t *counts)
{
    const struct history_job stretch = {.collectives = job->collectives + first,
                                        .count = counts[first]};
    struct cycle cycle = {0};

    /* Most have no long gap at all, and are spared the search for their iteration. */
    if (count_before_pause(stretch.collectives, stretch.count, 0) == stretch.count)
        return true;

    const bool is_found = cycle_find(&cycle, &stretch);
    const int64_t usual_gap_ns = is_found ? find_usual_gap_ns(&cycle) : NEVER_NS;

    cycle_clear(&cycle);
    for (size_t i = first, end = first + stretch.count; i < end; i += counts[i])
        counts[i] = count_before_pause(job->collectives + i, end - i, usual_gap_ns);
    return is_found;
}

/* A part may have another iteration than the whole, so each is looked at again. */
size_t *pauses_split(const struct history_job *job)
{
    size_t *counts = calloc(job->count, sizeof *counts);

    if (!counts)
        return NULL;
    counts[0] = job->count;
    for (size_t first = 0; first < job->count;) {
        const size_t count = counts[first];

        if (!split_stretch(job, first, counts)) {
            free(counts);
            return NULL;
        }
        if (counts[first] == count)
            first += count;
    }
    return counts;
}
