/* Reads the scenario's YAML form. */
#pragma once

#include "model/topology/topology.h"
#include "sim/scenario/scenario.h"

/* Reads YAML into a zeroed scenario. Call scenario_clear() whether or not it succeeds. */
bool scenario_load(struct scenario *scenario, const char *path, struct error *error);
/* The same for a file that is open. The options serve a `file` that the fabric names. */
bool scenario_read(struct scenario *scenario, struct source *source,
                   const struct topology_options *options, struct error *error);
bool scenario_read_node(struct scenario *scenario, const struct node *root,
                        const struct topology_options *options, struct error *error);
