/*
 * Copies a tree of files as one paced transfer, so that none is ever seen in part.
 *
 *   origin, list --paths--> copier --segments--> committer
 *                           reads and writes     syncs, reads back and names
 *
 * Before the copier gets a path, existing.h says whether it needs copying, guard.h whether that
 * would change the source, and waiter.h whether another run is at it.
 *
 * The committer has threads of its own, which work on batches while the copier fills the next.
 * Everything else, callbacks included, happens on the caller's thread. Memory depends on neither
 * the number of files nor their sizes, but the guard keeps some for each that a link leads to.
 */
#pragma once

#include "common/base/error.h"
#include "stage/options.h"

/* False where it could not start or go on. A file that fails is only a fault in the tally. */
bool staging_run(const struct staging_options *options, struct staging_tally *tally,
                 struct error *error);
