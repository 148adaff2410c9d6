/* What a policy should make best, which the engine expresses as each job's weight. */
#pragma once

#include "common/base/error.h"

enum engine_aim {
    ENGINE_AIM_THROUGHPUT, /* the fewest GPU-hours for the same work; the default */
    ENGINE_AIM_SLOWDOWN,   /* the least mean slowdown over jobs */
};

bool engine_aim_from_name(const char *name, enum engine_aim *aim, struct error *error);
