/* The healthy jobs of the benchmark, one for each seed. */
#pragma once

#include "common/base/text.h"
#include "tests/support/training/cluster.h"

#define JOBS_TICK_NS (125 * MILLISECOND_NS)

struct model_spec jobs_draw(uint32_t seed);

/* A cluster with just the job's hosts. */
struct model_cluster *jobs_create_cluster(const struct model_spec *spec);

struct text jobs_describe(const struct model_spec *spec);
