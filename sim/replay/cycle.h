/*
 * Finds a job's iteration in the bare sequence of its collectives.
 *
 * The collective stream whose period lasts longest marks where iterations begin. The iterations
 * that hold the same collectives as most others are kept.
 */
#pragma once

#include "sim/replay/history.h"

/* One place in the iteration, over all the iterations kept. */
struct cycle_place {
    const struct history_collective **samples; /* one from each iteration */
    double mean_offset_ns;                     /* from the start of the iteration */
};

struct cycle {
    struct cycle_place *places; /* in the order that they become ready */
    size_t place_count;
    size_t sample_count;
    /* Where each begins among the job's collectives. If it repeats, another follows its last. */
    struct history_collective **firsts;
    bool repeats; /* if not, its one iteration is all that the job did */

    const struct history_collective **storage;
};

/* The job has at least one collective. False when memory runs out; clear the cycle either way. */
bool cycle_find(struct cycle *cycle, const struct history_job *job);
void cycle_clear(struct cycle *cycle);
