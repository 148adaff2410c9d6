/* A scenario's reads from storage and writes to it. */
#pragma once

#include "common/input/node.h"
#include "sim/scenario/scenario.h"

/* The list may be NULL. Read the jobs first. */
bool read_transfers(struct scenario *scenario, const struct node *list, struct error *error);

/* A `read` or `write` among a job's steps. */
bool read_access_step(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                      struct step *step, struct error *error);
