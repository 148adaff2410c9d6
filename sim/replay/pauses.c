#include "sim/replay/pauses.h"

#include "common/base/clock.h"

#include <math.h>
#include <stdlib.h>

/* A slow iteration may leave a gap of two or three usual ones. A longer gap is a pause. */
#define PAUSE_ITERATIONS 4

/* Another job can come and go within this, so with long iterations a less unusual gap will do. */
#define LONG_PAUSE_NS (5 * SECOND_NS)
#define LONG_PAUSE_GAPS 2.5

/*
 * A busy host stalls a job for up to this long. To replay through stalls changes little, unless
 * they take this part of the job's time, or another job begins or ceases to send in one.
 */
#define MAX_STALL_NS SECOND_NS
#define MAX_STALL_FRACTION 0.1

/* An iteration that is mostly so many shorter ones is the time between two checkpoints. */
#define MIN_INNER_ITERATIONS 10
#define MIN_INNER_FRACTION 0.8

/* Whether an edge lies before, within or after the gap that leads to a collective. */
static int compare_with_gap(const void *key, const void *edge)
{
    const struct history_collective *next = key;
    const double edge_ns = *(const double *)edge;

    return (edge_ns <= (double)(next->ready_ns - next->gap_ns)) -
           (edge_ns >= (double)next->ready_ns);
}

static bool has_edge(const struct pause_edges *edges, const struct history_collective *next)
{
    return edges->count > 0 &&
           bsearch(next, edges->times_ns, edges->count, sizeof *edges->times_ns, compare_with_gap);
}

/* A cycle replays checkpoints of one length. Those that vary are pauses in its inner iteration. */
static bool find_inner_iteration(const struct cycle *cycle, struct usual_iteration *usual)
{
    const struct history_job iteration = {.collectives = cycle->firsts[0],
                                          .count = cycle->place_count};
    struct cycle inner = {0};

    if (usual->is_gap_regular)
        return true;

    bool ok = cycle_find(&inner, &iteration);
    const double held_count = (double)(inner.sample_count * inner.place_count);

    if (ok && inner.sample_count >= MIN_INNER_ITERATIONS &&
        held_count >= MIN_INNER_FRACTION * (double)iteration.count)
        ok = usual_iteration_measure(usual, &inner);
    cycle_clear(&inner);
    return ok;
}

bool pauses_mark(const struct history_job *job, const struct cycle *cycle,
                 const struct usual_iteration *usual, const struct pause_edges *edges, bool *starts)
{
    const struct history_collective *all = job->collectives;
    struct usual_iteration finest = *usual;
    double stalled_ns = 0;

    if (!find_inner_iteration(cycle, &finest))
        return false;

    const int64_t max_gap_ns =
        (int64_t)fmin(PAUSE_ITERATIONS * finest.iteration_ns,
                      fmax(LONG_PAUSE_NS, LONG_PAUSE_GAPS * finest.longest_gap_ns));

    for (size_t i = 1; i < job->count; i++) {
        if (all[i].gap_ns > max_gap_ns && all[i].gap_ns <= MAX_STALL_NS)
            stalled_ns += (double)all[i].gap_ns;
    }

    /* A short gap in each outer iteration is as likely a forward pass as a checkpoint. */
    const bool do_stalls_matter =
        finest.count == usual->count &&
        stalled_ns > MAX_STALL_FRACTION * (double)(all[job->count - 1].ready_ns - all->ready_ns);

    for (size_t i = 1; i < job->count; i++)
        starts[i] = all[i].gap_ns > max_gap_ns &&
                    (all[i].gap_ns > MAX_STALL_NS || do_stalls_matter || has_edge(edges, &all[i]));
    return true;
}
