/* The form of our `fabric` key that lists hosts, switches and cables. */
#pragma once

#include "model/topology/reading.h"

/* Reads those three keys of the mapping. */
bool fabric_cables_read(struct topology *topology, const struct node *node, struct error *error);
