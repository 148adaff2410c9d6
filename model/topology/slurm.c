#include "model/topology/slurm.h"

#include "common/base/array.h"
#include "common/input/hostlist.h"

#include <stdlib.h>
#include <string.h>

#define LIST_ADVICE "list the nodes, or give the output of `scontrol show topology`"

/* A switch may be listed as a child before the unit that defines it. */
struct mention {
    const struct slurm_unit *lister;
    const struct slurm_unit *definer;
};

struct builder {
    struct tree *tree;
    const struct slurm_unit *unit;
    uint32_t parent;
    struct mention *mentions; /* by node */
    size_t mention_capacity;
};

static bool count_unit(struct slurm_listing *listing, const struct slurm_unit *unit,
                       struct error *error)
{
    size_t nodes = 0;
    size_t switches = 0;

    if (strchr(unit->nodes, '{'))
        return error_set(error, "only Slurm can tell which nodes \"%.60s\" means; " LIST_ADVICE,
                         unit->nodes);
    if (!hostlist_count(unit->nodes, &nodes, error) ||
        !hostlist_count(unit->switches, &switches, error))
        return false;
    listing->node_count += nodes;
    listing->switch_count += switches;
    return fabric_check_size((double)nodes, (double)switches, 0, error) &&
           fabric_check_size(0, (double)listing->unit_count + 1, 0, error) &&
           tree_check_size(&listing->tree, listing->node_count, listing->switch_count, error);
}

bool slurm_add_unit(struct slurm_listing *listing, const struct slurm_unit *unit,
                    struct error *error)
{
    if (!count_unit(listing, unit, error))
        return false;

    char *name = malloc(strlen(unit->name) + strlen(unit->nodes) + strlen(unit->switches) + 3);

    if (!name || !ARRAY_RESERVE(listing->units, listing->unit_capacity, listing->unit_count + 1)) {
        free(name);
        return error_no_memory(error);
    }

    char *nodes = stpcpy(name, unit->name) + 1;
    char *switches = stpcpy(nodes, unit->nodes) + 1;

    stpcpy(switches, unit->switches);
    listing->units[listing->unit_count++] =
        (struct slurm_unit){name, unit->is_block, nodes, switches, unit->path, unit->line};
    return true;
}

static bool find_switch(struct builder *builder, const char *name, uint32_t *node,
                        struct error *error)
{
    return tree_node(builder->tree, name, false, node, error) &&
           (ARRAY_RESERVE(builder->mentions, builder->mention_capacity, (size_t)*node + 1) ||
            error_no_memory(error));
}

static bool hang_host(void *context, const char *name, struct error *error)
{
    struct builder *builder = context;
    uint32_t host;

    if (strcasecmp(name, "ALL") == 0)
        return error_set(
            error, "%s means every node, and the file does not name them; " LIST_ADVICE, name);
    return tree_node(builder->tree, name, true, &host, error) &&
           tree_hang(builder->tree, host, builder->parent, error);
}

static bool hang_switch(void *context, const char *name, struct error *error)
{
    struct builder *builder = context;
    uint32_t child;

    if (!find_switch(builder, name, &child, error))
        return false;
    builder->mentions[child].lister = builder->unit;
    return tree_hang(builder->tree, child, builder->parent, error);
}

static bool build_unit(struct builder *builder, struct error *error)
{
    const struct slurm_unit *unit = builder->unit;
    struct topology *topology = builder->tree->topology;

    if (!find_switch(builder, unit->name, &builder->parent, error))
        return false;

    const struct slurm_unit *earlier = builder->mentions[builder->parent].definer;

    if (earlier)
        return error_set(error, "\"%s\" is defined twice; it is also at %s:%zu", unit->name,
                         earlier->path, earlier->line);
    builder->mentions[builder->parent].definer = unit;
    if (unit->is_block && topology->counts.blocks++ == 0)
        notes_add(topology->notes, "%s lists blocks, not switches: assumed a switch for each",
                  builder->tree->path);
    return hostlist_for_each(unit->nodes, hang_host, builder, error) &&
           hostlist_for_each(unit->switches, hang_switch, builder, error);
}

static bool check_all_are_defined(const struct builder *builder, struct error *error)
{
    for (size_t i = 0; i < builder->mention_capacity; i++) {
        const struct mention *mention = &builder->mentions[i];

        if (mention->lister && !mention->definer)
            return error_set(error,
                             "%s:%zu: switch \"%s\" has no SwitchName line or entry of its own",
                             mention->lister->path, mention->lister->line,
                             builder->tree->topology->fabric->nodes[i].name);
    }
    return true;
}

bool slurm_build(struct slurm_listing *listing, struct error *error)
{
    struct builder builder = {.tree = &listing->tree};
    bool ok = true;

    for (size_t i = 0; ok && i < listing->unit_count; i++) {
        builder.unit = &listing->units[i];
        ok = build_unit(&builder, error) ||
             error_wrap(error, "%s:%zu: ", builder.unit->path, builder.unit->line);
    }
    ok = ok && check_all_are_defined(&builder, error);
    free(builder.mentions);
    return ok &&
           (tree_finish(&listing->tree, error) || error_wrap(error, "%s: ", listing->tree.path));
}

void slurm_clear(struct slurm_listing *listing)
{
    for (size_t i = 0; i < listing->unit_count; i++)
        free((char *)listing->units[i].name);
    free(listing->units);
    tree_clear(&listing->tree);
}
