/*
 * The folders that files are copied into. Below the top, each is opened from its parent and never
 * through a link, and files are made relative to it, so no path can lead a write anywhere else.
 */
#pragma once

#include "stage/guard.h"
#include "stage/permissions.h"

struct folder {
    int fd;
    dev_t device;
    struct permissions bound; /* confines what it holds, where it is more open than its original */
    unsigned holders;
    char path[]; /* below the top */
};

struct destination {
    const struct origin *origin;
    struct guard *guard;
    mode_t umask;
    int fd;
    struct stat status;
    struct permissions bound;                        /* as in struct folder */
    struct folder *latest;                           /* kept open for the next file */
    struct file_id shared[GUARD_REMEMBERED_FOLDERS]; /* folders that were found to serve others */
};

/* Makes it if need be. Fails, having made nothing, where it would lie in the origin. */
bool destination_open(struct destination *destination, const char *path, struct guard *guard,
                      struct error *error);
void destination_close(struct destination *destination);

/*
 * The folder at the first `length` bytes of a visitor's path. It and those above it are made if
 * need be, and lose the permissions that the origin's lack, unless they serve others. It lasts
 * until the next call, or for as long as it is held.
 */
struct folder *destination_folder(struct destination *destination, const char *path, size_t length,
                                  struct error *error);

/* For the copy, in `folder`, of what is at a visitor's path. */
struct permissions destination_permissions(const struct destination *destination,
                                           const struct folder *folder, const char *path,
                                           const struct stat *original);

struct folder *folder_hold(struct folder *folder);
void folder_release(struct folder *folder);
