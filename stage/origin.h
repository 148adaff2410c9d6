/* The source of a copy: a folder, or one file. Links in it are followed, and nothing is changed. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <sys/stat.h>

struct origin {
    const char *path;
    int fd;                /* of the folder that paths are relative to */
    int top_fd;            /* of `path` */
    const char *sole_name; /* where the origin is one file in it; else NULL */
    struct stat status;    /* of `path` */
};

/* Receives each path to copy, which is relative and has no empty, "." or ".." part. */
struct visitor {
    void *context;
    void (*visit)(void *context, const char *path);
    void (*fault)(void *context, const char *path, const char *reason);
};

/* For a pass that only looks ahead. The pass that copies will meet the same fault. */
void visitor_ignore_fault(void *context, const char *path, const char *reason);

/* The path must outlive the origin. */
bool origin_open(struct origin *origin, const char *path, struct error *error);
void origin_close(struct origin *origin);

/* Visits each folder, and then what it holds. A link into `destination`, if given, is a fault. */
void origin_walk(const struct origin *origin, const struct stat *destination,
                 const struct visitor *visitor);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether the open folder is `outer` or lies below it, whatever links led there. */
bool is_within_folder(int folder_fd, const struct stat *outer);

/* What follows the folder in the path; NULL where the path does not start with it. */
char *path_below(char *path, const char *folder);
