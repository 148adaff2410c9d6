/* What launchers, loggers and NCCL itself put in front of a line: a rank's label, and the time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct line_time {
    int64_t ns; /* since some fixed moment, or since midnight; -1 where there is none */
    int64_t tick_ns;
};

/* The number in a label such as srun's "3: ", "[rank3]:" or mpirun's "[1,3]<stdout>:"; or -1. */
int64_t line_label(const char *prefix, size_t length);

/* The last in the text, as "2026-01-05 10:00:00.123", "10:00:00", "1767607200.5" or "[12.5]". */
struct line_time line_time(const char *text, size_t length);

/* Where a name starts, which is later if it seems to start with the seconds of a time before it. */
const char *line_skip_time(const char *start, const char *name);
