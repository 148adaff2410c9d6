/*
 * A link that has lost capacity shows it when its jobs overlap: each gets less than it has got
 * before, and their total stays at one level, the ceiling. A job that is merely slow, or is waiting
 * for a late rank, does not look like that.
 *
 * Jobs that are paced to a ceiling could never show that it has gone. So the engine plans with a
 * ceiling only for a while, and then probes: the jobs run as if it were not there, and either meet
 * it again or pass it.
 */
#pragma once

#include "engine/estimator/state.h"

/* Finds, probes or forgets the link's ceiling. Returns when to be called again, or NEVER_NS. */
int64_t capacity_review(struct estimator_link *link, int64_t now_ns);
