/*
 * `tactus ctl trial`: measures what coordination does for each job, on the live cluster.
 *
 * It runs pairs of turns, one with orders and one without, in random order and of random length, so
 * that neither a trend nor a job's own rhythm can pass for an effect. A job's speed in a turn is
 * the bytes of the collectives that it got through, over the time.
 */
#pragma once

#include "common/rpc/control.h"

struct trial_plan {
    int64_t duration_ns;
    int64_t turn_ns; /* on average */
    bool as_json;
};

/* Prints the result. It ends early, with what it has, when `stop_fd` becomes readable. */
bool trial_run(struct control *control, const struct trial_plan *plan, int stop_fd,
               struct error *error);
