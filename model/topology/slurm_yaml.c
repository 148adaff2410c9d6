/* Slurm's topology.yaml: a list of named topologies, of which one is read. */
#include "common/base/array.h"
#include "common/input/document.h"
#include "model/topology/slurm.h"

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

struct kind {
    const char *unit_key; /* that names a switch or block */
    const char *list_key; /* under the kind's own key */
    const char *other_keys;
    const char *child_keys;
};

static const struct kind tree_kind = {"switch", "switches", "", "children, nodes"};
static const struct kind block_kind = {"block", "blocks", "block_sizes", "nodes"};

/* A list of mappings at the top sets it apart from our own YAML. */
static bool recognise_slurm_yaml(const struct source *source)
{
    const char *line = source->bytes + strspn(source->bytes, SPACES);

    /* The reader has a message for a Markdown fence. */
    while (strspn(line, "%#`") > 0 || strncmp(line, "---", 3) == 0) {
        line += strcspn(line, "\r\n");
        line += strspn(line, SPACES);
    }

    const bool is_list = *line == '[' ? line[1 + strspn(line + 1, SPACES)] == '{'
                                      : *line == '-' && strspn(line + 1, SPACES) > 0;

    return is_list &&
           (source_has_text(source, "topology:") || source_has_text(source, "\"topology\""));
}

static bool is_one_of(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return false;
}

/* Like node_get(), but a key that was written with no value is absent. */
static const struct node *get_filled(const struct node *mapping, const char *key)
{
    static const char *const nulls[] = {"", "~", "null"};
    const struct node *value = node_get(mapping, key);

    if (value && value->type == NODE_SCALAR)
        return is_one_of(value->text, nulls, COUNT_OF(nulls)) ? NULL : value;
    return value && value->count > 0 ? value : NULL;
}

static bool read_is_default(const struct node *entry, bool *is_default, struct error *error)
{
    static const char *const yes[] = {"true", "yes", "on", "t", "y", "1"};
    static const char *const no[] = {"false", "no", "off", "f", "n", "0"};
    const struct node *value = get_filled(entry, "cluster_default");

    *is_default = value && is_one_of(value->text, yes, COUNT_OF(yes));
    return !value || *is_default || is_one_of(value->text, no, COUNT_OF(no)) ||
           node_fail(value, error, "cluster_default is \"%.60s\"; write true or false",
                     value->text);
}

static bool has_switches(const struct node *entry)
{
    return get_filled(entry, "tree") || get_filled(entry, "block");
}

static const char *name_of(const struct node *entry)
{
    const struct node *name = node_get(entry, "topology");

    return name ? name->text : "";
}

/* Slurm takes the first that is the cluster's default, or else the first. */
static const struct node *find_default(const struct node *list, struct error *error)
{
    const struct node *found = NULL;

    for (size_t i = 0; i < list->count; i++) {
        bool is_default;

        if (!node_check_keys(list->items[i], "topology",
                             "cluster_default, tree, block, flat, ring, torus3d", error) ||
            !read_is_default(list->items[i], &is_default, error))
            return NULL;
        if (is_default && !found)
            found = list->items[i];
    }
    return found ? found : list->items[0];
}

/* A flat default says nothing of the network, which another entry may still describe. */
static const struct node *choose(const struct node *list, struct notes *notes, struct error *error)
{
    const struct node *usual = find_default(list, error);
    const struct node *other = NULL;
    size_t other_count = 0;

    if (!usual)
        return NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] != usual && has_switches(list->items[i]) && other_count++ == 0)
            other = list->items[i];
    }
    if (has_switches(usual)) {
        if (other)
            notes_add(notes,
                      "%s has %zu topologies: taking Slurm's default, \"%s\" (for another, such as "
                      "\"%s\", give the output of `scontrol show topology NAME`)",
                      list->path, list->count, name_of(usual), name_of(other));
        return usual;
    }
    if (other_count == 1) {
        notes_add(notes, "%s: the default topology, \"%s\", has no switches: taking \"%s\"",
                  list->path, name_of(usual), name_of(other));
        return other;
    }
    (void)node_fail(
        usual, error,
        "the default topology, \"%.60s\", has no switches or blocks, and %s; " SLURM_KIND_ADVICE,
        name_of(usual), other ? "several others have" : "nor has any other");
    return NULL;
}

/* One host list from a value that may be a list of them. The caller frees it. */
static bool join_names(const struct node *value, char **text, struct error *error)
{
    const bool is_list = value && value->type == NODE_LIST;
    const size_t count = is_list ? value->count : value != NULL;
    size_t length;
    FILE *stream = open_memstream(text, &length);
    bool ok = stream || error_no_memory(error);

    for (size_t i = 0; ok && i < count; i++) {
        const struct node *item = is_list ? value->items[i] : value;

        ok = node_expect(item, NODE_SCALAR, error);
        fprintf(stream, "%s%s", i > 0 ? "," : "", item->text);
    }
    return stream && (fclose(stream) == 0 || error_no_memory(error)) && ok;
}

static bool read_unit(struct slurm_listing *listing, const struct kind *kind,
                      const struct node *node, struct error *error)
{
    struct slurm_unit unit = {
        .name = "", .is_block = kind == &block_kind, .path = node->path, .line = node->line};
    char *nodes = NULL;
    char *switches = NULL;
    bool ok = node_check_keys(node, kind->unit_key, kind->child_keys, error) &&
              node_text(node_get(node, kind->unit_key), &unit.name, error) &&
              join_names(get_filled(node, "nodes"), &nodes, error) &&
              join_names(get_filled(node, "children"), &switches, error);

    unit.nodes = nodes;
    unit.switches = switches;
    ok = ok && (slurm_add_unit(listing, &unit, error) || node_wrap(node, error));
    free(nodes);
    free(switches);
    return ok;
}

static bool read_entry(struct slurm_listing *listing, const struct node *entry, struct error *error)
{
    const struct node *tree = get_filled(entry, "tree");
    const struct node *block = get_filled(entry, "block");
    const struct kind *kind = tree ? &tree_kind : &block_kind;
    const struct node *body = tree ? tree : block;

    if (tree && block)
        return node_fail(entry, error, "this topology is both a tree and blocks; keep one");
    if (!node_check_keys(body, kind->list_key, kind->other_keys, error))
        return false;

    const struct node *units = node_get(body, kind->list_key);
    bool ok = node_expect(units, NODE_LIST, error);

    for (size_t i = 0; ok && i < units->count; i++)
        ok = read_unit(listing, kind, units->items[i], error);
    return ok;
}

/* Counted in the text, since building a document of too many takes seconds. */
static bool check_switch_count(struct source *source, struct error *error)
{
    const char *key = "switch:";
    size_t count = 0;

    if (!source_look_further(source, error))
        return false;
    for (const char *found = source->bytes; (found = strstr(found, key)); found += strlen(key))
        count++;
    return fabric_check_size(0, (double)count, 0, error) || error_wrap(error, "%s: ", source->path);
}

static bool read_slurm_yaml(struct topology *topology, struct source *source, struct error *error)
{
    struct slurm_listing listing = {.tree = {.topology = topology, .path = source->path}};
    struct document document = {0};
    const struct node *entry = NULL;
    bool ok = check_switch_count(source, error) && document_read(&document, source, error) &&
              node_expect(document.root, NODE_LIST, error) &&
              (document.root->count > 0 || node_fail(document.root, error, "the list is empty")) &&
              (entry = choose(document.root, topology->notes, error)) &&
              read_entry(&listing, entry, error);

    document_clear(&document);
    ok = ok && slurm_build(&listing, error);
    slurm_clear(&listing);
    return ok;
}

const struct topology_format slurm_yaml_topology = {"Slurm topology.yaml", recognise_slurm_yaml,
                                                    read_slurm_yaml};
