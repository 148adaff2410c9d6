/* Published policies to measure `tactus` against. docs/research.md says what each leaves out. */
#pragma once

#include "common/base/clock.h"
#include "engine/policy/policy.h"

extern const struct policy policy_fifo;
extern const struct policy policy_varys;
extern const struct policy policy_aalo;
extern const struct policy policy_sincronia;
extern const struct policy policy_crux;
extern const struct policy policy_mltcp;
extern const struct policy policy_cassini;

/* Times that differ by less are the same: the clock counts whole nanoseconds. */
#define RIVALS_ROUNDING_S 2e-9

/* What decide() returns to be called again so long from now. An hour is as good as never. */
static inline int64_t rivals_deadline_ns(const struct policy_group *group, double seconds)
{
    return seconds < 3600 ? group->now_ns + llround(seconds * (double)SECOND_NS) : NEVER_NS;
}
