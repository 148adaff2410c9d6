/*
 * Corrects the store's guesses by the job's health, which is found later than they are made.
 * Private to store_query.c.
 *
 * Where only one host reports a job's collectives, a wait for a late rank is recorded as a slow
 * collective. It is then charged to suspect links or, if it was short, to nothing.
 */
#pragma once

#include "analysis/attribution/store_data.h"

/* A slice whose entries lack the time that goes to the fault's ranks or links. Its sums have it. */
struct reblamed {
    struct slice slice;
    const struct health *fault; /* or NULL */
    double moved_s;
};

/* `episodes` may be NULL. Those that were over when the slice's run started are ignored. */
struct reblamed reblame_slice(const struct slice *slice, const struct job_episodes *episodes,
                              int64_t run_start_ns);

/* Adds that time to the causes, which must have room for one more. A new one lives in the zone. */
void reblame_add_cause(const struct reblamed *reblamed, msgpack_zone *zone,
                       struct explanation_cause *causes, size_t *count);

/* Whether that function made the cause. */
bool reblame_made(const struct explanation_cause *cause);
