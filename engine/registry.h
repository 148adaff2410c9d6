/* The policies that are built in. Flags, help texts and tests all take them from here. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

#define MAX_POLICIES 32

struct policy;

/* The error lists the names that there are. */
const struct policy *policy_find(const char *name, struct error *error);

/* Every policy, from `fair` at 0; NULL past the last. */
const struct policy *policy_at(size_t index);
