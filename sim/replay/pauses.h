/* Finds where a job paused for so long that its replay must stop too (docs/recording.md). */
#pragma once

#include "sim/replay/history.h"

/*
 * Splits the job's collectives into the stretches between its long pauses. The result has each
 * one's length at the index of its first. The caller frees it. NULL when memory runs out.
 */
size_t *pauses_split(const struct history_job *job);
