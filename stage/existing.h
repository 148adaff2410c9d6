/*
 * Decides whether a file that is already in the destination is up to date. Another size or time
 * shows that it is stale, but only its bytes show that it is up to date. They are compared with the
 * original's, or with the digest in its receipt (version.h).
 */
#pragma once

#include "stage/copier.h"

struct examiner {
    struct copier *copier;
    const struct destination *destination;
    void *block; /* of BLOCK_BYTES, beside the copier's */
};

struct existing {
    bool is_current;
    ino_t inode; /* 0 where the name is free */
};

/* Tells the pacer what staging the file is likely to take. */
void existing_plan(const struct examiner *examiner, const char *path, const struct stat *original);

/*
 * Stale or not, a copy first loses the permissions that the original lacks. Fails where it would
 * have to be replaced, and belongs to the source.
 */
bool existing_examine(const struct examiner *examiner, const struct folder *folder,
                      const char *path, const struct stat *original, struct existing *existing,
                      struct error *error);
