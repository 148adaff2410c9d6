/* The `fabric` key of our own format, which is read in two steps. */
#pragma once

#include "model/topology/reading.h"

/*
 * Builds the fabric that the node spells out. Where it has a `file` instead, this only takes the
 * options beside that key, and the caller reads the file.
 */
bool fabric_yaml_read_form(struct topology *topology, const struct node *node, struct error *error);

/* Reads the keys that any form may have. They come last, because they override those of a `file`.
 */
bool fabric_yaml_read_common_keys(struct topology *topology, const struct node *node,
                                  struct error *error);
