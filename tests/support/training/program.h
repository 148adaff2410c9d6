/* What a rank does in each step of its job. */
#pragma once

#include "tests/support/training/state.h"

/* Fills the rank's operations for its `step`, which the first rank to get there decides on. */
void model_program_step(struct model_rank *rank);

/* How long after its job's last step the rank exits. */
int64_t model_program_exit_ns(struct model_rank *rank);
