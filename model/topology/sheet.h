/* The rows of a CSV file, through libcsv. Cells come unquoted, and without blanks at their ends. */
#pragma once

#include "common/base/name.h"

#include <csv.h>

/* Later cells are dropped. */
#define SHEET_MAX_COLUMNS 256

struct sheet_row {
    size_t bytes;      /* of the text, with its line ends */
    size_t line_feeds; /* among them */
    bool hides_rows;   /* a cell has a separator on a later line, as between two stray quotes */
    size_t count;
    size_t stray_quote; /* 1 more than the last column whose quotes are not CSV's, or 0 */
    /* A cell that is cut short is too long a name. The last takes those that are dropped. */
    char cells[SHEET_MAX_COLUMNS + 1][NAME_BYTES + 1];
    size_t lengths[SHEET_MAX_COLUMNS + 1];
};

struct sheet {
    struct csv_parser parser;
    char separator;
    bool is_in_row;
    struct sheet_row row;
};

/* "" beyond the end of the row. */
static inline const char *sheet_cell(const struct sheet_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

void sheet_open(struct sheet *sheet, char separator);
void sheet_close(struct sheet *sheet);

/*
 * Sets `row` to that which starts the text. An empty line or a # comment has no cells. A row spans
 * lines only where it is valid CSV, so a stray quote swallows none. False when memory runs out.
 */
bool sheet_read_row(struct sheet *sheet, const char *text);
