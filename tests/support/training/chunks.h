/* How far chunks get on a group's connections, while its collective is unfinished. */
#pragma once

#include "tests/support/training/state.h"

/* Moves all that can have moved by the job's present time. */
void model_chunks_settle(struct model_group *group, int64_t now_ns);

/* All ranks have begun. The slowness of the slowest connection that has chunks left. */
double model_chunks_slowness(const struct model_group *group);

/* The collective has ended. */
void model_chunks_finish(const struct model_group *group);
