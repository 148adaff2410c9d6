/*
 * The safety check for steering. Now and then a job goes back to the ports that it connected with,
 * for a SPELL of a few iterations. If it is measurably faster there, it stays for a while. A spell
 * costs what steering gains, so the first comes late unless there are signs of harm.
 */
#pragma once

#include "engine/steering/state.h"

/* Whether the job's connections may be anywhere but on their first ports. */
static inline bool check_allows_moves(const struct steering_job *job)
{
    return job->may_move && job->phase == CHECK_STEERED;
}

/* The connection is moving, so the job's speed says nothing for now. */
void check_note_moving(struct steering_job *job, struct steered_connection *connection,
                       int64_t now_ns);
