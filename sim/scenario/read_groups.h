/* A job's groups of ranks, from the node of a job that has been placed. */
#pragma once

#include "common/input/node.h"
#include "sim/scenario/scenario.h"

bool read_groups(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                 struct error *error);
