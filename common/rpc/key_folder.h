/* Writes a folder of keys, or adds keys to one (docs/security.md). */
#pragma once

#include "common/rpc/key.h"

#include <limits.h>
#include <stddef.h>

/* A new folder has a key of each role, and all but the scheduler's have a .pub file too. */
#define KEY_FOLDER_MAX_FILES 7

/* Set `path`, and zero the rest. */
struct key_folder {
    const char *path;
    struct key scheduler;
    char files[KEY_FOLDER_MAX_FILES][PATH_MAX]; /* that were written */
    size_t file_count;
};

/*
 * Adds a key for each of at most three identities. With none, it starts the folder with a key of
 * each role. It overwrites no file, and after a failure it removes those that it wrote.
 */
bool key_folder_write(struct key_folder *folder, const struct identity *identities, size_t count,
                      struct error *error);
