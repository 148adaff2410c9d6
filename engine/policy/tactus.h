/* The default policy (docs/design.md). */
#pragma once

#include "engine/policy/policy.h"

extern const struct policy policy_tactus;
