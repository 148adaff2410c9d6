#include "stage/guard.h"

#include "common/base/array.h"
#include "stage/list.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel's own limit for one path. */
#define MAX_LINKS 40

void guard_init(struct guard *guard, const struct origin *origin, const char *list)
{
    *guard = (struct guard){.origin = origin, .list = list, .mounts.folder_fd = origin->top_fd};
}

void guard_release(struct guard *guard)
{
    mounts_release(&guard->mounts);
    free(guard->linked);
}

bool guard_covers(struct guard *guard, int folder_fd)
{
    struct stat status;

    if (fstat(folder_fd, &status) != 0)
        return true;

    struct file_id *known = &guard->outside[status.st_ino % GUARD_REMEMBERED_FOLDERS];

    if (known->device == status.st_dev && known->inode == status.st_ino)
        return false;
    if (mounts_folder_holds(&guard->mounts, folder_fd))
        return true;
    *known = (struct file_id){status.st_dev, status.st_ino};
    return false;
}

static int compare_file_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct file_id));
}

static void remember(struct guard *guard, const struct stat *status)
{
    guard->is_out_of_memory |=
        !ARRAY_APPEND(guard->linked, guard->linked_capacity, guard->linked_count,
                      (struct file_id){status->st_dev, status->st_ino});
}

static int follow(struct guard *guard, int folder_fd, char *path, int *links);

/* As follow(), for one part of a path. */
static int follow_name(struct guard *guard, int folder_fd, const char *name, int *links)
{
    char target[PATH_MAX];
    const ssize_t length = readlinkat(folder_fd, name, target, sizeof target - 1);
    struct stat link;

    if (length < 0)
        return openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (++*links > MAX_LINKS || fstatat(folder_fd, name, &link, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    remember(guard, &link);
    target[length] = '\0';
    return follow(guard, folder_fd, target, links);
}

/* Opens the path a part at a time, to remember and count the links on the way. -1 if it fails. */
static int follow(struct guard *guard, int folder_fd, char *path, int *links)
{
    int fd = openat(folder_fd, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    char *rest;

    for (const char *name = strtok_r(path, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        const int next_fd = follow_name(guard, fd, name, links);

        close(fd);
        fd = next_fd;
    }
    return fd;
}

static void survey_from(struct guard *guard, int folder_fd, const char *path)
{
    char *parts = strdup(path);
    int links = 0;
    const int fd = parts ? follow(guard, folder_fd, parts, &links) : -1;
    struct stat status;

    guard->is_out_of_memory |= !parts;
    free(parts);
    if (fd < 0)
        return;
    if (links > 0 && fstat(fd, &status) == 0)
        remember(guard, &status);
    close(fd);
}

static void survey_path(void *context, const char *path)
{
    struct guard *guard = context;

    survey_from(guard, guard->origin->fd, path);
}

static void survey(struct guard *guard)
{
    const struct visitor visitor = {guard, survey_path, visitor_ignore_fault};
    struct error ignored; /* the pass that copies stops at the same line */
    struct source list;

    survey_from(guard, AT_FDCWD, guard->origin->path);
    if (guard->list && list_can_be_read_twice(guard->list) &&
        source_open(&list, guard->list, &ignored)) {
        list_read(&list, guard->origin, &visitor, &ignored);
        source_close(&list);
    } else {
        origin_walk(guard->origin, NULL, &visitor);
    }
    if (guard->linked_count > 0)
        qsort(guard->linked, guard->linked_count, sizeof *guard->linked, compare_file_ids);
    guard->has_surveyed = true;
}

static bool is_linked(const struct guard *guard, int fd)
{
    struct stat status;

    return guard->linked_count > 0 && fstat(fd, &status) == 0 &&
           bsearch(&(struct file_id){status.st_dev, status.st_ino}, guard->linked,
                   guard->linked_count, sizeof *guard->linked, compare_file_ids);
}

static bool is_the_list(const struct guard *guard, int fd)
{
    struct stat list;
    struct stat entry;

    return guard->list && stat(guard->list, &list) == 0 && fstat(fd, &entry) == 0 &&
           is_same_file(&list, &entry);
}

bool guard_check_entry(struct guard *guard, int folder_fd, const char *name, struct error *error)
{
    if (!guard->has_surveyed)
        survey(guard);
    if (guard->is_out_of_memory)
        return error_no_memory(error);

    const int fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT || error_set(error, "cannot examine its copy: %s", strerror(errno));

    const bool is_sources = is_linked(guard, fd) || mounts_folder_holds(&guard->mounts, fd);
    const bool is_list = is_the_list(guard, fd);

    close(fd);
    if (is_list)
        return error_set(error, "its copy would replace the list; keep the list somewhere else");
    return !is_sources || error_set(error, "a link or a mount in the source leads to what its copy "
                                           "would replace; copy to somewhere else");
}
