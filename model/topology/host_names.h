/*
 * Finding a node by the name that a user, an agent or an exporter gives it. One tool says "g0"
 * where another says "g0.cluster.example", so a name that no node has exactly means the one node
 * whose name is a shorter or a longer form of it. Addresses have no shorter form.
 */
#pragma once

#include "common/input/notes.h"
#include "model/topology/fabric.h"

/* Whether they are the same, or one is the other with a domain added. */
bool host_names_agree(const char *a, const char *b);

/*
 * Makes the searches below quick for the nodes so far, and notes hosts that may be one under two
 * names. False when memory runs out.
 */
bool host_names_index(struct fabric *fabric, const char *path, struct notes *notes);

/* The host of that name. The error names the candidates, or says which hosts there are. */
bool fabric_find_host(const struct fabric *fabric, const char *name, uint32_t *host,
                      struct error *error);

/* The same for a host or a switch. */
bool fabric_find_node(const struct fabric *fabric, const char *name, uint32_t *node,
                      struct error *error);

/* Like fabric_find_link(), with each end found as above. Fails only on an ambiguous end. */
bool fabric_match_link(const struct fabric *fabric, const char *name, uint32_t *link,
                       struct error *error);
