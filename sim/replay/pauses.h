/* Finds where a job paused, so that its replay must stop too (docs/traces.md). */
#pragma once

#include "sim/replay/usual_iteration.h"

/* The times at which jobs began and ceased to send, in order. */
struct pause_edges {
    double *times_ns;
    size_t count;
    size_t capacity;
};

/* Sets `starts[i]` where the job's collective i follows a pause. False when memory runs out. */
bool pauses_mark(const struct history_job *job, const struct cycle *cycle,
                 const struct usual_iteration *usual, const struct pause_edges *edges,
                 bool *starts);
