#include "stage/sharing.h"

#include "stage/partial_name.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ROLE_NAME "user.tactus.folder"
#define ORIGINAL_NAME "user.tactus.original"

enum role {
    ROLE_UNKNOWN,
    ROLE_COPY = 'c',
    ROLE_OTHER_USE = 'o',
};

static enum role read_role(int fd)
{
    char role;

    return fgetxattr(fd, ROLE_NAME, &role, 1) == 1 ? (enum role)role : ROLE_UNKNOWN;
}

static void write_role(int fd, enum role role)
{
    fsetxattr(fd, ROLE_NAME, &(char){(char)role}, 1, 0);
}

void sharing_mark_copy(int fd)
{
    write_role(fd, ROLE_COPY);
}

static DIR *open_entries(int parent_fd, const char *name)
{
    const int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;

    if (!folder && fd >= 0)
        close(fd);
    return folder;
}

static const char *next_name(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

void sharing_note_original(int fd, int original_fd)
{
    DIR *folder = open_entries(fd, ".");
    struct stat original;

    if (!folder)
        return;
    if (!next_name(folder) && fstat(original_fd, &original) == 0)
        fsetxattr(fd, ORIGINAL_NAME, &original.st_ino, sizeof original.st_ino, 0);
    closedir(folder);
}

/* This tells even when the original has been closed to us, so that no names can be compared. */
static bool was_made_for(int fd, int original_fd)
{
    struct stat original;
    ino_t noted;

    return fgetxattr(fd, ORIGINAL_NAME, &noted, sizeof noted) == sizeof noted &&
           fstat(original_fd, &original) == 0 && original.st_ino == noted;
}

/* Before Linux 5.8, only the device tells. */
static bool is_mount_point(int fd, const struct statx *status)
{
    struct statx parent;

    if (status->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
    return statx(fd, "..", 0, 0, &parent) != 0 || parent.stx_dev_major != status->stx_dev_major ||
           parent.stx_dev_minor != status->stx_dev_minor;
}

static bool serves_others(int parent_fd, const char *name)
{
    struct statx status;

    if (statx(parent_fd, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) != 0)
        return false;
    if (status.stx_uid != geteuid())
        return true;
    if (!S_ISDIR(status.stx_mode))
        return false;

    DIR *folder = open_entries(parent_fd, name);

    if (!folder)
        return true;

    /* A copy inherits setgid from its parent, and may have had the other bit from its original. */
    const int fd = dirfd(folder);
    bool serves = (status.stx_mode & S_ISVTX) || is_mount_point(fd, &status) ||
                  ((status.stx_mode & (S_ISGID | S_IWOTH)) && read_role(fd) != ROLE_COPY);

    while (!serves && (name = next_name(folder)))
        serves = serves_others(fd, name);
    closedir(folder);
    return serves;
}

bool sharing_serves_others(int fd)
{
    return serves_others(fd, ".");
}

bool sharing_has_other_use(int fd, int original_fd)
{
    if (was_made_for(fd, original_fd))
        return false;

    const enum role role = read_role(fd);
    DIR *folder = role == ROLE_UNKNOWN ? open_entries(fd, ".") : NULL;
    bool has_copy = false;
    bool has_other = false;

    if (!folder)
        return role != ROLE_COPY;
    for (const char *name; !has_copy && (name = next_name(folder));) {
        has_copy = faccessat(original_fd, name, F_OK, 0) == 0;
        has_other |= !is_partial_name(name);
    }
    closedir(folder);
    if (has_copy || !has_other)
        return false;
    write_role(fd, ROLE_OTHER_USE);
    return true;
}
