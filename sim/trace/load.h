/* Reads a trace of any format from a file or a folder. */
#pragma once

#include "sim/trace/trace.h"

/* The format of a file that has just been opened, or NULL. */
const struct trace_format *trace_format_of(const struct source *source);

/* After these, call trace_clear() whether or not they succeed. The path must outlive the trace. */
bool trace_read(struct trace *trace, struct source *source, struct error *error);

/* A file, or a folder with the files of one job's ranks. */
bool trace_load(struct trace *trace, const char *path, struct error *error);
