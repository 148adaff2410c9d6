/*
 * The files that a scheduler has recorded under one path, and the time at which each begins: the
 * file itself, and those that the scheduler or logrotate has renamed it to. One thread may use it.
 */
#pragma once

#include "analysis/recording/archive.h"

#include <sys/types.h>

struct catalog_file {
    char *path;
    ino_t inode;
    uint64_t bytes;   /* a guess, where it is compressed */
    int64_t first_ns; /* the time of day of its first event */
};

/* A zeroed one is empty. */
struct catalog {
    struct catalog_file *files; /* in order of time */
    size_t count;
    size_t capacity;
};

/* Some files in a row. */
struct catalog_range {
    size_t first;
    size_t count;
};

/*
 * Passes over files that are no recordings, hold no event, or belong to neither this user nor root.
 * Call catalog_clear() whether or not it succeeds.
 */
bool catalog_read(struct catalog *catalog, const char *path, struct budget *budget,
                  struct error *error);
void catalog_clear(struct catalog *catalog);

/* Whether any of the files has been renamed or removed since. */
bool catalog_is_stale(const struct catalog *catalog);

/* The time from the file's beginning to that of the next. */
struct archive_span catalog_span(const struct catalog *catalog, size_t place);

/*
 * The files that cover these times of day, and those on either side for as long as all come to no
 * more than `cheap_bytes`. The catalog must not be empty.
 */
struct catalog_range catalog_choose(const struct catalog *catalog, struct archive_span span,
                                    uint64_t cheap_bytes);

/*
 * Whether the file has a job of that name, or the Slurm job of that number. A `tenant` of "" stands
 * for any. This is far quicker than reading the file into an archive.
 */
bool catalog_find_job(const struct catalog_file *file, const char *job, const char *tenant,
                      struct budget *budget, bool *is_found, struct error *error);
