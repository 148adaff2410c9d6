/* Tells the agent that a collective is ready, and what it will send on each of its connections. */
#pragma once

#include "plugin/observer/active.h"

/*
 * To be called for a chunk of a collective that is not settled, with the set locked. Decides
 * whether orders apply to it, and publishes PAGE_READY if there is news and an agent to hear it.
 * Returns whether it published.
 */
bool report_collective(struct active_set *set, struct active_collective *collective,
                       uint64_t small_bytes, bool has_agent, int64_t now_ns);
