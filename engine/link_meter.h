/*
 * A link's capacity is only what somebody wrote down, until jobs are seen to be held back by it. So
 * the engine plans without a link at first, and lets collectives overload it. If they then lose the
 * time that its capacity implies, it is CONFIRMED. If it carries more, it is raised (raise.h).
 */
#pragma once

#include "engine/state.h"

/*
 * Call before a collective begins, and at each report of its work, before anything else changes.
 * Work is what it has done since its last report, and what it was expected to do.
 */
void link_meter_note(struct engine *engine, const struct engine_pattern *pattern, double done_s,
                     double expected_s);

/* Call once an event has been taken. Confirms or raises the pattern's links, which may regroup. */
void link_meter_judge(struct engine *engine, const struct engine_pattern *pattern);
