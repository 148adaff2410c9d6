/* The tables of `tactus top` as lines of text, which know nothing of terminals. */
#pragma once

#include "common/base/map.h"
#include "common/wire/message.h"

struct top_line {
    char text[512];
    bool is_notable;
};

/* The first line is the heading. */
struct top_table {
    struct top_line *lines;
    size_t count;
    size_t capacity;
};

/* A zeroed one is empty. */
struct top_tables {
    char summary[256];
    struct top_table jobs;  /* the slowest first */
    struct top_table links; /* the fullest first */

    /* As of the last status, to make rates from. */
    struct map counts;
    int64_t counted_ns;
};

/* False when memory runs out. */
bool top_tables_update(struct top_tables *tables, const struct status *status, int64_t now_ns);

void top_tables_clear(struct top_tables *tables);

/* Makes the text just so many columns wide in the present locale, as far as `bytes` allow. */
void top_tables_fit(const char *text, int columns, char *fitted, size_t bytes);
