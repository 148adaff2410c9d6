/* Reads lines from a descriptor without blocking for long. Its end is no error: it stays silent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONSOLE_LINE_BYTES 1024

/* Set `fd`, and zero the rest. */
struct console {
    int fd;
    bool has_ended;
    bool is_overlong;
    size_t length;
    char line[CONSOLE_LINE_BYTES];
};

enum console_result {
    CONSOLE_NOTHING,
    CONSOLE_LINE,     /* it is in `line`, without its newline, until the next call */
    CONSOLE_OVERLONG, /* a line did not fit, and has been skipped */
};

/* Returns by the deadline. */
enum console_result console_read(struct console *console, int64_t deadline_ns);
