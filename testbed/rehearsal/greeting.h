/* What a rehearsal prints once it runs: how to reach its scheduler, as lines for a shell. */
#pragma once

#include "sim/scenario/scenario.h"
#include "testbed/daemons.h"

#include <stdio.h>

/* Its last line begins with "Ready". */
void greeting_write(const struct daemons_plan *plan, const struct scenario *scenario, FILE *stream);
