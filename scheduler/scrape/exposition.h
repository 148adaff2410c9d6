/* One line of Prometheus's text format: `name{label="value",...} number [timestamp]`. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

/* Labels beyond so many are checked and then dropped. No series of a port has a quarter. */
#define SERIES_MAX_LABELS 32

/* Its texts lie in the line. */
struct series {
    const char *name; /* NULL for a comment or a blank line */
    struct {
        const char *name;
        const char *value;
    } labels[SERIES_MAX_LABELS];
    size_t label_count;
    double value;
};

/* Cuts up the line, which has no line feed. The caller adds the place to an error. */
bool exposition_parse(char *line, struct series *series, struct error *error);

/* "" where it has no such label, which Prometheus takes for the same. */
const char *series_label(const struct series *series, const char *name);
