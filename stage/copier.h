/* Copies one file into its unfinished copy (partial.h), paced, and hands that to the committer. */
#pragma once

#include "stage/committer.h"
#include "stage/pacer.h"
#include "stage/version.h"

struct copier {
    struct pacer pacer;
    struct committer *committer;
    void *block; /* of BLOCK_BYTES */

    /* Cached from the last source file, as asking a shared file system takes a round trip. */
    dev_t device;
    enum filesystem_kind kind;
};

/* A source file that is open for reading. */
struct original {
    int fd;
    struct stat status;
    bool is_shared; /* it lies across the network */
    bool is_proved; /* as in version.h */
};

/* The caller closes `original->fd`, unless this fails. */
bool copier_open(struct copier *copier, const struct origin *origin, const char *path,
                 struct original *original, struct error *error);

/* Reads a file from its start to `end->offset`, and sets `end->digest`. */
bool copier_digest(struct copier *copier, enum move move, int fd, struct mark *end,
                   struct error *error);

/*
 * The partial must have been claimed, and is the committer's from now on. Success says only that
 * its result will follow from there.
 */
bool copier_copy(struct copier *copier, const struct original *original, struct partial *partial,
                 struct error *error);
