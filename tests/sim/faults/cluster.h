/* Makes up a small cluster in which every job shares a link with another, and none ever ends. */
#pragma once

#include "common/base/random.h"
#include "sim/scenario/scenario.h"

/* By then every job has begun. */
#define CLUSTER_STARTED_NS (500 * MILLISECOND_NS)

/* Fills a zeroed scenario. Call scenario_clear() even if this fails. */
bool cluster_make_up(struct scenario *scenario, struct random *random, bool is_printed,
                     struct error *error);
