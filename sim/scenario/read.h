/* The scenario's YAML form, for callers that have the file open already. */
#pragma once

#include "model/topology/topology.h"
#include "sim/scenario/scenario.h"
#include "sim/trace/numbers.h"

/* As scenario_load(). The options serve a `file` that the fabric names. */
bool scenario_read(struct scenario *scenario, struct source *source,
                   const struct topology_options *options, struct error *error);
bool scenario_read_node(struct scenario *scenario, const struct node *root,
                        const struct topology_options *options, struct error *error);

/* The rest is shared by the parts of the reader. */

bool read_host(const struct fabric *fabric, const struct node *node, uint32_t *host,
               struct error *error);
bool read_hosts(const struct fabric *fabric, const struct node *node, struct number_list *hosts,
                struct error *error);

/* The list may be NULL. Read the jobs first. */
bool read_transfers(struct scenario *scenario, const struct node *list, struct error *error);

/* A `read` or `write` among a job's steps. */
bool read_access_step(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                      struct step *step, struct error *error);

/* These take the node of a job that has been placed. */
bool read_groups(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                 struct error *error);
bool read_steps(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                struct error *error);
