/* Finds the ranks that have launched another kind or size of collective than their peers. */
#pragma once

#include "analysis/health/state.h"

/*
 * Makes the finding if there are any. False while details are on their way, which it asks for only
 * if it `may_ask`, or has seen a mismatch already. Call after waits_survey().
 */
bool mismatch_find(struct job_health *job, const struct group *group, bool may_ask,
                   struct finding *finding);
