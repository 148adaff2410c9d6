/* Slurm's topology.conf, for its tree and block plugins, and `scontrol show topology`. */
#include "common/base/array.h"
#include "common/base/claim.h"
#include "model/topology/slurm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t"
#define INCLUDE "Include"

/* Each file that is open holds a buffer. Sites nest one or two. */
#define MAX_INCLUDE_DEPTH 16

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    RING_NAME,
    TORUS_NAME,
    NODES,
    SWITCHES,
    LINK_SPEED,
    BLOCK_SIZES,
    /* Only scontrol prints these. */
    LEVEL,
    AGGREGATED_BLOCK,
    BLOCK_INDEX,
    BLOCK_SIZE,
    KEYS
};

static const char *const key_names[KEYS] = {
    "SwitchName", "BlockName",  "RingName", "TorusName",       "Nodes",      "Switches",
    "LinkSpeed",  "BlockSizes", "Level",    "AggregatedBlock", "BlockIndex", "BlockSize"};

struct reader {
    struct slurm_listing listing;
    char *statement; /* a line with those that continue it */
    size_t statement_capacity;
    struct map paths; /* of the files so far, by device and inode; it owns them */
    unsigned depth;
    bool has_link_speed;
};

/* The key that starts the text and has its "=", or KEYS. */
static enum key key_at(const char *text)
{
    const size_t length = strcspn(text, BLANKS "=\n");

    if (text[length + strspn(text + length, BLANKS)] != '=')
        return KEYS;

    enum key key = 0;

    while (key < KEYS &&
           (strlen(key_names[key]) != length || strncasecmp(text, key_names[key], length) != 0))
        key++;
    return key;
}

static bool is_include(const char *text)
{
    return strncasecmp(text, INCLUDE, strlen(INCLUDE)) == 0 &&
           strspn(text + strlen(INCLUDE), BLANKS) > 0;
}

/* One name follows the word, which sets it apart from a spreadsheet's title. */
static bool includes_a_file(const char *line)
{
    if (!is_include(line))
        return false;
    line += strlen(INCLUDE);
    line += strspn(line, BLANKS);
    line += strcspn(line, BLANKS ",;\r\n");
    return strchr("#\r\n", line[strspn(line, BLANKS)]) != NULL;
}

static bool recognise_slurm(const struct source *source)
{
    for (const char *line = source->bytes; *(line += strspn(line, BLANKS "\r\n"));
         line = strchrnul(line, '\n')) {
        if (key_at(line) <= TORUS_NAME || key_at(line) == BLOCK_SIZES)
            return true;
    }
    return includes_a_file(source_first_line(source)) && !tiers_topology.recognises(source);
}

/* Joins lines that end in a backslash, less their comments. Sets `found` to false at the end. */
static bool read_statement(struct reader *reader, struct source *source, bool *found,
                           struct error *error)
{
    size_t used = 0;

    *found = false;
    for (bool continues = true; continues;) {
        char *line;

        if (!source_line(source, &line, error))
            return false;
        if (!line)
            break;
        /* Where lines end in CR alone, a comment on the first would hide all the rest. */
        if (strchr(line, '\r') && (source->line == 1 || memchr(line, '\r', strcspn(line, "#"))))
            return source_fail(source, error,
                               "a carriage return inside a line; end lines with LF or CRLF");

        size_t length = strcspn(line, "#");

        while (length > 0 && strchr(BLANKS, line[length - 1]))
            length--;
        continues = length > 0 && line[length - 1] == '\\';
        length -= continues;
        if (!ARRAY_RESERVE(reader->statement, reader->statement_capacity, used + length + 1) ||
            !reader->statement)
            return error_no_memory(error);
        memcpy(reader->statement + used, line, length);
        used += length;
        reader->statement[used] = '\0';
        *found = true;
    }
    return true;
}

/* Cuts off the value at the text, which may be quoted, and moves past it. */
static const char *take_value(char **text)
{
    const bool is_quoted = **text == '"';
    char *value = *text + is_quoted;
    char *end = value + strcspn(value, is_quoted ? "\"" : BLANKS);

    /* Slurm would stumble on "a, b", but what the writer meant is plain. */
    while (!is_quoted && *end && end > value && end[-1] == ',' &&
           end[1 + strcspn(end + 1, BLANKS "=")] != '=')
        end += 1 + strcspn(end + 1, BLANKS);
    *text = end + (*end != '\0');
    *end = '\0';
    return value;
}

static bool split(char *text, const char *values[KEYS], struct error *error)
{
    while (*(text += strspn(text, BLANKS))) {
        const size_t length = strcspn(text, BLANKS "=");
        const enum key key = key_at(text);

        if (key == KEYS)
            return error_set(error,
                             "found \"%.*s\" where SwitchName=, BlockName=, Nodes=, Switches=, "
                             "LinkSpeed=, BlockSizes= or Include should be",
                             length < 60 ? (int)length : 60, text);
        if (key == RING_NAME || key == TORUS_NAME)
            return error_set(error, "%s belongs to a topology without switches; " SLURM_KIND_ADVICE,
                             key_names[key]);
        if (values[key])
            return error_set(error, "%s is given twice", key_names[key]);
        text = strchrnul(text, '=') + 1;
        text += strspn(text, BLANKS);
        values[key] = take_value(&text);
        if (strchr(values[key], '='))
            return error_set(error,
                             "the value of %s runs into the next key; part them with a plain space",
                             key_names[key]);
    }
    return true;
}

/* Where a list is empty, scontrol may print C's word for no string. */
static const char *list_of(const char *value)
{
    return value && strcmp(value, "(null)") != 0 ? value : "";
}

static bool take_unit(struct reader *reader, const struct source *source, struct error *error)
{
    const char *values[KEYS] = {0};

    if (!split(reader->statement, values, error))
        return false;

    /* Above the leaves, scontrol lists every node below a switch, which has no cable to them. */
    const bool is_upper = values[LEVEL] && strcmp(values[LEVEL], "0") != 0;
    const struct slurm_unit unit = {
        .name = values[SWITCH_NAME] ? values[SWITCH_NAME] : values[BLOCK_NAME],
        .is_block = !values[SWITCH_NAME],
        .nodes = is_upper ? "" : list_of(values[NODES]),
        .switches = list_of(values[SWITCHES]),
        .path = source->path,
        .line = source->line,
    };

    if (!unit.name)
        return values[AGGREGATED_BLOCK] || (!values[NODES] && !values[SWITCHES]) ||
               error_set(error, "this line needs a SwitchName or a BlockName");
    if (is_upper && !unit.switches[0])
        return error_set(error, "a switch above Level=0 needs Switches=; is the line cut off?");
    reader->has_link_speed = reader->has_link_speed || values[LINK_SPEED];
    return slurm_add_unit(&reader->listing, &unit, error);
}

static bool read_file(struct reader *reader, struct source *source, struct error *error);

/* Takes the path, whether or not this succeeds. */
static bool admit_file(struct reader *reader, char *path, const struct stat *status,
                       struct error *error)
{
    const uint64_t key[] = {status->st_dev, status->st_ino};

    if (map_get(&reader->paths, key, sizeof key))
        error_format(error, "%s is included twice, or in a circle; include it once", path);
    else if (!map_put(&reader->paths, key, sizeof key, path))
        (void)error_no_memory(error);
    else
        return true;
    free(path);
    return false;
}

/* Slurm looks in its own folder, which holds the first file, however deep the Include is. */
static char *locate(const struct reader *reader, const struct source *includer, const char *name,
                    struct stat *status, struct error *error)
{
    const char *const neighbours[] = {reader->listing.tree.path, includer->path};

    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        char *path = path_beside(neighbours[i], name);

        if (path && stat(path, status) == 0)
            return path;
        if (i == 0)
            error_format(error, "cannot include %s: %m%s", path ? path : name,
                         strpbrk(name, "*%") ? "; name each file in full" : "");
        free(path);
    }
    return NULL;
}

static bool include(struct reader *reader, const struct source *includer, char *rest,
                    struct error *error)
{
    struct source source;
    struct stat status;

    rest += strspn(rest, BLANKS);

    const char *name = take_value(&rest);

    if (!name[0] || rest[strspn(rest, BLANKS)])
        return source_fail(includer, error, "Include takes one file's name");
    if (reader->depth == MAX_INCLUDE_DEPTH)
        return source_fail(includer, error, "Include is nested too deeply; the limit is %d files",
                           MAX_INCLUDE_DEPTH);

    char *path = locate(reader, includer, name, &status, error);

    if (!path || !admit_file(reader, path, &status, error))
        return source_wrap(includer, error);
    /* Slurm allows an empty file, and a source does not. */
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return claim_allows_reading(path, error) || source_wrap(includer, error);
    if (!source_open(&source, path, error))
        return source_wrap(includer, error);
    reader->depth++;

    const bool ok = read_file(reader, &source, error);

    reader->depth--;
    source_close(&source);
    return ok;
}

static bool read_file(struct reader *reader, struct source *source, struct error *error)
{
    for (bool found; read_statement(reader, source, &found, error);) {
        if (!found)
            return true;

        char *text = reader->statement + strspn(reader->statement, BLANKS);

        if (is_include(text) ? !include(reader, source, text + strlen(INCLUDE), error)
                             : !(take_unit(reader, source, error) || source_wrap(source, error)))
            return false;
    }
    return false;
}

static bool read_slurm(struct topology *topology, struct source *source, struct error *error)
{
    struct reader reader = {.listing.tree = {.topology = topology, .path = source->path}};
    const bool ok = read_file(&reader, source, error) && slurm_build(&reader.listing, error);

    if (reader.has_link_speed)
        notes_add(topology->notes, "%s: LinkSpeed has no unit, and is ignored", source->path);
    slurm_clear(&reader.listing);
    map_free_values(&reader.paths);
    free(reader.statement);
    return ok;
}

const struct topology_format slurm_topology = {"Slurm topology.conf", recognise_slurm, read_slurm};
