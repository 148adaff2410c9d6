/*
 * A rehearsal keeps a scenario's cluster running, and injects the faults that standard input names
 * (docs/rehearsal.md). Its scheduler runs outside the sandbox, where commands and Prometheus reach
 * it. The caller must have one thread.
 */
#pragma once

#include "sim/scenario/scenario.h"
#include "testbed/options.h"

/*
 * Lifts the scenario's duration, and returns at `quit`, SIGINT, SIGTERM or SIGHUP, with nothing
 * left behind. Those signals stay blocked.
 */
bool rehearsal_run(const struct testbed_options *options, struct scenario *scenario,
                   const char *policy, uint64_t seed, struct error *error);
