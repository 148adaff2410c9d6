#include "common/fabric/sheet.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

/* A row that is longer has a stray quote, which would make one cell of the rest of the file. */
#define MAX_ROW_BYTES (16u << 20)

/* libcsv lengthens its buffer by so much at a time, and a stray quote makes a cell of the rest. */
#define CELL_GROWTH_BYTES (64u << 10)

#define QUOTE_ADVICE "close the quote at the end of its cell, and double any quote inside"

struct reader {
    struct csv_parser parser;
    struct sheet_row *row;
    bool is_in_row;
    bool has_stopped; /* libcsv cannot be told to, so what follows is passed over */
    bool (*visit)(void *context, const struct sheet_row *row, struct error *error);
    void *context;
    struct error *error;
};

static void take_cell(void *bytes, size_t length, void *state)
{
    struct reader *reader = state;
    struct sheet_row *row = reader->row;
    const char *text = bytes;

    reader->is_in_row = true;
    if (reader->has_stopped || row->count == SHEET_MAX_COLUMNS)
        return;
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    *(char *)mempcpy(row->cells[row->count++], length > 0 ? text : "",
                     length < NAME_BYTES ? length : NAME_BYTES) = '\0';
}

static void take_row(int terminator, void *state)
{
    struct reader *reader = state;
    struct sheet_row *row = reader->row;

    (void)terminator;
    reader->is_in_row = false;
    if (!reader->has_stopped && row->count > 0 && row->cells[0][0] != '#')
        reader->has_stopped = !reader->visit(reader->context, row, reader->error);
    row->count = 0;
}

static void stop(int terminator, void *state)
{
    (void)terminator;
    ((struct reader *)state)->has_stopped = true;
}

static void start(struct reader *reader, char separator)
{
    csv_init(&reader->parser, CSV_REPALL_NL);
    csv_set_delim(&reader->parser, (unsigned char)separator);
    csv_set_blk_size(&reader->parser, CELL_GROWTH_BYTES);
    reader->row->count = 0;
}

void sheet_first_row(const char *text, size_t length, char separator, struct sheet_row *row)
{
    struct reader reader = {.row = row};

    start(&reader, separator);
    csv_parse(&reader.parser, text, length, take_cell, stop, &reader);
    csv_fini(&reader.parser, take_cell, stop, &reader);
    csv_free(&reader.parser);
}

static bool feed(struct reader *reader, const char *text, size_t length)
{
    return csv_parse(&reader->parser, text, length, take_cell, take_row, reader) == length;
}

/*
 * People type quotes such as 19" without quoting the cell, so a row's first line is read leniently.
 * Further lines are not, or a stray quote would swallow rows until the next one.
 */
static bool take_line(struct reader *reader, const char *line, size_t number)
{
    /* A comment may hold a stray quote. libcsv also ends a row at a CR, so rows may follow one. */
    if (!reader->is_in_row && line[strspn(line, " \t")] == '#' && !strchr(line, '\r'))
        return true;
    if (!reader->is_in_row)
        reader->row->line = number;
    csv_set_opts(&reader->parser, CSV_REPALL_NL | (reader->is_in_row ? CSV_STRICT : 0));
    if (feed(reader, line, strlen(line))) {
        reader->is_in_row = true;
        if (feed(reader, "\n", 1))
            return !reader->has_stopped;
    }
    if (csv_error(&reader->parser) != CSV_EPARSE)
        return error_no_memory(reader->error);
    return error_set(reader->error, "a quote in this row runs on into line %zu; " QUOTE_ADVICE,
                     number);
}

bool sheet_for_each(struct source *source, char separator,
                    bool (*visit)(void *context, const struct sheet_row *row, struct error *error),
                    void *context, struct error *error)
{
    struct sheet_row row = {0};
    struct reader reader = {.row = &row, .visit = visit, .context = context, .error = error};
    uint64_t row_offset = source->offset;
    bool is_read = true;
    bool ok = true;

    start(&reader, separator);
    for (char *line; ok && source->offset - row_offset <= MAX_ROW_BYTES &&
                     (is_read = source_line(source, &line, error)) && line;) {
        ok = take_line(&reader, line, source->line);
        row_offset = reader.is_in_row ? row_offset : source->offset;
    }
    csv_free(&reader.parser);
    if (!is_read)
        return false;
    if (ok && reader.is_in_row)
        ok = error_set(error, "a quote in this row is never closed; " QUOTE_ADVICE);
    return ok || error_wrap(error, "%s:%zu: ", source->path, row.line);
}
