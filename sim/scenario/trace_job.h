/*
 * Makes a job's groups and steps from a trace (docs/traces.md).
 *
 * A measured collective lasts as long as its bytes need plus as long as it waits for the slowest
 * rank. Only the first part depends on the fabric, so only that is left to the simulator. It is
 * taken to be the bytes that leave a host over the best rate that the trace shows.
 */
#pragma once

#include "sim/scenario/scenario.h"
#include "sim/trace/trace.h"

/* Hosts have this many GPUs more often than any other number. */
#define USUAL_GPUS_PER_HOST 8

/* That best rate, or 0 where nothing timed leaves a host. `ranks` serves a trace with none. */
double trace_shown_bps(const struct trace *trace, uint32_t ranks, uint32_t gpus_per_host);

/* Whether it lacks the times of its kernels, so that the length of an iteration can be given. */
bool trace_takes_iteration_time(const struct trace *trace);

/*
 * The job must have been placed. `iteration_ns` serves a trace that takes one, and may be 0.
 * What is assumed goes into the scenario's notes.
 */
bool job_add_trace(struct scenario *scenario, struct scenario_job *job, const struct trace *trace,
                   int64_t iteration_ns, struct error *error);
