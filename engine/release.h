/*
 * Lifts the orders that hold a collective to no more than the network would. The fastest
 * connections on a full link need none, because they get what the rest leave. They then lose
 * nothing if the link is faster than it was said to be, or if an order is late.
 */
#pragma once

#include "engine/state.h"

/* Call once the policy has set the group's speeds. */
void release_needless_orders(const struct policy_group *group);
