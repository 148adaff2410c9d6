/* `--steering`, which `sim`, `testbed`, `scheduler` and `agent` share. */
#pragma once

#include "common/base/error.h"

#include <string.h>

/* clang-format off */
#define STEERING_FLAG(value) \
    {"steering", "on|off", "move connections off ECMP collisions (default on)", &(value)}
/* clang-format on */

/* `value` is NULL where the flag is not given. A failure is a usage error. */
static inline bool steering_flag_parse(const char *value, bool *never_steers, struct error *error)
{
    *never_steers = value && strcmp(value, "off") == 0;
    return !value || *never_steers || strcmp(value, "on") == 0 ||
           error_set(error, "give on or off, and not \"%.60s\"", value);
}
