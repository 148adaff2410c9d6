/* Writes a job's timeline in Chrome's trace-event format, which Perfetto opens. */
#pragma once

#include "common/base/error.h"
#include "common/wire/timeline.h"

#include <stdio.h>

/* `head` is the first part. What the trace lacks is said in it, and also on `notes`. */
bool timeline_trace_write(const struct timeline_part *head, const struct timeline_track *tracks,
                          size_t track_count, FILE *stream, FILE *notes, struct error *error);
