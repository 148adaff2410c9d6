/* The default policy (docs/policy.md). */
#pragma once

#include "engine/policy/policy.h"

extern const struct policy policy_tactus;
