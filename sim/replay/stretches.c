#include "sim/replay/stretches.h"

#include "common/base/array.h"
#include "sim/replay/phases.h"

#include <stdlib.h>

/*
 * A part may have another iteration than the whole, so each is looked at again. The time stays
 * linear since that ends at some depth. The search for phases ends first, to leave room for pauses.
 */
#define MAX_PHASE_DEPTH 16
#define MAX_DEPTH 24

struct history_job stretches_get(const struct history_job *job, const bool *starts, size_t first)
{
    struct history_job stretch = *job;

    stretch.collectives += first;
    stretch.count = 1;
    while (!starts[first + stretch.count])
        stretch.count++;
    return stretch;
}

static bool is_whole(const struct history_job *job, const bool *starts)
{
    return stretches_get(job, starts, 0).count == job->count;
}

/*
 * Phases come first, since every gap of a slow one would pass for a pause. A job that does not
 * repeat is replayed as it was, with all of both.
 */
static bool mark(const struct history_job *job, const struct pause_edges *edges, int depth,
                 bool *starts)
{
    struct cycle cycle = {0};
    struct usual_iteration usual;
    bool ok = cycle_find(&cycle, job);

    if (ok && cycle.repeats)
        ok = usual_iteration_measure(&usual, &cycle) &&
             (depth >= MAX_PHASE_DEPTH || phases_mark(job, &cycle, &usual, starts)) &&
             (!is_whole(job, starts) || pauses_mark(job, &cycle, &usual, edges, starts));
    cycle_clear(&cycle);
    return ok;
}

static bool split(const struct history_job *job, const struct pause_edges *edges, int depth,
                  bool *starts)
{
    bool ok = mark(job, edges, depth, starts);

    if (is_whole(job, starts) || depth == MAX_DEPTH)
        return ok;
    for (size_t first = 0; ok && first < job->count;) {
        const struct history_job part = stretches_get(job, starts, first);

        ok = split(&part, edges, depth + 1, starts + first);
        first += part.count;
    }
    return ok;
}

bool *stretches_find(const struct history_job *job, const struct pause_edges *edges)
{
    bool *starts = calloc(job->count + 1, sizeof *starts);

    if (!starts)
        return NULL;
    starts[0] = starts[job->count] = true;
    if (split(job, edges, 0, starts))
        return starts;
    free(starts);
    return NULL;
}

bool stretches_find_edges(struct pause_edges *edges, const struct history *history)
{
    bool ok = true;

    for (size_t j = 0; ok && j < history->job_count; j++) {
        const struct history_job *job = &history->jobs[j];
        bool *starts = stretches_find(job, &(struct pause_edges){0});

        ok = starts != NULL;
        for (size_t i = 0; ok && i < job->count; i++) {
            if (starts[i] || starts[i + 1])
                ok = ARRAY_APPEND(edges->times_ns, edges->capacity, edges->count,
                                  (double)job->collectives[i].ready_ns);
        }
        free(starts);
    }
    if (ok)
        qsort(edges->times_ns, edges->count, sizeof *edges->times_ns, array_compare_doubles);
    return ok;
}
