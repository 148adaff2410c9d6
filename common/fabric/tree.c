#include "common/fabric/tree.h"

#include <stdlib.h>

bool tree_node(struct tree *tree, const char *name, bool is_host, uint32_t *node,
               struct error *error)
{
    struct fabric *fabric = tree->topology->fabric;

    *node = fabric_find(fabric, name);
    if (*node == FABRIC_NONE)
        return fabric_add_node(fabric, name, is_host, node, error);
    return fabric->nodes[*node].is_host == is_host ||
           error_set(error, "\"%s\" names both a host and a switch", name);
}

static bool add_cables(struct tree *tree, uint32_t child, uint32_t parent, struct error *error)
{
    struct topology *topology = tree->topology;
    const bool is_host = topology->fabric->nodes[child].is_host;

    if (tree->counts[is_host] == 0) {
        tree->bps[is_host] = topology_missing_bps(topology, tree->path, is_host);
        tree->counts[is_host] = is_host ? 1 : topology_missing_uplinks(topology, tree->path);
    }
    for (uint32_t i = 0; i < tree->counts[is_host]; i++) {
        if (!fabric_add_cable(topology->fabric, child, parent, tree->bps[is_host], error))
            return false;
    }
    return true;
}

bool tree_hang(struct tree *tree, uint32_t child, uint32_t parent, struct error *error)
{
    const uint32_t key[] = {child, parent};

    if (map_get(&tree->cables, key, sizeof key))
        return true;
    if (!map_put(&tree->cables, key, sizeof key, tree))
        return error_no_memory(error);
    tree->topology->counts.links++;
    tree->topology->counts.switch_links += !tree->topology->fabric->nodes[child].is_host;
    return add_cables(tree, child, parent, error);
}

/* A cable's even link leads up. */
static bool is_top(const struct fabric_node *node)
{
    for (size_t i = 0; i < node->link_count; i++) {
        if (node->links[i] % 2 == 0)
            return false;
    }
    return !node->is_host && node->link_count > 0;
}

static uint32_t leader_of(uint32_t *leaders, uint32_t node)
{
    while (leaders[node] != node)
        node = leaders[node] = leaders[leaders[node]];
    return node;
}

/* How many sets of switches there are that no cable joins. `leaders` has room for each node. */
static size_t count_parts(const struct fabric *fabric, uint32_t *leaders)
{
    size_t parts = 0;

    for (uint32_t i = 0; i < fabric->node_count; i++) {
        leaders[i] = i;
        parts += !fabric->nodes[i].is_host && fabric->nodes[i].link_count > 0;
    }
    for (size_t i = 0; i < fabric->link_count; i += 2) {
        const uint32_t lower = leader_of(leaders, fabric->links[i].from);
        const uint32_t upper = leader_of(leaders, fabric->links[i].to);

        if (!fabric->nodes[fabric->links[i].from].is_host && lower != upper) {
            leaders[lower] = upper;
            parts--;
        }
    }
    return parts;
}

bool tree_finish(struct tree *tree, struct error *error)
{
    struct topology *topology = tree->topology;
    struct fabric *fabric = topology->fabric;
    uint32_t root;

    if (fabric->host_count == 0)
        return error_set(error, "the file names no hosts");

    uint32_t *leaders = calloc(fabric->node_count, sizeof *leaders);

    if (!leaders)
        return error_no_memory(error);

    const size_t parts = count_parts(fabric, leaders);

    free(leaders);
    topology->counts.hosts = fabric->host_count;
    topology->counts.switches = fabric->node_count - fabric->host_count - topology->counts.blocks;
    if (parts < 2)
        return true;
    notes_add(topology->notes, "%s has %zu parts that no switch joins: assumed one above them all",
              tree->path, parts);
    if (!fabric_add_node(fabric, TOPOLOGY_ROOT_NAME, false, &root, error))
        return false;
    for (uint32_t i = 0; i < root; i++) {
        if (is_top(&fabric->nodes[i]) && !add_cables(tree, i, root, error))
            return false;
    }
    return true;
}

void tree_clear(struct tree *tree)
{
    map_clear(&tree->cables);
}
