/* The rows of a CSV file, through libcsv. Cells come unquoted, and without blanks at their ends. */
#pragma once

#include "common/base/name.h"
#include "common/input/source.h"

/* Later cells are dropped. */
#define SHEET_MAX_COLUMNS 256

struct sheet_row {
    size_t line; /* on which it starts */
    size_t count;
    char cells[SHEET_MAX_COLUMNS][NAME_BYTES + 1]; /* a cell that is cut short is too long a name */
};

/* "" beyond the end of the row. */
static inline const char *sheet_cell(const struct sheet_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

/* The row that starts the text, as far as it goes. It has no cells if the first line is empty. */
void sheet_first_row(const char *text, size_t length, char separator, struct sheet_row *row);

/*
 * Calls `visit` with each row from the source's next line on, less empty lines and # comments,
 * until one fails. An error is given the row's place.
 */
bool sheet_for_each(struct source *source, char separator,
                    bool (*visit)(void *context, const struct sheet_row *row, struct error *error),
                    void *context, struct error *error);
