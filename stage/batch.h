/*
 * The two steps that make copies durable, syncing and naming, each done for many files at once.
 * Each step may have a thread of its own, and must be given the batches in order.
 */
#pragma once

#include "stage/partial.h"

#define BATCH_MAX_SEGMENTS 1024

/* A range that has been written to an unfinished copy. One copy's segments must come in order. */
struct segment {
    struct partial *partial;
    struct mark start;
    struct mark end;
    bool is_last;
    bool is_abandoned; /* with `is_last`: the copier has given up, and has said why */
    int sync_errno;    /* set by batch_sync() */
};

struct batch {
    struct segment segments[BATCH_MAX_SEGMENTS];
    size_t count;
    uint64_t bytes;
};

/* The file system that batches are written to. */
struct disk {
    const struct destination *destination;
    bool is_remote; /* reading back past the cache would cross the network again */
    bool can_sync_in_bulk;

    /* These belong to batch_name(). */
    bool owes_bulk_sync;
    int names_errno; /* why some names may not be on disk */
    char block[BLOCK_BYTES];
};

/* The disk must have been zeroed. */
void disk_init(struct disk *disk, const struct destination *destination, bool is_remote);

/* Waits until the segments are on disk, and starts to fetch them from there. */
void batch_sync(struct batch *batch, const struct disk *disk);

/* Verifies them, and names the partials that are whole. Any other gets a note or a fault. */
void batch_name(const struct batch *batch, struct disk *disk);

/* After the last batch: waits until the names are on disk too. */
bool disk_finish(struct disk *disk, struct error *error);
