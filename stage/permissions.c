#include "stage/permissions.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

/* As many as fit in a page. The copy of a file that has more is private. */
#define MAX_ACL_ENTRIES 511

/* A user who is in more groups is taken to be in none of the rest. */
#define MAX_GROUPS 1024

/* Leaves the group and the others only what both have. */
static mode_t for_any_group(mode_t mode)
{
    const mode_t common = mode & (mode >> 3) & S_IRWXO;

    return (mode & S_IRWXU) | common << 3 | common;
}

/* The copy has no ACL, so the group and the others get only what all its entries allow. */
static mode_t without_acl(const char *path, mode_t mode)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
    } acl;
    const ssize_t bytes = getxattr(path, ACL_NAME, &acl, sizeof acl);

    if (bytes < (ssize_t)sizeof acl.header)
        return bytes < 0 && errno == ERANGE ? mode & S_IRWXU : mode;
    for (size_t i = 0; i < ((size_t)bytes - sizeof acl.header) / sizeof *acl.entries; i++)
        mode &= S_IRWXU | S_IRWXG | acl.entries[i].e_perm;
    return for_any_group(mode);
}

static struct permissions own_permissions(const char *path, const struct stat *original)
{
    mode_t mode = original->st_mode & ACCESSPERMS;

    if (mode & (S_IRWXG | S_IRWXO))
        mode = without_acl(path, mode);
    /* A folder's owner must be able to fill it. */
    if (S_ISDIR(original->st_mode))
        mode |= S_IRWXU;
    return (struct permissions){.mode = mode, .owner = original->st_uid, .group = original->st_gid};
}

void permissions_confine(struct permissions *permissions, const struct permissions *folder)
{
    if (!(folder->mode & S_IXGRP)) {
        permissions->mode &= S_IRWXU;
    } else if (!(folder->mode & S_IXOTH)) {
        if (permissions->group != folder->group)
            permissions->mode = for_any_group(permissions->mode);
        permissions->mode &= S_IRWXU | S_IRWXG;
        permissions->group = folder->group;
    }
}

/* `top_fd` is a folder whose copy already answers for it and those above it, or -1. */
static void confine_by_parents(struct permissions *permissions, const char *path, int top_fd,
                               int destination_fd)
{
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(path, real)) {
        permissions->mode &= S_IRWXU;
        return;
    }
    for (char *slash; (slash = strrchr(real, '/')) && slash != real;) {
        *slash = '\0';

        const struct permissions parent =
            stat(real, &status) == 0 ? own_permissions(real, &status) : (struct permissions){0};

        if (!(for_any_group(parent.mode) & S_IXOTH) && !is_within_folder(top_fd, &status) &&
            !is_within_folder(destination_fd, &status))
            permissions_confine(permissions, &parent);
    }
}

struct permissions permissions_of(const struct origin *origin, const char *path,
                                  const struct stat *original, mode_t umask, int destination_fd)
{
    const bool is_top = origin->sole_name || !*path;
    char whole[2 * PATH_MAX];
    char target;

    snprintf(whole, sizeof whole, "%s%s%s", origin->path, is_top ? "" : "/", is_top ? "" : path);

    struct permissions permissions = own_permissions(whole, original);

    permissions.umask = umask;
    if (is_top || readlinkat(origin->fd, path, &target, 1) >= 0)
        confine_by_parents(&permissions, whole, is_top ? -1 : origin->fd, destination_fd);
    return permissions;
}

static bool is_member(uid_t user, gid_t group)
{
    const struct passwd *account = getpwuid(user);
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;

    if (!account)
        return false;
    getgrouplist(account->pw_name, account->pw_gid, groups, &count);
    for (int i = 0; i < count && i < MAX_GROUPS; i++) {
        if (groups[i] == group)
            return true;
    }
    return false;
}

bool permissions_admit_owner(const struct permissions *permissions, const struct stat *copy)
{
    const bool is_folder = S_ISDIR(copy->st_mode);
    const mode_t access = is_folder ? S_IXOTH : S_IROTH;

    if (copy->st_uid == geteuid() || copy->st_uid == permissions->owner || copy->st_uid == 0 ||
        (for_any_group(permissions->mode) & access))
        return true;
    /* A container may not know who owns a team's folder, and the team must not be shut out. */
    return (permissions->mode & access << 3) &&
           ((is_folder && copy->st_gid == permissions->group) ||
            is_member(copy->st_uid, permissions->group));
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

/* A group that its folder gave it was someone's choice, and may bear a quota. */
static void give_group(const struct permissions *permissions, int fd, struct stat *copy)
{
    if (!permissions_are_initial(permissions) && copy->st_gid == getegid() &&
        fchown(fd, (uid_t)-1, permissions->group) == 0)
        copy->st_gid = permissions->group;
}

void permissions_grant(const struct permissions *permissions, int fd)
{
    struct stat copy;

    if (fstat(fd, &copy) != 0)
        return;
    give_group(permissions, fd, &copy);
    fchmod(fd, (limit(permissions, fd, copy.st_gid) & ~permissions->umask) |
                   (S_ISDIR(copy.st_mode) ? copy.st_mode & S_ISGID : 0));
}

void permissions_regroup(const struct permissions *permissions, int fd, struct stat *copy)
{
    if (!(permissions->mode & copy->st_mode & S_IRWXG & ~for_any_group(copy->st_mode)))
        give_group(permissions, fd, copy);
}

mode_t permissions_tightened(const struct permissions *permissions, int fd, const struct stat *copy)
{
    return (copy->st_mode | (S_IRWXU & ~permissions->umask)) & limit(permissions, fd, copy->st_gid);
}
