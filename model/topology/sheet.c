#include "model/topology/sheet.h"

#include <ctype.h>
#include <string.h>

/* isspace() would be a call for each end of each cell. */
static bool is_blank(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static void take_cell(void *bytes, size_t length, void *state)
{
    struct sheet *sheet = state;
    struct sheet_row *row = &sheet->row;
    const char *text = length > 0 ? bytes : "";
    const char *feed = row->bytes > 0 ? memchr(text, '\n', length) : NULL;

    row->hides_rows |= feed && memchr(feed, sheet->separator, (size_t)(text + length - feed));
    for (; length > 0 && is_blank(*text); length--)
        text++;
    while (length > 0 && is_blank(text[length - 1]))
        length--;
    length = length < NAME_BYTES ? length : NAME_BYTES;
    memmove(row->cells[row->count], text, length);
    row->cells[row->count][length] = '\0';
    row->lengths[row->count] = length;
    row->count += row->count < SHEET_MAX_COLUMNS;
}

static void end_row(int terminator, void *state)
{
    (void)terminator;
    ((struct sheet *)state)->is_in_row = false;
}

void sheet_open(struct sheet *sheet, char separator)
{
    csv_init(&sheet->parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&sheet->parser, (unsigned char)separator);
    sheet->separator = separator;
}

void sheet_close(struct sheet *sheet)
{
    csv_free(&sheet->parser);
}

/* Returns where libcsv stopped. */
static const char *feed(struct sheet *sheet, const char *text, size_t length)
{
    return text + csv_parse(&sheet->parser, text, length, take_cell, end_row, sheet);
}

/* People type 19" rack, "A" rack and rack "A, B". Adds such a rest to its cell, less the quotes. */
static const char *take_stray_quote(struct sheet *sheet, const char *rest, const char *end)
{
    struct sheet_row *row = &sheet->row;
    const size_t column = row->count;

    feed(sheet, &sheet->separator, 1);
    row->count = column;
    row->stray_quote = column + 1;

    size_t length = row->lengths[column];

    while (rest[-1] == ' ')
        rest--;
    for (bool is_quoted = false; rest < end && (is_quoted || *rest != sheet->separator); rest++) {
        if (*rest == '"')
            is_quoted = !is_quoted && !isalnum((unsigned char)rest[-1]);
        else if (length < NAME_BYTES)
            row->cells[column][length++] = *rest;
    }
    take_cell(row->cells[column], length, sheet);
    return rest + (rest < end);
}

/*
 * Reads up to the row's end, or until it turns out not to be CSV. After a stray quote only one cell
 * may run on, or each of many such rows would be read to the last. False when memory runs out.
 */
static bool read_lines(struct sheet *sheet, const char *text, bool is_one_line)
{
    struct sheet_row *row = &sheet->row;
    size_t open_column = 0; /* at the end of the first line */

    row->bytes = row->line_feeds = row->count = row->stray_quote = 0;
    row->hides_rows = false;
    sheet->is_in_row = true;
    do {
        const char *line = text + row->bytes;
        const char *end = line + strcspn(line, "\r\n");
        const char *last = end + (end[0] == '\r' && end[1] == '\n');

        if (line == text && line[strspn(line, " \t")] == '#')
            line = end;
        while ((line = feed(sheet, line, (size_t)(end - line))) < end) {
            if (csv_error(&sheet->parser) != CSV_EPARSE)
                return false;
            if (row->bytes > 0)
                return true;
            line = take_stray_quote(sheet, line, end);
        }
        open_column = row->bytes == 0 ? row->count : open_column;
        row->bytes = (size_t)(last - text) + (*last != '\0');
        row->line_feeds += *last == '\n';
        feed(sheet, "\n", 1);
    } while (sheet->is_in_row && !is_one_line && text[row->bytes] != '\0' &&
             (!row->stray_quote || row->count == open_column));
    return true;
}

bool sheet_read_row(struct sheet *sheet, const char *text)
{
    if (!read_lines(sheet, text, false))
        return false;
    if (!sheet->is_in_row)
        return true;
    /* The quote that its first line leaves open is a stray one. */
    csv_fini(&sheet->parser, NULL, NULL, NULL);
    if (!read_lines(sheet, text, true))
        return false;
    csv_fini(&sheet->parser, take_cell, end_row, sheet);
    sheet->row.stray_quote = sheet->row.count;
    return true;
}
