/*
 * What the `tactus` policy does with transfers. One that is on time has a floor, and the gaps that
 * collectives leave. One that falls behind its deadline bids against them, ever higher. One that
 * its job is waiting for has its fair speed, whatever its deadline.
 *
 * These are steps of one decision, in order. `group->demands` follows `group->running`.
 */
#pragma once

#include "engine/policy/policy.h"

/* Grants the transfer its floor, and sets the value and limit with which it meets collectives. */
void transfer_claim(const struct policy_group *group, const struct policy_communicator *transfer,
                    double fair_speed, struct demand *demand);

/* Shares what is left of the links among the transfers, by their tenants' weights. */
void transfer_fill_gaps(const struct policy_group *group);

/*
 * Once speeds are set: frees a transfer whose links are idle, and counts the links of those that
 * yield as spare again, so that the next collective does not start slowly for their sake. Returns
 * when one may next be freed, or NEVER_NS.
 */
int64_t transfer_give_way(const struct policy_group *group);
