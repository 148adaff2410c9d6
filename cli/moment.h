/* Moments as people write them, and as they read them. They are local unless a zone follows. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* What a moment that leaves out the date, or is only a length of time, is reckoned from. */
enum moment_anchor {
    MOMENT_BEFORE_NOW,
    MOMENT_AFTER_START,
};

/* "2026-03-01T14:03:20Z", "2026-03-01 14:03", "14:03", or a length such as "90s". */
bool moment_parse(const char *text, enum moment_anchor anchor, int64_t anchor_unix_ns,
                  int64_t *unix_ns, struct error *error);

/* Whether it is such a length, and if so which. */
bool moment_is_length(const char *text, int64_t *length_ns);

struct moment_text {
    char text[64];
};

/* "14:03:20", or "2026-03-01 14:03:20 CET". */
struct moment_text moment_format(int64_t unix_ns, bool has_date);

int64_t moment_now_ns(void);
