/*
 * Has one pattern balanced at a time, against all others as they stand. Where its subflows are too
 * few to be spread evenly, and their transport can, it tries more of them.
 *
 * A plan borrows its connections' choices, so a change to any of those drops it.
 */
#pragma once

#include "engine/steering/state.h"

void plan_begin(struct steering *steering, struct steering_pattern *pattern);

/* Goes on with the plan while the budget lasts. When it ends, it orders its moves. */
void plan_work(struct steering *steering, int64_t *budget, int64_t now_ns);
