/* CSV with a row for each host, or each NIC, and a column for each tier of switches above it. */
#include "common/base/array.h"
#include "model/topology/sheet.h"
#include "model/topology/tier_header.h"
#include "model/topology/tree.h"

#include <stdlib.h>
#include <string.h>

/* Many more than the limit on hosts, so that few hosts share one. */
#define HOST_BITS (1u << 25)

/* Many times the 32,767 characters that a spreadsheet allows in a cell. */
#define MAX_ROW_BYTES (512u << 10)

struct row {
    uint32_t line;
    uint32_t cell; /* the place in the table's text of the next to be added */
    uint32_t node; /* of the tier that was added last */
};

struct table {
    struct tier_header header;
    struct row *rows;
    size_t row_count;
    size_t row_capacity;
    char *text; /* each row's cells from the highest tier down to the host, each with its NUL */
    size_t text_bytes;
    size_t text_capacity;
    uint8_t *host_bits; /* by a hash of the name */
    size_t min_hosts;   /* the bits that are set */
    size_t line;        /* on which the row that is being read starts */
    bool has_noted_comment;
    bool has_noted_width;
    struct tree tree;
};

static bool recognise_tiers(const struct source *source)
{
    struct tier_header header;

    return tier_header_find(source, &header);
}

static bool is_heading(const struct tier_column *column, const struct sheet_row *row)
{
    return strncasecmp(sheet_cell(row, column->index), column->name, sizeof column->name - 1) == 0;
}

/* Blank rows and comments say nothing, and a header comes again where files were joined. */
static bool is_data(const struct tier_header *header, const struct sheet_row *row)
{
    bool is_blank = true;

    for (size_t i = 0; is_blank && i <= header->tier_count; i++)
        is_blank = sheet_cell(row, header->columns[i].index)[0] == '\0';
    return !is_blank && row->cells[0][0] != '#' &&
           (!is_heading(&header->columns[0], row) || !is_heading(&header->columns[1], row));
}

static bool keep_cell(struct table *table, const struct tier_column *column,
                      const struct sheet_row *row, struct error *error)
{
    const char *cell = sheet_cell(row, column->index);

    if (cell[0] == '\0')
        return error_set(error, "this row has nothing under \"%s\"; %s", column->name,
                         row->stray_quote ? "close its stray quote, or double it in a quoted cell"
                                          : "fill it in or remove the row");
    if (row->stray_quote == column->index + 1)
        notes_add(table->tree.topology->notes,
                  "%s:%zu: took \"%s\" for the name under \"%s\", without its stray quotes",
                  table->tree.path, table->line, cell, column->name);

    const size_t bytes = row->lengths[column->index] + 1;

    if (table->text_bytes + bytes > UINT32_MAX)
        return error_set(error, "too large; the limit for the names is 4 GiB");
    if (!ARRAY_RESERVE(table->text, table->text_capacity, table->text_bytes + bytes))
        return error_no_memory(error);
    memcpy(table->text + table->text_bytes, cell, bytes);
    table->text_bytes += bytes;
    return true;
}

/* Refuses too many hosts before the rest of the file is read. */
static bool count_host(struct table *table, const struct sheet_row *row, struct error *error)
{
    const size_t column = table->header.columns[0].index;
    const char *name = row->cells[column];
    const uint32_t bit = map_hash(name, row->lengths[column]) % HOST_BITS;
    const uint8_t mask = (uint8_t)(1u << bit % 8);

    if (table->host_bits[bit / 8] & mask)
        return true;
    table->host_bits[bit / 8] |= mask;
    if (strchr(name, '[') && strchr(name, ']'))
        notes_add(table->tree.topology->notes,
                  "%s: took each cell such as g[1-4] as one host's name; give each host a row",
                  table->tree.path);
    return fabric_check_size((double)++table->min_hosts, 0, 0, error);
}

static bool add_row(struct table *table, const struct sheet_row *row, struct error *error)
{
    if (row->hides_rows)
        notes_add(table->tree.topology->notes,
                  "%s:%zu: a quoted cell runs on over lines that look like rows, and they give no "
                  "hosts; if they should, close its quote",
                  table->tree.path, table->line);
    if (!is_data(&table->header, row))
        return true;
    if (table->row_count == FABRIC_MAX_CABLES)
        return error_set(error, "too many rows; the limit is %d", FABRIC_MAX_CABLES);
    if (!ARRAY_RESERVE(table->rows, table->row_capacity, table->row_count + 1))
        return error_no_memory(error);
    table->rows[table->row_count++] =
        (struct row){(uint32_t)table->line, (uint32_t)table->text_bytes, FABRIC_NONE};
    for (size_t tier = table->header.tier_count + 1; tier-- > 0;) {
        if (!keep_cell(table, &table->header.columns[tier], row, error))
            return false;
    }
    return count_host(table, row, error);
}

/* Neighbouring rows mostly name the same switch, which then needs no looking up. */
static bool repeats_previous(const struct table *table, const struct row *row)
{
    return row > table->rows && row->node == row[-1].node &&
           strcmp(table->text + row->cell, table->text + row[-1].cell) == 0;
}

/*
 * Whether the next tier's names need their parents' in front: where one stands under two parents,
 * or is taken by a higher tier. A lack of memory reads as yes, which does no harm.
 */
static bool needs_parents_name(struct table *table)
{
    struct map first_rows = {0};
    bool repeats = false;

    for (size_t i = 0;
         !repeats && map_count(&first_rows) <= FABRIC_MAX_SWITCHES && i < table->row_count; i++) {
        struct row *row = &table->rows[i];
        const char *name = table->text + row->cell;

        if (repeats_previous(table, row))
            continue;

        const struct row *first = map_get(&first_rows, name, strlen(name));

        repeats = first ? first->node != row->node
                        : fabric_find(table->tree.topology->fabric, name) != FABRIC_NONE ||
                              !map_put(&first_rows, name, strlen(name), row);
    }
    map_clear(&first_rows);
    return repeats;
}

static bool add_node(struct table *table, const struct row *row, size_t tier, bool is_qualified,
                     uint32_t *node, struct error *error)
{
    struct tree *tree = &table->tree;
    const char *name = table->text + row->cell;
    char qualified[2 * NAME_BYTES + 1];

    if (is_qualified)
        snprintf(qualified, sizeof qualified, "%s/%s",
                 tree->topology->fabric->nodes[row->node].name, name);
    return tree_node(tree, is_qualified ? qualified : name, tier == 0, node, error) &&
           (row->node == FABRIC_NONE || tree_hang(tree, *node, row->node, error)) &&
           tree_check_size(tree, table->row_count, tree->switch_edge_count, error);
}

/* Tier 0 is the hosts. Each row's node is then the one just added, the parent of the next tier. */
static bool add_tier(struct table *table, size_t tier, struct error *error)
{
    const struct tier_column *column = &table->header.columns[tier];
    const bool is_qualified =
        tier > 0 && tier < table->header.tier_count && needs_parents_name(table);
    uint32_t node = FABRIC_NONE;
    bool is_repeat = false;

    if (is_qualified)
        notes_add(table->tree.topology->notes,
                  "%s: names under \"%s\" repeat: assumed a different switch under each \"%s\"",
                  table->tree.path, column->name, column[1].name);
    for (size_t i = 0; i < table->row_count; i++) {
        struct row *row = &table->rows[i];

        if (!is_repeat && !add_node(table, row, tier, is_qualified, &node, error))
            return error_wrap(error, "%s:%u: ", table->tree.path, row->line);
        is_repeat = i + 1 < table->row_count && repeats_previous(table, row + 1);
        row->node = node;
        row->cell += (uint32_t)strlen(table->text + row->cell) + 1;
    }
    return true;
}

/* A rack may be called #1, and an unquoted comma moves the cells after it. `text` is the row's. */
static void note_doubts(struct table *table, const struct sheet_row *row, const char *text)
{
    const struct tier_header *header = &table->header;
    size_t separators = 0;

    if (row->count == 0 || row->cells[0][0] == '#') {
        for (size_t i = 0; i < row->bytes; i++)
            separators += text[i] == header->separator;
        if (separators + 1 == header->cell_count && !table->has_noted_comment) {
            table->has_noted_comment = true;
            notes_add(table->tree.topology->notes,
                      "%s:%zu: took this row and others that start with # for comments; if they "
                      "are not, put the hosts' column first",
                      table->tree.path, table->line);
        }
    } else if (sheet_cell(row, header->cell_count)[0] != '\0' && !table->has_noted_width) {
        table->has_noted_width = true;
        notes_add(table->tree.topology->notes,
                  "%s:%zu: this row has more cells than the header, and later ones may too; "
                  "quote any cell that holds the separator",
                  table->tree.path, table->line);
    }
}

static bool read_row(struct table *table, struct sheet *sheet, struct source *source,
                     struct error *error)
{
    const struct sheet_row *row = &sheet->row;

    if (!sheet_read_row(sheet, source->bytes))
        return error_no_memory(error);
    if (row->bytes == source->byte_count && !source->at_end)
        return error_set(error, "too long a row; the limit is %u KiB", MAX_ROW_BYTES >> 10);
    note_doubts(table, row, source->bytes);
    /* A NUL, with which some tools pad a file, is an empty row of no length. */
    source_skip(source, row->bytes > 0 ? row->bytes : 1);
    source->line += row->line_feeds;
    return add_row(table, row, error);
}

static bool read_rows(struct table *table, struct source *source, struct error *error)
{
    struct sheet sheet;
    bool ok = true;

    if (!tier_header_find(source, &table->header))
        return error_set(error, "%s:1: no header such as host,spine,leaf", source->path);
    tier_header_note(&table->header, source->path, table->tree.topology->notes);
    for (char *title; source->line + 1 < table->header.line;) {
        if (!source_line(source, &title, error))
            return false;
    }
    sheet_open(&sheet, table->header.separator);
    while (ok && (ok = source_want(source, MAX_ROW_BYTES + 1, error)) && source->byte_count > 0) {
        table->line = source->line + 1;
        ok = read_row(table, &sheet, source, error) ||
             error_wrap(error, "%s:%zu: ", source->path, table->line);
    }
    sheet_close(&sheet);
    source->line = table->line;
    return ok;
}

static bool read_tiers(struct topology *topology, struct source *source, struct error *error)
{
    struct table table = {.tree = {.topology = topology, .path = source->path},
                          .host_bits = calloc(HOST_BITS / 8, 1)};
    bool ok = table.host_bits ? read_rows(&table, source, error) : error_no_memory(error);

    for (size_t tier = table.header.tier_count + 1; ok && tier-- > 0;)
        ok = add_tier(&table, tier, error);
    free(table.host_bits);
    free(table.rows);
    free(table.text);
    ok = ok && (tree_finish(&table.tree, error) || source_wrap(source, error));
    tree_clear(&table.tree);
    return ok;
}

const struct topology_format tiers_topology = {"CSV of tiers", recognise_tiers, read_tiers};
