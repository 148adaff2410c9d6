/*
 * Who waits for whom in a group that has fallen quiet, by what each rank has launched.
 *
 * A worker is FREE if it waits for nothing. One that is free, and behind another in some
 * communicator, is where a chain of waits ends.
 */
#pragma once

#include "analysis/health/state.h"

/* Sets the marks of the group's workers and communicators. Returns whether any worker waits. */
bool waits_survey(struct group *group, int64_t now_ns);

/* Whether the position has these details, or has failed to get them. Asks for them if need be. */
bool waits_fetch(struct job_health *job, struct position *position, uint32_t details);

/* The same for the peers of all of a communicator's positions. */
bool waits_fetch_peers(struct job_health *job, const struct health_communicator *communicator);

/* Adds the waits of sends and receives. False while their details are on their way. */
bool waits_add_p2p(struct job_health *job, struct group *group);

bool waits_is_free(const struct health_worker *worker, int64_t now_ns);

/* Names the free workers that others wait for. */
void waits_name_laggards(struct group *group, struct finding *finding, int64_t now_ns);

/* Where the waits form a circle: names the one worker that is alone in being behind, if any. */
void waits_name_outlier(const struct group *group, struct finding *finding, int64_t now_ns);

/* Says how far the others have got, and then "rank 17 on gpu003 last launched 8,811". */
void waits_say_progress(const struct group *group, struct finding *finding, int64_t now_ns);

/* "63 of 64 ranks wait" */
void waits_say_waiters(const struct group *group, struct finding *finding);

/* The shape of a position's launch, by its number from 0. False where that is not listed. */
bool waits_find_shape(const struct position *position, uint64_t number, uint64_t *shape);
