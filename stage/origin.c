#include "stage/origin.h"

#include "common/input/source.h"
#include "stage/partial_name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void visitor_ignore_fault(void *context, const char *path, const char *reason)
{
    (void)context, (void)path, (void)reason;
}

bool origin_open(struct origin *origin, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');

    *origin = (struct origin){.path = path, .fd = -1};
    if (stat(path, &origin->status) != 0)
        return error_set(error, "%s: cannot open: %s", path, strerror(errno));
    if (!S_ISDIR(origin->status.st_mode))
        origin->sole_name = slash ? slash + 1 : path;

    char *folder = origin->sole_name ? path_beside(path, ".") : strdup(path);

    if (!folder)
        return error_no_memory(error);
    origin->fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(folder);
    if (origin->fd < 0)
        return error_set(error, "%s: cannot open: %s", path, strerror(errno));
    origin->top_fd = open(path, O_PATH | O_CLOEXEC);
    if (origin->top_fd >= 0)
        return true;
    error_format(error, "%s: cannot open: %s", path, strerror(errno));
    close(origin->fd);
    return false;
}

void origin_close(struct origin *origin)
{
    close(origin->top_fd);
    close(origin->fd);
}

char *path_below(char *path, const char *folder)
{
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    if (!*folder || strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

bool is_within_folder(int folder_fd, const struct stat *outer)
{
    struct stat below = {0};
    struct stat status;
    bool is_within = false;
    int fd = openat(folder_fd, ".", O_PATH | O_CLOEXEC);

    /* The root is its own parent. */
    while (fd >= 0 && !is_within && fstat(fd, &status) == 0 && !is_same_file(&status, &below)) {
        const int parent_fd = openat(fd, "..", O_PATH | O_CLOEXEC);

        close(fd);
        fd = parent_fd;
        below = status;
        is_within = is_same_file(&status, outer);
    }
    if (fd >= 0)
        close(fd);
    return is_within;
}

struct walk {
    const struct stat *destination;
    const struct visitor *visitor;
    char path[PATH_MAX + NAME_MAX + 1]; /* of the entry in hand; "" for the top */
};

/* A folder that is being read. */
struct level {
    const struct level *parent;
    struct stat status;
};

static void walk_folder(struct walk *walk, const struct level *parent, int parent_fd,
                        const char *name, bool may_be_link);

static void fault(const struct walk *walk, const char *reason)
{
    walk->visitor->fault(walk->visitor->context, *walk->path ? walk->path : ".", reason);
}

static void walk_entry(struct walk *walk, const struct level *level, int folder_fd,
                       const struct dirent *entry)
{
    const size_t length = strlen(walk->path);
    const bool may_be_link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    struct stat status;

    stpcpy(stpcpy(walk->path + length, length > 0 ? "/" : ""), entry->d_name);
    if (strlen(walk->path) >= PATH_MAX)
        fault(walk, strerror(ENAMETOOLONG));
    else if (entry->d_type == DT_DIR ||
             (may_be_link && fstatat(folder_fd, entry->d_name, &status, 0) == 0 &&
              S_ISDIR(status.st_mode)))
        walk_folder(walk, level, folder_fd, entry->d_name, may_be_link);
    else
        walk->visitor->visit(walk->visitor->context, walk->path);
    walk->path[length] = '\0';
}

/* Why a walk that entered the folder might never end, or NULL. */
static const char *find_loop(const struct walk *walk, const struct level *level, int fd,
                             bool may_be_link)
{
    for (const struct level *above = level->parent; above; above = above->parent) {
        if (is_same_file(&above->status, &level->status))
            return "it leads back to a folder that holds it";
    }
    if (walk->destination && (is_same_file(&level->status, walk->destination) ||
                              (may_be_link && is_within_folder(fd, walk->destination))))
        return "it leads into the destination";
    return NULL;
}

static void walk_entries(struct walk *walk, const struct level *level, DIR *folder)
{
    const struct dirent *entry;
    struct stat now;

    if (*walk->path)
        walk->visitor->visit(walk->visitor->context, walk->path);
    for (errno = 0; (entry = readdir(folder)); errno = 0) {
        const char *name = entry->d_name;

        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !is_partial_name(name))
            walk_entry(walk, level, dirfd(folder), entry);
    }
    /* To readdir(), a folder that has gone has simply ended. */
    if (errno != 0 || fstat(dirfd(folder), &now) != 0)
        fault(walk, strerror(errno));
    else if (now.st_nlink == 0 && level->status.st_nlink > 0)
        fault(walk, "it was removed while it was being copied");
}

static void walk_folder(struct walk *walk, const struct level *parent, int parent_fd,
                        const char *name, bool may_be_link)
{
    struct level level = {.parent = parent};
    const int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd >= 0 && fstat(fd, &level.status) == 0 ? fdopendir(fd) : NULL;
    const char *problem = folder ? find_loop(walk, &level, fd, may_be_link) : strerror(errno);

    /* An old copy of a folder that has since been closed to us must be closed too. */
    if (fd < 0 && errno == EACCES && *walk->path)
        walk->visitor->visit(walk->visitor->context, walk->path);
    if (folder && !problem)
        walk_entries(walk, &level, folder);
    else
        fault(walk, problem);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
}

void origin_walk(const struct origin *origin, const struct stat *destination,
                 const struct visitor *visitor)
{
    struct walk walk = {destination, visitor, ""};

    if (origin->sole_name)
        visitor->visit(visitor->context, origin->sole_name);
    else
        walk_folder(&walk, NULL, origin->fd, ".", false);
}
