#include "cli/staging/destination.h"

#include "cli/staging/partial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct permissions destination_permissions(const struct destination *destination,
                                           const struct folder *folder, const char *path,
                                           const struct stat *original)
{
    struct permissions permissions =
        permissions_of(destination->origin, path, original, destination->umask);

    if (folder->is_too_open)
        permissions.mode &= S_IRWXU;
    return permissions;
}

/* A top such as /tmp or /scratch is more than the source's copy, and others must still get in. */
static bool serves_others(const struct destination *destination)
{
    const int fd = openat(destination->fd, ".", FOLDER_FLAGS);
    DIR *top = fd >= 0 ? fdopendir(fd) : NULL;
    bool has_more = !top || (destination->status.st_mode & S_ISVTX);

    for (const struct dirent *entry; !has_more && (entry = readdir(top));) {
        has_more = !partial_owns_name(entry->d_name) &&
                   faccessat(destination->origin->fd, entry->d_name, F_OK, 0) != 0 &&
                   errno == ENOENT;
    }
    if (top)
        closedir(top);
    else if (fd >= 0)
        close(fd);
    return has_more;
}

/* False where the folder still lets in people whom its original keeps out. */
static bool tighten(const struct destination *destination, int fd, const struct stat *status,
                    const struct permissions *permissions)
{
    const mode_t excess =
        status->st_mode & (S_IRWXG | S_IRWXO) & ~permissions_tightened(permissions, fd, status);
    struct error ignored;

    if (excess == 0)
        return true;

    const bool may_alter = (fd != destination->fd || !serves_others(destination)) &&
                           guard_check_entry(destination->guard, fd, ".", &ignored);

    return (may_alter && fchmod(fd, status->st_mode & ALLPERMS & ~excess) == 0) ||
           !(excess & (S_IXGRP | S_IXOTH));
}

static bool check_outside(const struct destination *destination, int fd, struct error *error)
{
    const struct origin *origin = destination->origin;

    return (!is_within_folder(fd, &origin->status) && !guard_covers(destination->guard, fd)) ||
           error_set(error, "it lies in the source, %s; copy to somewhere else", origin->path);
}

/* Moves `*fd` down to a folder on the way to the top, where links are the user's own choice. */
static bool approach(const struct destination *destination, int *fd, const char *name, mode_t mode,
                     bool *is_new, struct error *error)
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
    const struct permissions permissions =
        permissions_of(origin, "", &origin->status, destination->umask);
    bool is_new = false;
    struct stat holder;
    char *rest;

    for (const char *name = strtok_r(path, "/", &rest); name;) {
        const char *next = strtok_r(NULL, "/", &rest);
        const mode_t mode =
            next || origin->sole_name ? ACCESSPERMS : permissions_initial(&permissions);

        if (!approach(destination, fd, name, mode, &is_new, error))
            return false;
        name = next;
    }
    if (!check_outside(destination, *fd, error))
        return false;
    destination->fd = openat(*fd, ".", FOLDER_FLAGS);
    if (destination->fd < 0 || fstat(destination->fd, &destination->status) != 0)
        return error_set(error, "cannot open: %s", strerror(errno));
    /* A lone file would pass for its own copy, and a link to one would be replaced. */
    if (origin->sole_name)
        return fstat(origin->fd, &holder) != 0 || !is_same_file(&holder, &destination->status) ||
               error_set(error, "%s itself is there; copy to somewhere else", origin->path);
    if (!is_new)
        destination->is_too_open =
            !tighten(destination, destination->fd, &destination->status, &permissions);
    else if (!permissions_are_initial(&permissions))
        permissions_grant(&permissions, destination->fd);
    return true;
}

bool destination_open(struct destination *destination, const char *path, struct guard *guard,
                      struct error *error)
{
    int fd = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

    *destination =
        (struct destination){.origin = guard->origin, .guard = guard, .umask = umask(0), .fd = -1};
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
static bool descend(const struct destination *destination, struct folder *folder, const char *name,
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
    if (is_new && !permissions_are_initial(&permissions))
        permissions_grant(&permissions, fd);
    folder->device = status.st_dev;
    folder->is_too_open = !is_new && !tighten(destination, fd, &status, &permissions);
    return true;
}

static bool open_folder(const struct destination *destination, struct folder *folder,
                        struct error *error)
{
    folder->device = destination->status.st_dev;
    folder->is_too_open = destination->is_too_open;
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
    folder = calloc(1, sizeof *folder + length + 1);
    if (!folder) {
        (void)error_no_memory(error);
        return NULL;
    }
    memcpy(folder_hold(folder)->path, path, length);
    if (!open_folder(destination, folder, error)) {
        folder_release(folder);
        return NULL;
    }
    folder_release(destination->latest);
    destination->latest = folder;
    return folder;
}
