/* A minus sign in a table is easily missed, so what a policy did is also put in words. */
#pragma once

#include "common/base/text.h"
#include "sim/results/fold.h"

/* Such as "tactus saves 3.1% (+-0.4) of GPU-hours. No job is slower."; "" with nothing to say. */
struct text outcome_of(const struct folded_run *run);
