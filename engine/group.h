/*
 * A group is the jobs that are joined by links which they can overload together. The policy decides
 * for one group at a time. A job that is in none is not paced, and has a bypass reason.
 *
 * A change dissolves the groups that it touches, and leaves their jobs stale. They are grouped
 * again at the next event or decision, so a batch of changes costs one search.
 */
#pragma once

#include "engine/state.h"

/* Dissolves the job's group. Call before changing anything that the group was built from. */
void group_invalidate(struct engine *engine, struct engine_job *job);

/* The link's uses or state have changed. Dissolves the groups that this may affect. */
void group_review_link(struct engine *engine, uint32_t number);

/* Call before a job that has no patterns is freed. */
void group_forget_job(struct engine *engine, const struct engine_job *job);

/* Gives each stale job a group or a bypass reason. */
void group_rebuild(struct engine *engine);
