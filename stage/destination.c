#include "stage/destination.h"

#include "stage/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* The bound of a folder that itself keeps out all whom its original does. */
#define NO_BOUND ((struct permissions){.mode = ACCESSPERMS})

struct permissions destination_permissions(const struct destination *destination,
                                           const struct folder *folder, const char *path,
                                           const struct stat *original)
{
    struct permissions permissions =
        permissions_of(destination->origin, path, original, destination->umask, destination->fd);

    permissions_confine(&permissions, &folder->bound);
    return permissions;
}

static bool may_alter(struct destination *destination, int fd, const struct stat *status)
{
    struct file_id *known = &destination->shared[status->st_ino % GUARD_REMEMBERED_FOLDERS];
    struct error ignored;

    if (known->device == status->st_dev && known->inode == status->st_ino)
        return false;
    if (!sharing_serves_others(fd))
        return guard_check_entry(destination->guard, fd, ".", &ignored);
    *known = (struct file_id){status->st_dev, status->st_ino};
    return false;
}

static mode_t excess_of(const struct permissions *permissions, int fd, const struct stat *status)
{
    return status->st_mode & (S_IRWXG | S_IRWXO) & ~permissions_tightened(permissions, fd, status);
}

/* Takes from an old folder what its original lacks, if it may, and returns its bound. */
static struct permissions tighten(struct destination *destination, int fd, struct stat status,
                                  const struct permissions *permissions)
{
    mode_t excess = excess_of(permissions, fd, &status);

    if (excess && may_alter(destination, fd, &status) &&
        !(fd == destination->fd && sharing_has_other_use(fd, destination->origin->fd))) {
        permissions_regroup(permissions, fd, &status);
        if (fchmod(fd, status.st_mode & ALLPERMS & ~excess_of(permissions, fd, &status)) == 0)
            excess = 0;
    }
    return (excess & (S_IXGRP | S_IXOTH)) || !permissions_admit_owner(permissions, &status)
               ? *permissions
               : NO_BOUND;
}

/* Gives a folder, new or old, the permissions of a copy, and returns its bound. */
static struct permissions settle(struct destination *destination, int fd, const struct stat *status,
                                 const struct permissions *permissions, bool is_new)
{
    if (!is_new)
        return tighten(destination, fd, *status, permissions);
    sharing_mark_copy(fd);
    if (!permissions_are_initial(permissions))
        permissions_grant(permissions, fd);
    return NO_BOUND;
}

static bool check_outside(const struct destination *destination, int fd, struct error *error)
{
    const struct origin *origin = destination->origin;

    return (!is_within_folder(fd, &origin->status) && !guard_covers(destination->guard, fd)) ||
           error_set(error, "it lies in the source, %s; copy to somewhere else", origin->path);
}

/* Moves `*fd` down to a folder on the way to the top, where links are the user's own choice. */
static bool enter_or_make(const struct destination *destination, int *fd, const char *name,
                          mode_t mode, bool *is_new, struct error *error)
{
    int child_fd = openat(*fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

    *is_new = false;
    if (child_fd < 0 && errno == ENOENT) {
        if (!check_outside(destination, *fd, error))
            return false;
        *is_new = mkdirat(*fd, name, mode) == 0;
        if (*is_new || errno == EEXIST)
            child_fd = openat(*fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (child_fd < 0)
        return error_set(error, "cannot make a folder of it: %s", strerror(errno));
    close(*fd);
    *fd = child_fd;
    return true;
}

static bool open_top(struct destination *destination, int *fd, char *path, struct error *error)
{
    const struct origin *origin = destination->origin;
    struct permissions permissions;
    bool is_new = false;
    struct stat holder;
    char *rest;

    for (const char *name = strtok_r(path, "/", &rest); name;) {
        const char *next = strtok_r(NULL, "/", &rest);

        permissions = permissions_of(origin, "", &origin->status, destination->umask, *fd);
        if (!enter_or_make(destination, fd, name,
                           next || origin->sole_name ? ACCESSPERMS
                                                     : permissions_initial(&permissions),
                           &is_new, error))
            return false;
        name = next;
    }
    if (!check_outside(destination, *fd, error))
        return false;
    destination->fd = openat(*fd, ".", FOLDER_FLAGS);
    if (destination->fd < 0 || fstat(destination->fd, &destination->status) != 0)
        return error_set(error, "cannot open: %s", strerror(errno));
    /* A single file would pass for its own copy, and a link to one would be replaced. */
    if (origin->sole_name)
        return fstat(origin->fd, &holder) != 0 || !is_same_file(&holder, &destination->status) ||
               error_set(error, "%s itself is there; copy to somewhere else", origin->path);
    if (!is_new)
        sharing_note_original(destination->fd, origin->fd);
    permissions = permissions_of(origin, "", &origin->status, destination->umask, *fd);
    destination->bound =
        settle(destination, destination->fd, &destination->status, &permissions, is_new);
    return true;
}

bool destination_open(struct destination *destination, const char *path, struct guard *guard,
                      struct error *error)
{
    int fd = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

    *destination = (struct destination){
        .origin = guard->origin, .guard = guard, .umask = umask(0), .fd = -1, .bound = NO_BOUND};
    umask(destination->umask);
    if (fd < 0)
        return error_set(error, "%s: cannot open: %s", path, strerror(errno));

    char *parts = strdup(path);
    const bool is_open = parts ? open_top(destination, &fd, parts, error) : error_no_memory(error);

    free(parts);
    close(fd);
    if (is_open)
        return true;
    destination_close(destination);
    return error_wrap(error, "%s: ", path);
}

void destination_close(struct destination *destination)
{
    folder_release(destination->latest);
    if (destination->fd >= 0)
        close(destination->fd);
}

struct folder *folder_hold(struct folder *folder)
{
    folder->holders++;
    return folder;
}

void folder_release(struct folder *folder)
{
    if (!folder || --folder->holders > 0)
        return;
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder);
}

/* Moves the folder down to `name`, which is the last part of its path. */
static bool descend(struct destination *destination, struct folder *folder, const char *name,
                    struct error *error)
{
    const struct origin *origin = destination->origin;
    struct stat status;

    if (fstatat(origin->fd, folder->path, &status, 0) != 0)
        return error_set(error, "cannot open the folder %s: %s", folder->path, strerror(errno));

    const struct permissions permissions =
        destination_permissions(destination, folder, folder->path, &status);
    int fd = openat(folder->fd, name, FOLDER_FLAGS | O_NOFOLLOW);
    const bool is_new = fd < 0 && errno == ENOENT &&
                        mkdirat(folder->fd, name, permissions_initial(&permissions)) == 0;

    if (is_new || (fd < 0 && errno == EEXIST))
        fd = openat(folder->fd, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP))
        return error_set(error, "in the destination, %s is a link or a file, not a folder",
                         folder->path);
    if (fd < 0)
        return error_set(error, "cannot make the folder %s: %s", folder->path, strerror(errno));
    close(folder->fd);
    folder->fd = fd;
    if (fstat(fd, &status) != 0)
        return error_set(error, "cannot open the folder %s: %s", folder->path, strerror(errno));
    if (is_same_file(&status, &origin->status) || guard_covers(destination->guard, fd))
        return error_set(error, "its copy would lie in the source");
    folder->device = status.st_dev;
    folder->bound = settle(destination, fd, &status, &permissions, is_new);
    return true;
}

static bool open_folder(struct destination *destination, struct folder *folder, struct error *error)
{
    folder->device = destination->status.st_dev;
    folder->bound = destination->bound;
    folder->fd = fcntl(destination->fd, F_DUPFD_CLOEXEC, 0);
    if (folder->fd < 0)
        return error_set(error, "cannot open the destination: %s", strerror(errno));
    for (char *name = folder->path; *name;) {
        char *end = strchrnul(name, '/');
        const char separator = *end;

        *end = '\0';
        if (!descend(destination, folder, name, error))
            return false;
        *end = separator;
        name = end + (separator == '/');
    }
    return true;
}

struct folder *destination_folder(struct destination *destination, const char *path, size_t length,
                                  struct error *error)
{
    struct folder *folder = destination->latest;

    if (folder && strlen(folder->path) == length && memcmp(folder->path, path, length) == 0)
        return folder;
    folder = error_allocate(sizeof *folder + length + 1, error);
    if (!folder)
        return NULL;
    memcpy(folder_hold(folder)->path, path, length);
    if (!open_folder(destination, folder, error)) {
        folder_release(folder);
        return NULL;
    }
    folder_release(destination->latest);
    destination->latest = folder;
    return folder;
}
