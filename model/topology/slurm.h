/*
 * A topology as Slurm has it, in switches or blocks with lists of children, and its conversion to
 * a fabric. The lists are counted as they come, and expanded only once all are known to fit.
 */
#pragma once

#include "model/topology/tree.h"

#define SLURM_KIND_ADVICE "give a tree or block topology, as from `scontrol show topology NAME`"

/* A switch or a block. */
struct slurm_unit {
    const char *name;
    bool is_block;
    const char *nodes;    /* a host list, or "" */
    const char *switches; /* likewise */
    const char *path;     /* must outlive the listing */
    size_t line;
};

/* Set the tree's first two members, and zero the rest. */
struct slurm_listing {
    struct tree tree;
    struct slurm_unit *units; /* each owns one allocation, which starts with its name */
    size_t unit_count;
    size_t unit_capacity;
    size_t node_count; /* in all the lists */
    size_t switch_count;
};

/* Copies the unit. The caller adds the place to an error. */
bool slurm_add_unit(struct slurm_listing *listing, const struct slurm_unit *unit,
                    struct error *error);

/* An error names its place. */
bool slurm_build(struct slurm_listing *listing, struct error *error);

void slurm_clear(struct slurm_listing *listing);
