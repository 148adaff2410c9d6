/* Slurm's topology.conf, for its tree and block plugins. */
#include "common/base/array.h"
#include "common/fabric/tree.h"
#include "common/input/hostlist.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    NODES,
    SWITCHES,
    LINK_SPEED,
    BLOCK_SIZES,
    KEYS
};

static const char *const key_names[KEYS] = {"SwitchName", "BlockName", "Nodes",
                                            "Switches",   "LinkSpeed", "BlockSizes"};

/* A switch may be listed as a child before the line that defines it. */
struct mention {
    size_t listed_line;
    size_t defined_line;
};

struct reader {
    struct tree tree;
    struct source *source;
    char *statement; /* a line with those that continue it */
    size_t statement_capacity;
    uint32_t parent;
    struct mention *mentions; /* by node */
    size_t mention_capacity;
};

static bool recognise_slurm(const struct source *source)
{
    return source_has_line(source, key_names[SWITCH_NAME]) ||
           source_has_line(source, key_names[BLOCK_NAME]);
}

/* Joins lines that end in a backslash, less their comments. Sets `found` to false at the end. */
static bool read_statement(struct reader *reader, bool *found, struct error *error)
{
    size_t used = 0;

    *found = false;
    for (bool continues = true; continues;) {
        char *line;

        if (!source_line(reader->source, &line, error))
            return false;
        if (!line)
            break;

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
        const char *word = text;
        const size_t length = strcspn(word, BLANKS "=");
        enum key key = 0;

        while (key < KEYS &&
               (strlen(key_names[key]) != length || strncasecmp(word, key_names[key], length) != 0))
            key++;
        text += length + strspn(text + length, BLANKS);
        if (key == KEYS || *text != '=')
            return error_set(error,
                             "found \"%.*s\" where SwitchName=, BlockName=, Nodes=, Switches=, "
                             "LinkSpeed= or BlockSizes= should be",
                             length < 60 ? (int)length : 60, word);
        if (values[key])
            return error_set(error, "%s is given twice", key_names[key]);
        text += 1 + strspn(text + 1, BLANKS);
        values[key] = take_value(&text);
        if (strchr(values[key], '='))
            return error_set(error,
                             "the value of %s runs into the next key; part them with a plain space",
                             key_names[key]);
    }
    return true;
}

static bool find_switch(struct reader *reader, const char *name, uint32_t *node,
                        struct error *error)
{
    return tree_node(&reader->tree, name, false, node, error) &&
           (ARRAY_RESERVE(reader->mentions, reader->mention_capacity, (size_t)*node + 1) ||
            error_no_memory(error));
}

static bool hang_host(void *context, const char *name, struct error *error)
{
    struct reader *reader = context;
    uint32_t host;

    return tree_node(&reader->tree, name, true, &host, error) &&
           tree_hang(&reader->tree, host, reader->parent, error);
}

static bool hang_switch(void *context, const char *name, struct error *error)
{
    struct reader *reader = context;
    uint32_t child;

    if (!find_switch(reader, name, &child, error))
        return false;
    reader->mentions[child].listed_line = reader->source->line;
    return tree_hang(&reader->tree, child, reader->parent, error);
}

static bool take_statement(struct reader *reader, struct error *error)
{
    struct topology *topology = reader->tree.topology;
    const char *values[KEYS] = {0};

    if (!split(reader->statement, values, error))
        return false;

    const char *name = values[SWITCH_NAME] ? values[SWITCH_NAME] : values[BLOCK_NAME];

    if (!name)
        return (!values[NODES] && !values[SWITCHES]) ||
               error_set(error, "this line needs a SwitchName or a BlockName");
    if (!find_switch(reader, name, &reader->parent, error))
        return false;
    if (reader->mentions[reader->parent].defined_line > 0)
        return error_set(error, "\"%s\" is defined twice; it is also on line %zu", name,
                         reader->mentions[reader->parent].defined_line);
    reader->mentions[reader->parent].defined_line = reader->source->line;
    if (!values[SWITCH_NAME] && topology->counts.blocks++ == 0)
        notes_add(topology->notes, "%s lists blocks, not switches: assumed a switch for each",
                  reader->source->path);
    if (values[LINK_SPEED])
        notes_add(topology->notes, "%s: LinkSpeed has no unit, and is ignored",
                  reader->source->path);
    return (!values[NODES] || hostlist_for_each(values[NODES], hang_host, reader, error)) &&
           (!values[SWITCHES] || hostlist_for_each(values[SWITCHES], hang_switch, reader, error));
}

static bool check_all_are_defined(const struct reader *reader, struct error *error)
{
    for (size_t i = 0; i < reader->mention_capacity; i++) {
        const struct mention *mention = &reader->mentions[i];

        if (mention->listed_line > 0 && mention->defined_line == 0)
            return error_set(error, "%s:%zu: switch \"%s\" has no SwitchName line of its own",
                             reader->source->path, mention->listed_line,
                             reader->tree.topology->fabric->nodes[i].name);
    }
    return true;
}

static bool read_slurm(struct topology *topology, struct source *source, struct error *error)
{
    struct reader reader = {.tree = {.topology = topology, .path = source->path}, .source = source};
    bool ok;

    for (bool found; (ok = read_statement(&reader, &found, error)) && found;) {
        if (!take_statement(&reader, error)) {
            ok = source_wrap(source, error);
            break;
        }
    }
    ok = ok && check_all_are_defined(&reader, error) &&
         (tree_finish(&reader.tree, error) || source_wrap(source, error));
    tree_clear(&reader.tree);
    free(reader.statement);
    free(reader.mentions);
    return ok;
}

const struct topology_format slurm_topology = {"Slurm topology.conf", recognise_slurm, read_slurm};
