/*
 * Gathers segments into batches, and passes those through a thread for each step of batch.h. Many
 * small files then share one wait for the disk, a large one is made safe while the rest of it is
 * still being copied, and the copier waits for neither.
 */
#pragma once

#include "stage/batch.h"

struct committer_options {
    const struct destination *destination;
    bool is_remote; /* as in struct disk */
    /* Called from the functions below, once for each partial that is not abandoned. */
    void (*on_result)(void *context, const struct partial *partial);
    void *context;
};

struct committer *committer_create(const struct committer_options *options, struct error *error);

/* Drains it, and waits until the names are on disk too. False if they may not be. */
bool committer_finish(struct committer *committer, struct error *error);

/* Whether a segment that has grown to `bytes` should be added before any more is copied. */
bool committer_is_due(const struct committer *committer, uint64_t bytes);

/* With its last segment, the partial becomes the committer's. May wait for earlier batches. */
void committer_add(struct committer *committer, const struct segment *segment);

/* Hands the current batch to the threads, if it is due. Call it often while there is nothing to
 * add. */
void committer_flush_if_due(struct committer *committer);

/* Waits until all that was added has been dealt with. */
void committer_drain(struct committer *committer);
