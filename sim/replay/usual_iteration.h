/* A job's usual iteration in a few numbers, against which its pauses and phases are judged. */
#pragma once

#include "sim/replay/cycle.h"

/* Times are medians over the iterations, which neither a pause nor a slow iteration moves. */
struct usual_iteration {
    size_t count; /* of collectives */
    double bytes;
    double iteration_ns;
    double idle_ns;
    double longest_gap_ns;
    bool is_gap_regular; /* the longest is all but the same in each iteration */
};

/* The cycle repeats. False when memory runs out. */
bool usual_iteration_measure(struct usual_iteration *usual, const struct cycle *cycle);

/*
 * The time from `first` to the `count`th collective after it, over the usual time for so many.
 * Contention does not move it from 1.
 */
double usual_iteration_time_ratio(const struct usual_iteration *usual,
                                  const struct history_collective *first, size_t count);
