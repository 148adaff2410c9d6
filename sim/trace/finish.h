/* Takes the ranks that readers have added through the remaining steps that trace.h lists. */
#pragma once

#include "sim/trace/trace.h"

bool trace_finish(struct trace *trace, struct error *error);
