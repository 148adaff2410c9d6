#include "common/input/document.h"

#include "common/base/array.h"
#include "common/base/map.h"
#include "common/input/lookalike.h"

#include <yaml.h>

/* Room for a list of a million cables, and little enough to refuse quickly. */
#define MAX_BYTES (64u << 20)
#define MAX_NODES 8000000u
#define TOO_LARGE "too large; the limit is 8000000 values and 64 MiB, with aliases expanded"

/* A scenario needs five levels, and two more for each `repeat`. */
#define MAX_DEPTH 32

/* A node, and all that is within it once aliases are expanded. */
struct extent {
    struct node *node;
    size_t nodes;
    size_t bytes; /* of text */
    size_t height;
};

struct builder {
    struct document *document;
    const char *path;
    struct {
        struct extent extent;
        struct extent *anchor; /* or NULL */
    } open[MAX_DEPTH];
    size_t depth;
    const struct node **items; /* so far, of each open node in turn */
    size_t item_count;
    size_t item_capacity;
    struct map anchors; /* each an extent, whose node is NULL while that is open */
    struct extent total;
};

static bool fail_at(const struct builder *builder, const yaml_event_t *event, const char *cause,
                    struct error *error)
{
    return error_set(error, "%s:%zu: %s", builder->path, event->start_mark.line + 1, cause);
}

/* Counts a whole node, which may be an alias's, into the one that is open. */
static bool attach(struct builder *builder, const struct extent *child, struct extent *anchor,
                   struct error *error)
{
    const struct node *node = child->node;

    if (anchor)
        *anchor = *child;
    if (builder->depth == 0) {
        if (builder->document->root)
            return node_fail(node, error, "a second YAML document; a file holds one");
        builder->document->root = node;
        return true;
    }

    struct extent *parent = &builder->open[builder->depth - 1].extent;

    if (parent->node->type == NODE_MAPPING && parent->node->count % 2 == 0 &&
        node->type != NODE_SCALAR)
        return node_fail(node, error, "a key must be a plain word");
    if (!ARRAY_APPEND(builder->items, builder->item_capacity, builder->item_count, node))
        return error_no_memory(error);
    parent->node->count++;
    parent->nodes += child->nodes;
    parent->bytes += child->bytes;
    if (parent->height <= child->height)
        parent->height = child->height + 1;
    return true;
}

static bool charge(struct builder *builder, const yaml_event_t *event, const struct extent *extent,
                   struct error *error)
{
    builder->total.nodes += extent->nodes;
    builder->total.bytes += extent->bytes;
    if (builder->depth + extent->height >= MAX_DEPTH)
        return fail_at(builder, event, "nested too deeply; the limit is 32 levels", error);
    if (builder->total.nodes > MAX_NODES || builder->total.bytes > MAX_BYTES)
        return fail_at(builder, event, TOO_LARGE, error);
    return true;
}

/* NULL when memory runs out. */
static struct extent *add_anchor(struct builder *builder, const char *name)
{
    struct extent *anchor = arena_allocate(&builder->document->arena, 1, sizeof *anchor);

    return anchor && map_set(&builder->anchors, name, strlen(name), anchor) ? anchor : NULL;
}

static bool add_node(struct builder *builder, const yaml_event_t *event, enum node_type type,
                     const yaml_char_t *anchor_name, struct error *error)
{
    const size_t length = type == NODE_SCALAR ? event->data.scalar.length : 0;
    struct node *node =
        arena_allocate(&builder->document->arena, 1, offsetof(struct node, text) + length + 1);
    struct extent *anchor = anchor_name ? add_anchor(builder, (const char *)anchor_name) : NULL;
    const struct extent extent = {node, 1, length, 0};

    if (!node || (anchor_name && !anchor))
        return error_no_memory(error);
    node->type = type;
    node->path = builder->path;
    node->line = event->start_mark.line + 1;
    if (!charge(builder, event, &extent, error))
        return false;
    if (type != NODE_SCALAR) {
        builder->open[builder->depth].extent = extent;
        builder->open[builder->depth++].anchor = anchor;
        return true;
    }
    memcpy(node->text, event->data.scalar.value, length);
    if (strlen(node->text) != length)
        return node_fail(node, error, "a value holds a NUL character");
    return attach(builder, &extent, anchor, error);
}

static bool close_node(struct builder *builder, struct error *error)
{
    const struct extent *extent = &builder->open[--builder->depth].extent;
    struct node *node = extent->node;

    node->items = arena_allocate(&builder->document->arena, node->count, sizeof *node->items);
    if (!node->items)
        return error_no_memory(error);
    for (size_t i = node->count; builder->items && i-- > 0;)
        node->items[i] = builder->items[--builder->item_count];
    return attach(builder, extent, builder->open[builder->depth].anchor, error);
}

static bool add_alias(struct builder *builder, const yaml_event_t *event, struct error *error)
{
    const char *name = (const char *)event->data.alias.anchor;
    const struct extent *anchor = map_get(&builder->anchors, name, strlen(name));

    if (!anchor)
        return fail_at(builder, event, "this alias names no earlier anchor", error);
    if (!anchor->node)
        return fail_at(builder, event, "this alias is inside what it names", error);
    return charge(builder, event, anchor, error) && attach(builder, anchor, NULL, error);
}

static bool take_event(struct builder *builder, const yaml_event_t *event, struct error *error)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_node(builder, event, NODE_SCALAR, event->data.scalar.anchor, error);
    case YAML_SEQUENCE_START_EVENT:
        return add_node(builder, event, NODE_LIST, event->data.sequence_start.anchor, error);
    case YAML_MAPPING_START_EVENT:
        return add_node(builder, event, NODE_MAPPING, event->data.mapping_start.anchor, error);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder->depth == 0 || close_node(builder, error);
    case YAML_ALIAS_EVENT:
        return add_alias(builder, event, error);
    default:
        return true;
    }
}

/* Looks at the lines that libyaml blames, counted from 0, for what pasting and editors put in. */
static bool check_characters(const struct source *source, size_t first, size_t last,
                             struct error *error)
{
    const char *text = source->bytes;

    for (size_t line = 0; line <= last && *text; line++) {
        const size_t length = strcspn(text, "\n");
        const bool is_fence = strncmp(text, "```", 3) == 0;
        const bool has_tab = line == last && memchr(text, '\t', strspn(text, " \t-"));
        const char *cause = is_fence  ? "a Markdown fence; delete the lines of backticks"
                            : has_tab ? "a tab; indent with spaces"
                                      : lookalike_in(text, strcspn(text, "#\n"));

        if (line >= first && cause)
            return error_set(error, "%s:%zu: not YAML: found %s", source->path, line + 1, cause);
        text += length + (text[length] == '\n');
    }
    return true;
}

static bool explain(const yaml_parser_t *parser, const struct source *source, struct error *error)
{
    size_t line = parser->problem_mark.line + 1;

    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(error);
    /* Of a byte that is not text, libyaml gives only the offset. */
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < source->byte_count; i++)
            line += source->bytes[i] == '\n';
        return error_set(error, "%s:%zu: not YAML: %s; save it as plain text in UTF-8",
                         source->path, line, parser->problem);
    }
    /* A word that lacks its colon runs on, so the fault may be on the line before the mark. */
    if (!check_characters(source,
                          parser->context ? parser->context_mark.line : line - 1 - (line > 1),
                          line - 1, error))
        return false;
    if (!parser->context)
        return error_set(error, "%s:%zu: not YAML: %s", source->path, line, parser->problem);

    const bool in_brackets = strstr(parser->context, "flow");
    const bool at_bracket = parser->tokens.head != parser->tokens.tail &&
                            parser->tokens.head->type == YAML_FLOW_SEQUENCE_START_TOKEN;

    return error_set(error, "%s:%zu: not YAML: %s %s from line %zu%s", source->path, line,
                     parser->problem, parser->context, parser->context_mark.line + 1,
                     in_brackets && at_bracket ? "; quote a range, as in \"h[0-7]\"" : "");
}

/* A document takes 60 bytes for each value, so one that may have too many is counted first. */
static bool check_count(const struct source *source, struct error *error)
{
    yaml_parser_t parser;
    yaml_token_t token;
    size_t count = 0;

    /* Each value needs a separator. */
    if (source->byte_count <= 2 * MAX_NODES)
        return true;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)source->bytes, source->byte_count);
    while (count <= MAX_NODES && yaml_parser_scan(&parser, &token) && token.type != YAML_NO_TOKEN) {
        count += token.type == YAML_SCALAR_TOKEN || token.type == YAML_FLOW_SEQUENCE_START_TOKEN ||
                 token.type == YAML_FLOW_MAPPING_START_TOKEN ||
                 token.type == YAML_BLOCK_SEQUENCE_START_TOKEN ||
                 token.type == YAML_BLOCK_MAPPING_START_TOKEN;
        yaml_token_delete(&token);
        /* The scanner slows with each open bracket, and the parser will refuse so many. */
        if (parser.flow_level > MAX_DEPTH)
            break;
    }

    const size_t line = parser.mark.line + 1;

    yaml_parser_delete(&parser);
    return count <= MAX_NODES || error_set(error, "%s:%zu: " TOO_LARGE, source->path, line);
}

bool document_read(struct document *document, struct source *source, struct error *error)
{
    struct builder builder = {.document = document, .path = source->path};
    yaml_parser_t parser;
    bool ok = true;

    if (!source_want(source, MAX_BYTES + 1, error))
        return false;
    if (source->byte_count > MAX_BYTES)
        return error_set(error, "%s: too large; the limit for YAML is 64 MiB", source->path);
    if (!check_count(source, error))
        return false;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)source->bytes, source->byte_count);
    for (bool more = true; ok && more;) {
        yaml_event_t event;

        ok = yaml_parser_parse(&parser, &event) ? take_event(&builder, &event, error)
                                                : explain(&parser, source, error);
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    map_clear(&builder.anchors);
    free(builder.items);
    return ok && (document->root || error_set(error, "%s: holds only comments", source->path));
}

void document_clear(struct document *document)
{
    arena_clear(&document->arena);
    document->root = NULL;
}
