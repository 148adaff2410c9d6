#include "cli/staging/permissions.h"

#include <errno.h>
#include <limits.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

/* As many as fit in a page. The copy of a file that has more is private. */
#define MAX_ACL_ENTRIES 511

/* Leaves the group and the others only what both have. */
static mode_t for_any_group(mode_t mode)
{
    const mode_t common = mode & (mode >> 3) & S_IRWXO;

    return (mode & S_IRWXU) | common << 3 | common;
}

/* The copy has no ACL, so the group and the others get only what all its entries allow. */
static mode_t without_acl(const struct origin *origin, const char *path, mode_t mode)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
    } acl;
    char whole[2 * PATH_MAX];

    snprintf(whole, sizeof whole, "%s/%s", origin->path, path);

    const ssize_t bytes =
        getxattr(origin->sole_name ? origin->path : whole, ACL_NAME, &acl, sizeof acl);

    if (bytes < (ssize_t)sizeof acl.header)
        return bytes < 0 && errno == ERANGE ? mode & S_IRWXU : mode;
    for (size_t i = 0; i < ((size_t)bytes - sizeof acl.header) / sizeof *acl.entries; i++)
        mode &= S_IRWXU | S_IRWXG | acl.entries[i].e_perm;
    return for_any_group(mode);
}

struct permissions permissions_of(const struct origin *origin, const char *path,
                                  const struct stat *original, mode_t umask)
{
    mode_t mode = original->st_mode & ACCESSPERMS;

    if (mode & (S_IRWXG | S_IRWXO))
        mode = without_acl(origin, path, mode);
    /* A folder's owner must be able to fill it. */
    if (S_ISDIR(original->st_mode))
        mode |= S_IRWXU;
    return (struct permissions){mode, original->st_gid, umask};
}

mode_t permissions_initial(const struct permissions *permissions)
{
    return for_any_group(permissions->mode) & ~permissions->umask;
}

bool permissions_are_initial(const struct permissions *permissions)
{
    return permissions_initial(permissions) == (permissions->mode & ~permissions->umask);
}

static mode_t limit(const struct permissions *permissions, int fd, gid_t group)
{
    const mode_t safe = for_any_group(permissions->mode);

    if (safe == permissions->mode || group != permissions->group ||
        fgetxattr(fd, ACL_NAME, NULL, 0) > 0)
        return safe;
    return permissions->mode;
}

void permissions_grant(const struct permissions *permissions, int fd)
{
    struct stat copy;

    if (fstat(fd, &copy) != 0)
        return;
    /* A group that its folder gave it was someone's choice, and may bear a quota. */
    if (!permissions_are_initial(permissions) && copy.st_gid == getegid() &&
        fchown(fd, (uid_t)-1, permissions->group) == 0)
        copy.st_gid = permissions->group;
    fchmod(fd, (limit(permissions, fd, copy.st_gid) & ~permissions->umask) |
                   (S_ISDIR(copy.st_mode) ? copy.st_mode & S_ISGID : 0));
}

mode_t permissions_tightened(const struct permissions *permissions, int fd, const struct stat *copy)
{
    return (copy->st_mode | (S_IRWXU & ~permissions->umask)) & limit(permissions, fd, copy->st_gid);
}
