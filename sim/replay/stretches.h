/* Splits a job at its pauses and changes of phase, into stretches that each repeat one iteration.
 */
#pragma once

#include "sim/replay/pauses.h"

/*
 * The result is true at the first collective of each stretch, and just after the job's last. The
 * caller frees it. NULL when memory runs out.
 */
bool *stretches_find(const struct history_job *job, const struct pause_edges *edges);

/*
 * Fills a zeroed list from the stretches that each job shows by itself. The caller frees its times.
 * False when memory runs out.
 */
bool stretches_find_edges(struct pause_edges *edges, const struct history *history);

/* The one that begins at the job's collective `first`. It borrows from the job. */
struct history_job stretches_get(const struct history_job *job, const bool *starts, size_t first);
