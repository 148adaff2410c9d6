/*
 * A copy gives no one access that its original denies them. Equal modes do not ensure that: the
 * bits of the group are about other people where the group differs, or where there is an ACL.
 */
#pragma once

#include "stage/origin.h"

struct permissions {
    mode_t mode; /* the most that a copy in this group may have */
    uid_t owner;
    gid_t group;
    mode_t umask; /* which limits only what is given, and not what a copy has */
};

/*
 * `path` is a visitor's, or "" for the origin's top. The top, and what a link leads to, are
 * confined by the folders above them, except those that are above `destination_fd` too.
 */
struct permissions permissions_of(const struct origin *origin, const char *path,
                                  const struct stat *original, mode_t umask, int destination_fd);

/* Leaves nothing to those who cannot enter the folder. */
void permissions_confine(struct permissions *permissions, const struct permissions *folder);

/* Whether an old copy's owner, whom no mode keeps out, may read or enter the original. */
bool permissions_admit_owner(const struct permissions *permissions, const struct stat *copy);

/* For creating a copy, whatever group it gets. */
mode_t permissions_initial(const struct permissions *permissions);

/* Whether a copy that has the initial mode has all that it should. */
bool permissions_are_initial(const struct permissions *permissions);

/* Gives a new copy its mode, and the original's group where that matters and is allowed. */
void permissions_grant(const struct permissions *permissions, int fd);

/* Gives an old copy the original's group, where that lets the group keep what all had. */
void permissions_regroup(const struct permissions *permissions, int fd, struct stat *copy);

/* What an old copy's mode should become. Only its owner may gain by it. */
mode_t permissions_tightened(const struct permissions *permissions, int fd,
                             const struct stat *copy);
