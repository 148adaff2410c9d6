/* Puts the engine's jobs and groups under the safety check (safety.h). */
#pragma once

#include "engine/state.h"

/* Call when a group forms. Returns false for lack of memory. */
bool check_begin(struct engine *engine, struct group *group);

/* The communicator's `latest` collective, and the gap after it, are over. */
void check_note_cycle(struct engine_communicator *communicator, int64_t now_ns);

/* Call before a job is removed. */
void check_note_departure(const struct engine_job *job);

/* Call before each decision. Sets whether the group is to run free. */
void check_review(struct engine *engine, struct group *group);
