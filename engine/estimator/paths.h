/*
 * Infers which ECMP connections cross a link. A connection keeps its path, and that shows in how
 * rates move together: a link's counters rise and fall with the jobs that cross it, and jobs that
 * are seen to go fast at the same time cannot all be on it. This gathers both kinds of evidence for
 * path_problem.c.
 *
 * One link's counters seldom tell two jobs of like rates apart. But those jobs part ways elsewhere,
 * so each link starts from what the others have found (hops.h), and tells them what it adds.
 *
 * Only estimator.c calls this, and its only result is each use's known and worst share.
 */
#pragma once

#include "engine/estimator/state.h"

/* Lists the paths that a new sender's connections may take. False when memory runs out. */
bool paths_list(struct estimator_sender *sender, struct router *router,
                const struct connection *connections, size_t count);

void paths_inherit(struct estimator_sender *sender, struct estimator_sender *replaced);

/*
 * Places the connections that the windows so far make sure of. Each use's `window_work_s` must be
 * that of this window. Returns whether any use's shares have changed.
 */
bool paths_learn(struct estimator *estimator, struct estimator_link *link,
                 struct remainder remainder, int64_t now_ns);

/* Returns whether any use's shares have changed. */
bool paths_forget(struct estimator_link *link);

/* The latest window held background traffic, and is no evidence. */
void paths_ignore_window(struct estimator_link *link);

/* Call before the use is removed. */
void paths_drop_use(struct estimator_link *link, const struct sender_use *use);
