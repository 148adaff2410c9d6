/* The parts of a scenario's YAML form. Private to its reader. */
#pragma once

#include "common/input/node.h"
#include "sim/scenario/scenario.h"
#include "sim/trace/numbers.h"

/* The names of hosts, as nodes of the fabric. */
bool read_host(const struct fabric *fabric, const struct node *node, uint32_t *host,
               struct error *error);
bool read_hosts(const struct fabric *fabric, const struct node *node, struct number_list *hosts,
                struct error *error);

/* These two take the node of a job that has been placed. */
bool read_groups(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                 struct error *error);
bool read_steps(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                struct error *error);

/* A `read` or `write` among a job's steps. */
bool read_access_step(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                      struct step *step, struct error *error);

/* The list may be NULL. Read the jobs first. */
bool read_transfers(struct scenario *scenario, const struct node *list, struct error *error);
