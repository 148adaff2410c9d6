/*
 * A YAML file as a tree whose nodes know their place. Size, depth and what aliases expand to are
 * bounded as it is read, so whoever walks the tree needs no guard of their own.
 */
#pragma once

#include "common/base/arena.h"
#include "common/input/node.h"
#include "common/input/source.h"

struct document {
    const struct node *root;
    struct arena arena; /* which holds the nodes */
};

/* Reads into a zeroed document, which needs document_clear() whether or not this succeeds. */
bool document_read(struct document *document, struct source *source, struct error *error);
void document_clear(struct document *document);
