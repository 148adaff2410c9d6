/* Choosing the one iteration that a job will repeat. */
#pragma once

#include "sim/trace/trace.h"

/*
 * Cuts each rank's calls down to those of a typical iteration, with times that count from its
 * start, and sets the trace's lead. A rank whose file ends too soon is dropped. False when memory
 * runs out.
 */
bool trace_choose_iterations(struct trace *trace);
