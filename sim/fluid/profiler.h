/* Makes the true profiles that an oracle policy is given, by watching each job rehearse. */
#pragma once

#include "engine/baselines/profile.h"
#include "sim/fluid/observer.h"
#include "sim/fluid/traffic_map.h"
#include "sim/results/results.h"

struct profiler {
    struct observer observer; /* for the rehearsal */
    struct profile *profiles; /* by job */
    size_t count;
    bool lacks_memory;
};

/* The profiler may not move afterwards. Call profiler_clear() whether or not it succeeds. */
bool profiler_start(struct profiler *profiler, size_t job_count);

/* Completes the profiles, from the results of the rehearsal. */
bool profiler_finish(struct profiler *profiler, const struct scenario *scenario,
                     const struct traffic_map *map, const struct job_result *results);
void profiler_clear(struct profiler *profiler);
