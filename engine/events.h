/*
 * Takes events, and calls the policy when a decision is due. Those of collectives and counters are
 * declared in engine.h. These are the two that only a transfer has.
 */
#pragma once

#include "engine/state.h"

void events_start_transfer(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns);

/* The transfer has done so much work, in seconds at solo speed, since it started. */
void events_report_transfer(struct engine *engine, struct engine_communicator *communicator,
                            double done_s, int64_t now_ns);
