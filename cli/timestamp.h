/* Parses and prints timestamps. They are in local time unless a zone follows. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* What a timestamp without a date, or a plain duration, is relative to. */
enum timestamp_anchor {
    TIMESTAMP_BEFORE_NOW,
    TIMESTAMP_AFTER_START,
};

/* "2026-03-01T14:03:20Z", "2026-03-01 14:03", "14:03", or a length such as "90s". */
bool timestamp_parse(const char *text, enum timestamp_anchor anchor, int64_t anchor_unix_ns,
                     int64_t *unix_ns, struct error *error);

/* Whether the text is a plain duration, and if so which. */
bool timestamp_is_length(const char *text, int64_t *length_ns);

struct timestamp_text {
    char text[64];
};

/* "14:03:20", or "2026-03-01 14:03:20 CET". */
struct timestamp_text timestamp_format(int64_t unix_ns, bool has_date);
