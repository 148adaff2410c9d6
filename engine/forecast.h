/*
 * Predicts what orders would do for a group that is not sent any. It copies the group, and replays
 * each stream's recent iterations twice: under the policy, and free. That is too much work for one
 * decision, so it is done a little at a time, and the copy needs nothing of the group meanwhile.
 *
 * The replay has no control delay and no transfers, and a job's streams do not wait for each other.
 */
#pragma once

#include "engine/state.h"

/* NULL when memory runs out, or no job's iteration is known yet. */
struct forecast *forecast_create(const struct engine *engine, const struct group *group);
void forecast_destroy(struct forecast *forecast);

/* Does a fraction of a millisecond's work. Returns whether the forecast is complete. */
bool forecast_continue(struct forecast *forecast);

/* The part of its time that orders would save the job; NAN if the forecast says nothing of it. */
double forecast_saved(const struct forecast *forecast, uint64_t job_serial);
