/* Finds where a job turned to other work than its usual iteration (docs/traces.md). */
#pragma once

#include "sim/replay/usual_iteration.h"

/*
 * Sets `starts[i]` where the job's collective i begins another phase, or follows one. It has room
 * for one more than the job has. False when memory runs out.
 */
bool phases_mark(const struct history_job *job, const struct cycle *cycle,
                 const struct usual_iteration *usual, bool *starts);
