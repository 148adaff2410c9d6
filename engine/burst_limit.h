/*
 * While a burst of background traffic lasts, a collective that meets it is planned with no more
 * speed than it could win from the burst, so that its other links go to jobs that can use them. It
 * is still offered whatever is spare, and by using that it shows that the burst is over.
 */
#pragma once

#include "engine/state.h"

/*
 * Before a decision: lowers the top speeds of the collectives that a burst is holding back. Returns
 * whether those are so many that orders would not help.
 */
bool burst_limit_speeds(const struct engine *engine, const struct group *group);
