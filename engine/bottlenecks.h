/*
 * A group may cross thousands of links, but most are loaded just as some other is, or less: the two
 * directions of a ring, the uplinks that a leaf sprays over. Such a link can never be the first to
 * fill, so no policy needs to see it.
 */
#pragma once

#include "engine/state.h"

/* Numbers the links that are left, and fills in each pattern's loads. False without memory. */
bool bottlenecks_choose(struct engine *engine, struct group *group);
