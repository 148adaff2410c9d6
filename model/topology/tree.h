/*
 * For formats that say only what hangs off what. The reader adds nodes to the fabric and tells the
 * tree each one's parents; the tree supplies speeds, uplink counts and, if need be, a root. It lays
 * no cable until it knows that all of them fit.
 */
#pragma once

#include "model/topology/reading.h"

struct tree_edge {
    uint32_t child;
    uint32_t parent;
};

/* Set the first two and zero the rest. The caller adds the place to errors. */
struct tree {
    struct topology *topology;
    const char *path;
    size_t switch_edge_count; /* of the edges, those whose child is a switch */

    uint32_t likely_node; /* to be asked for next */
    struct tree_edge *edges;
    size_t edge_count;
    size_t edge_capacity;
    uint32_t *last_parents; /* by node, counting from 1; 0 where it has none */
    size_t last_parent_capacity;
    /* Of the cables to a parent: a switch's, and a host's. The count is 0 until one is needed. */
    uint32_t counts[2];
    double bps[2];
};

/* Fails if so many hosts and switches, each under a parent, would make too many cables. */
bool tree_check_size(const struct tree *tree, size_t host_edges, size_t switch_edges,
                     struct error *error);

/* Finds the node of that name, or adds it. */
bool tree_node(struct tree *tree, const char *name, bool is_host, uint32_t *node,
               struct error *error);

/* Saying the same twice changes nothing. A host with several parents has a NIC for each. */
bool tree_hang(struct tree *tree, uint32_t child, uint32_t parent, struct error *error);

/* Sets the counts, joins any separate parts under an assumed root, and lays the cables. */
bool tree_finish(struct tree *tree, struct error *error);

void tree_clear(struct tree *tree);
