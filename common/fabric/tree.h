/*
 * For formats that say only what hangs off what. The reader adds nodes to the fabric and tells the
 * tree each one's parents; the tree supplies speeds, uplink counts and, if need be, a root.
 */
#pragma once

#include "common/fabric/topology.h"

/* Set the first two and zero the rest. The caller adds the place to errors. */
struct tree {
    struct topology *topology;
    const char *path;
    struct map cables; /* keyed by child and parent */
    /* Of the cables to a parent: a switch's, and a host's. The count is 0 until one is needed. */
    uint32_t counts[2];
    double bps[2];
};

/* Finds the node of that name, or adds it. */
bool tree_node(struct tree *tree, const char *name, bool is_host, uint32_t *node,
               struct error *error);

/* Saying the same twice changes nothing. A host with several parents has a NIC for each. */
bool tree_hang(struct tree *tree, uint32_t child, uint32_t parent, struct error *error);

/* Sets the counts, and then joins any separate parts under an assumed root. */
bool tree_finish(struct tree *tree, struct error *error);

void tree_clear(struct tree *tree);
