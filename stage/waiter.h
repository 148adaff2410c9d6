/*
 * Waits for another run that is copying the same file, as long as that run makes progress. A
 * stalled run is overtaken: the file is copied under another unfinished name, and the other run's
 * work is not touched, so that it can still go on.
 */
#pragma once

#include "stage/options.h"
#include "stage/partial.h"

struct waiter {
    const struct staging_options *options;
    /* A run that was overtaken may hold thousands of files, so no slot below this is waited for. */
    unsigned min_slot;
    bool has_named_holder;
    pid_t named_holder; /* the last that the user was told of */
};

/* Returns when the lock on the partial's slot is free, or `min_slot` has been raised past it. */
void waiter_wait(struct waiter *waiter, const struct partial *partial);
