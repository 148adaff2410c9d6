/* The scenario's YAML form, for callers that have the file open already. */
#pragma once

#include "model/topology/topology.h"
#include "sim/scenario/scenario.h"

/* As scenario_load(). The options serve a `file` that the fabric names. */
bool scenario_read(struct scenario *scenario, struct source *source,
                   const struct topology_options *options, struct error *error);
bool scenario_read_node(struct scenario *scenario, const struct node *root,
                        const struct topology_options *options, struct error *error);
