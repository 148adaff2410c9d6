/*
 * Finds whether a file is in a folder, even when it was opened through another mount. The path to a
 * bind mount or an overlay does not tell what it shows; the kernel's table of mounts does.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set the descriptor, which may also be a file's and must outlive them, and zero the rest. */
struct mounts {
    int folder_fd;
    struct mount *items;
    size_t count;
    size_t capacity;
};

void mounts_release(struct mounts *mounts);

/* Whether the folder shows the open file, or its new bytes, through no link. Needs /proc. */
bool mounts_folder_holds(struct mounts *mounts, int fd);
