/* Reading a fabric from a file in any of the formats of docs/fabrics.md, known by its content. */
#pragma once

#include "model/topology/reading.h"

extern const struct topology_format yaml_topology;

/* The format of a file that has just been opened, or NULL. */
const struct topology_format *topology_format_of(const struct source *source);

/* Reads a file of that format, and supplies what it leaves out. */
bool topology_read(struct topology *topology, const struct topology_format *format,
                   struct source *source, struct error *error);

/* Opens the file, finds its format and reads it. */
bool topology_load(struct topology *topology, const char *path, struct error *error);

/* Reads the value of a `fabric` key. */
bool topology_read_node(struct topology *topology, const struct node *node, struct error *error);

/* With no options or notes, into a zeroed fabric, which a failure leaves empty. */
bool fabric_load(struct fabric *fabric, const char *path, struct error *error);
