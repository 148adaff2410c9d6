/* Writes Prometheus's text format. Every family's name is given without its prefix, tactus_. */
#pragma once

#include <stdio.h>

struct exposition {
    FILE *stream;
    const char *family; /* that was last begun */
};

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A family whose name ends in _total is a counter, and any other a gauge. */
void exposition_begin(struct exposition *out, const char *family, const char *help);

/* `labels` are names and values by turns, then NULL. Values are printable, so hold no newline. */
void exposition_sample(const struct exposition *out, const char *const *labels, double value);

/* A whole family of one series, or of none where the value is NAN. */
void exposition_single(struct exposition *out, const char *family, const char *help, double value);
