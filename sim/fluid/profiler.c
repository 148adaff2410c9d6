#include "sim/fluid/profiler.h"

#include "common/base/array.h"

#include <stdlib.h>

static void add_span(void *context, const struct span *span)
{
    struct profiler *profiler = context;
    struct profile *profile = &profiler->profiles[span->job];
    const double length_s = clock_seconds(span->end_ns - span->begin_ns);

    if (span->kind == SPAN_COMPUTE) {
        profile->compute_s += length_s;
        return;
    }

    const struct burst burst = {clock_seconds(span->begin_ns), clock_seconds(span->end_ns),
                                span->speed};

    profiler->lacks_memory |=
        !ARRAY_APPEND(profile->bursts, profile->burst_capacity, profile->burst_count, burst);
    profile->sending_s += length_s * span->speed;
}

bool profiler_start(struct profiler *profiler, size_t job_count)
{
    *profiler = (struct profiler){
        .observer = {.span = add_span, .context = profiler},
        .profiles = array_create(job_count, sizeof *profiler->profiles),
    };
    profiler->count = profiler->profiles ? job_count : 0;
    return profiler->profiles;
}

/* By link, and on one link the heaviest first. */
static int compare_loads(const void *left, const void *right)
{
    const struct link_load *a = left;
    const struct link_load *b = right;

    if (a->link != b->link)
        return a->link < b->link ? -1 : 1;
    return (a->share < b->share) - (a->share > b->share);
}

static bool merge_loads(struct profile *profile, const struct routed_traffic *routed, size_t count)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += routed[i].contended_count;
    profile->loads = array_create(total, sizeof *profile->loads);
    if (!profile->loads)
        return false;
    total = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < routed[i].contended_count; k++)
            profile->loads[total++] = routed[i].loads[k];
    }
    qsort(profile->loads, total, sizeof *profile->loads, compare_loads);
    for (size_t i = 0; i < total; i++) {
        if (i == 0 || profile->loads[i].link != profile->loads[profile->load_count - 1].link)
            profile->loads[profile->load_count++] = profile->loads[i];
    }
    return true;
}

bool profiler_finish(struct profiler *profiler, const struct scenario *scenario,
                     const struct traffic_map *map, const struct job_result *results)
{
    for (size_t i = 0; i < profiler->count; i++) {
        struct profile *profile = &profiler->profiles[i];

        profile->period_s = results[i].iterations > 0 ? results[i].iteration_s : 0;
        profile->jitter_s = profile->compute_s * scenario->jobs[i].jitter;
        if (!merge_loads(profile, map->of_job[i], scenario->jobs[i].traffic_count))
            return false;
    }
    return !profiler->lacks_memory;
}

void profiler_clear(struct profiler *profiler)
{
    for (size_t i = 0; i < profiler->count; i++) {
        free(profiler->profiles[i].bursts);
        free(profiler->profiles[i].loads);
    }
    free(profiler->profiles);
    *profiler = (struct profiler){0};
}
