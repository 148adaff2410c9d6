#include "model/topology/tier_header.h"

#include "common/base/array.h"
#include "model/topology/sheet.h"

#include <ctype.h>
#include <string.h>

/* Titles and the like may stand above the header, but not many. */
#define HEADER_SEARCH_LINES 50

/* That of "tier9". */
#define MAX_HEIGHT 10
#define UNKNOWN_HEIGHT (-1)

/* A column's name in lower case, less punctuation and endings, between spaces: " leaf ". */
struct stem {
    char text[32];
};

/* Of a name such as "Leaf Switch", "spine_id" or "tier2". */
static struct stem stem_of(const char *name)
{
    static const char *const endings[] = {"name", "id", "switch"};
    struct stem stem = {" "};
    size_t length = 1;

    for (; *name && length < sizeof stem.text - 2; name++) {
        if (isalnum((unsigned char)*name))
            stem.text[length++] = (char)tolower((unsigned char)*name);
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const size_t ending = strlen(endings[i]);

        if (length > ending + 1 && strncmp(stem.text + length - ending, endings[i], ending) == 0)
            length -= ending;
    }
    memcpy(stem.text + length, " ", 2);
    return stem;
}

static int height_of(const char *stem)
{
    static const char *const stems[] = {
        " host hostip node server machine ip ipaddress name ",
        " asw leaf tor rack edge access switch ",
        " psw pod agg aggregation block ",
        " spine ",
        " dsw core superspine root ",
    };

    for (size_t height = 0; height < COUNT_OF(stems); height++) {
        if (strstr(stems[height], stem))
            return (int)height;
    }

    const size_t letters = strcspn(stem, "0123456789");
    const bool is_numbered = letters + 2 == strlen(stem) && (strncmp(stem, " tier", letters) == 0 ||
                                                             strncmp(stem, " level", letters) == 0);

    return is_numbered && letters > 1 ? 1 + stem[letters] - '0' : UNKNOWN_HEIGHT;
}

/* A rack is a place, which stands for its switch only where no column names the switch itself. */
static void ignore_racks(const struct sheet_row *row, int heights[SHEET_MAX_COLUMNS])
{
    bool is_rack[SHEET_MAX_COLUMNS];
    bool has_leaf = false;

    for (size_t i = 0; i < row->count; i++) {
        const char *name = row->cells[i];

        is_rack[i] = strcmp(stem_of(name).text, " rack ") == 0 && !strcasestr(name, "switch");
        /* "tier1" is the lowest tier, though it ranks above the lowest of the named ones. */
        has_leaf = has_leaf || (heights[i] == 1 && !is_rack[i]) ||
                   (heights[i] > 0 && strpbrk(stem_of(name).text, "01"));
    }
    for (size_t i = 0; i < row->count; i++) {
        if (is_rack[i] && has_leaf)
            heights[i] = UNKNOWN_HEIGHT;
    }
}

/* Such as "Leaf ID" after "Leaf Name". */
static bool repeats_a_column(const struct tier_header *header, const char *name)
{
    for (size_t tier = 1; tier <= header->tier_count; tier++) {
        if (strcmp(stem_of(header->columns[tier].name).text, stem_of(name).text) == 0)
            return true;
    }
    return false;
}

static void list_ignored(const struct sheet_row *row, struct tier_header *header)
{
    for (size_t i = 0; i < row->count; i++) {
        const size_t used = strlen(header->ignored);
        bool is_chosen = false;

        for (size_t tier = 0; tier <= header->tier_count; tier++)
            is_chosen = is_chosen || header->columns[tier].index == i;
        if (!is_chosen && row->cells[i][0] != '\0')
            snprintf(header->ignored + used, sizeof header->ignored - used, "%s\"%.60s\"",
                     used > 0 ? ", " : "", row->cells[i]);
    }
}

static struct tier_column column_of(const struct sheet_row *row, size_t index, int height)
{
    struct tier_column column = {.index = index, .height = height};

    snprintf(column.name, sizeof column.name, "%.31s", row->cells[index]);
    return column;
}

static bool parse_header(const struct sheet_row *row, struct tier_header *header)
{
    int heights[SHEET_MAX_COLUMNS] = {0};
    size_t host = 0;

    for (size_t i = 0; i < row->count; i++)
        heights[i] = height_of(stem_of(row->cells[i]).text);
    while (host < row->count && heights[host] != 0)
        host++;
    if (host == row->count)
        return false;
    header->cell_count = row->count;
    header->columns[0] = column_of(row, host, 0);
    ignore_racks(row, heights);
    for (int height = 1; height <= MAX_HEIGHT; height++) {
        for (size_t i = 0; i < row->count && header->tier_count < TIER_HEADER_MAX_TIERS; i++) {
            if (heights[i] == height && !repeats_a_column(header, row->cells[i]))
                header->columns[++header->tier_count] = column_of(row, i, height);
        }
    }
    list_ignored(row, header);
    return header->tier_count > 0;
}

bool tier_header_find(const struct source *source, struct tier_header *header)
{
    const char *line = source->bytes;
    struct sheet sheet;

    for (size_t number = 1; number <= HEADER_SEARCH_LINES && *line; number++) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            *header = (struct tier_header){.line = number, .separator = *separator};
            sheet_open(&sheet, *separator);

            const bool is_found = sheet_read_row(&sheet, line) && parse_header(&sheet.row, header);

            sheet_close(&sheet);
            if (is_found)
                return true;
        }
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }
    return false;
}

void tier_header_note(const struct tier_header *header, const char *path, struct notes *notes)
{
    if (header->ignored[0] != '\0')
        notes_add(notes, "%s: ignored the columns that name no tier: %s", path, header->ignored);
    for (size_t tier = 2; tier <= header->tier_count; tier++) {
        const struct tier_column *lower = &header->columns[tier - 1];

        if (header->columns[tier].height == lower->height)
            notes_add(notes,
                      "%s: assumed that \"%s\" is a tier of switches above \"%s\"; if it is not, "
                      "remove it, or call the columns tier1, tier2 and so on",
                      path, header->columns[tier].name, lower->name);
    }
}
