/* How late a collective may end before that delays its job. */
#pragma once

#include <stdbool.h>

/*
 * LATENESS is the time that a collective takes beyond its time at solo speed. Collectives that are
 * queued behind each other add theirs up, and share the gap that follows the last of them.
 */
struct slack {
    double room_s;  /* the lateness at which that gap closes, beyond which all of it counts */
    double used_s;  /* by those that this one is queued behind */
    bool is_queued; /* behind the one before */

    /* The part of any less lateness that compute hides, as an interval. 0 where the job blocks. */
    double min_hidden;
    double max_hidden;
};
