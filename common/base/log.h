/*
 * The daemons' log: one line for each event. Any thread may call, and a NULL log says nothing.
 * Code inside a training process uses NCCL's logger instead.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Set `stream` and zero the rest. */
struct log {
    FILE *stream;

    /* Peers can cause warnings at will, so only a few are written in each second. */
    int64_t second;
    uint64_t warnings_in_second;
    uint64_t warnings_withheld;
};

void log_info(struct log *log, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(struct log *log, const char *format, ...) __attribute__((format(printf, 2, 3)));
