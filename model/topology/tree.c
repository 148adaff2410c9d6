#include "model/topology/tree.h"

#include "common/base/array.h"
#include "model/topology/rails.h"

#include <stdlib.h>
#include <string.h>

static size_t count_uplinks(const struct tree *tree, size_t switch_edges)
{
    const uint32_t uplinks = tree->topology->options.uplinks;

    return switch_edges * (uplinks > 0 ? uplinks : 1);
}

bool tree_check_size(const struct tree *tree, size_t host_edges, size_t switch_edges,
                     struct error *error)
{
    return fabric_check_size(0, 0, (double)(host_edges + count_uplinks(tree, switch_edges)), error);
}

bool tree_node(struct tree *tree, const char *name, bool is_host, uint32_t *node,
               struct error *error)
{
    struct fabric *fabric = tree->topology->fabric;

    /* A list that comes again names its nodes in the order in which they were added. */
    if (tree->likely_node < fabric->node_count &&
        strcmp(fabric->nodes[tree->likely_node].name, name) == 0)
        *node = tree->likely_node;
    else
        *node = fabric_find(fabric, name);
    if (*node == FABRIC_NONE)
        return fabric_add_node(fabric, name, is_host, node, error);
    tree->likely_node = *node + 1;
    return fabric->nodes[*node].is_host == is_host ||
           error_set(error, "\"%s\" names both a host and a switch", name);
}

static bool is_host(const struct tree *tree, uint32_t node)
{
    return tree->topology->fabric->nodes[node].is_host;
}

bool tree_hang(struct tree *tree, uint32_t child, uint32_t parent, struct error *error)
{
    const struct fabric *fabric = tree->topology->fabric;

    if (child == parent)
        return error_set(error, "a cable joins \"%s\" to itself", fabric->nodes[child].name);
    if (!ARRAY_RESERVE(tree->last_parents, tree->last_parent_capacity, fabric->node_count) ||
        !ARRAY_RESERVE(tree->edges, tree->edge_capacity, tree->edge_count + 1))
        return error_no_memory(error);
    if (tree->last_parents[child] == parent + 1)
        return true;
    tree->last_parents[child] = parent + 1;
    tree->edges[tree->edge_count++] = (struct tree_edge){child, parent};
    tree->switch_edge_count += !is_host(tree, child);
    return true;
}

/* Marks with FABRIC_NONE each edge that an earlier one repeats, by going through them by parent. */
static bool mark_repeats(struct tree *tree)
{
    const size_t node_count = tree->topology->fabric->node_count;
    /* A list of edges for each parent, whose numbers count from 1. */
    uint32_t *firsts = array_create(node_count, sizeof *firsts);
    uint32_t *nexts = array_create(tree->edge_count, sizeof *nexts);
    const bool ok = firsts && nexts;

    memset(tree->last_parents, 0, tree->last_parent_capacity * sizeof *tree->last_parents);
    for (size_t i = tree->edge_count; ok && i-- > 0;) {
        nexts[i] = firsts[tree->edges[i].parent];
        firsts[tree->edges[i].parent] = (uint32_t)i + 1;
    }
    for (uint32_t parent = 0; ok && parent < node_count; parent++) {
        for (uint32_t number = firsts[parent]; number > 0; number = nexts[number - 1]) {
            struct tree_edge *edge = &tree->edges[number - 1];

            if (tree->last_parents[edge->child] == parent + 1)
                edge->parent = FABRIC_NONE;
            tree->last_parents[edge->child] = parent + 1;
        }
    }
    free(firsts);
    free(nexts);
    return ok;
}

static void drop_marked(struct tree *tree)
{
    size_t kept = 0;

    for (size_t i = 0; i < tree->edge_count; i++) {
        if (tree->edges[i].parent != FABRIC_NONE)
            tree->edges[kept++] = tree->edges[i];
        else
            tree->switch_edge_count -= !is_host(tree, tree->edges[i].child);
    }
    tree->edge_count = kept;
}

/* Of a set of switches that cables join. */
struct member {
    uint32_t leader;
    bool has_children;
};

static uint32_t leader_of(struct member *members, uint32_t node)
{
    while (members[node].leader != node)
        node = members[node].leader = members[members[node].leader].leader;
    return node;
}

/* How many sets of switches there are that no cable joins. `members` is zeroed, one a node. */
static size_t count_parts(const struct tree *tree, struct member *members)
{
    const size_t node_count = tree->topology->fabric->node_count;
    size_t parts = 0;

    for (uint32_t node = 0; node < node_count; node++)
        members[node].leader = node;
    for (size_t i = 0; i < tree->edge_count; i++) {
        const struct tree_edge *edge = &tree->edges[i];

        members[edge->parent].has_children = true;
        if (!is_host(tree, edge->child))
            members[leader_of(members, edge->child)].leader = leader_of(members, edge->parent);
    }
    /* A set's leader is always some switch's parent. */
    for (uint32_t node = 0; node < node_count; node++)
        parts += members[node].leader == node && members[node].has_children;
    return parts;
}

static bool join_parts(struct tree *tree, struct error *error)
{
    struct fabric *fabric = tree->topology->fabric;
    struct member *members = array_create(fabric->node_count, sizeof *members);
    uint32_t root = 0;

    if (!members)
        return error_no_memory(error);

    const size_t parts = count_parts(tree, members);
    bool ok = parts < 2 || fabric_add_node(fabric, TOPOLOGY_ROOT_NAME, false, &root, error);

    if (parts >= 2)
        notes_add(tree->topology->notes,
                  "%s has %zu parts that no switch joins: assumed one above them all", tree->path,
                  parts);
    for (uint32_t node = 0; ok && node < root; node++) {
        if (members[node].has_children && tree->last_parents[node] == 0)
            ok = tree_hang(tree, node, root, error);
    }
    free(members);
    return ok;
}

static bool add_cables(struct tree *tree, const struct tree_edge *edge, struct error *error)
{
    struct topology *topology = tree->topology;
    const bool is_nic = is_host(tree, edge->child);

    if (tree->counts[is_nic] == 0) {
        tree->bps[is_nic] = topology_missing_bps(topology, tree->path, is_nic);
        tree->counts[is_nic] = is_nic ? 1 : topology_missing_uplinks(topology, tree->path);
    }
    for (uint32_t i = 0; i < tree->counts[is_nic]; i++) {
        if (!fabric_add_cable(topology->fabric, edge->child, edge->parent, tree->bps[is_nic],
                              error))
            return false;
    }
    return true;
}

bool tree_finish(struct tree *tree, struct error *error)
{
    struct topology *topology = tree->topology;
    const struct fabric *fabric = topology->fabric;

    if (fabric->host_count == 0)
        return error_set(error, "the file names no hosts");
    if (!ARRAY_RESERVE(tree->last_parents, tree->last_parent_capacity, fabric->node_count) ||
        !mark_repeats(tree))
        return error_no_memory(error);
    drop_marked(tree);
    topology->counts.hosts = fabric->host_count;
    topology->counts.switches = fabric->node_count - fabric->host_count - topology->counts.blocks;
    topology->counts.links = tree->edge_count;
    topology->counts.switch_links = tree->switch_edge_count;

    bool ok = join_parts(tree, error) &&
              rails_check_size(topology, tree->edge_count - tree->switch_edge_count,
                               count_uplinks(tree, tree->switch_edge_count), error);

    for (size_t i = 0; ok && i < tree->edge_count; i++)
        ok = add_cables(tree, &tree->edges[i], error);
    return ok;
}

void tree_clear(struct tree *tree)
{
    free(tree->edges);
    free(tree->last_parents);
}
