/*
 * The file that is being recorded to: its lock, who may read it, and the names of the older ones.
 * One thread may use it.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/log.h"

struct record_file {
    char *path;
    struct log *log;
    int fd;
    bool is_regular;      /* a pipe or a device is only ever written to */
    bool is_displaced;    /* it was renamed, and its path cannot be had */
    uint64_t bytes;       /* as we left it */
    uint64_t last_suffix; /* the highest that an older file is known to have had */
    int64_t series_ns;    /* for start records, from what the file held at first */
    uint64_t series_place;
};

/* Fails on another user's file, or one that is not a recording. Close it whether or not this
 * succeeds. */
bool record_file_open(struct record_file *file, const char *path, struct log *log,
                      struct error *error);
void record_file_close(struct record_file *file);

/*
 * Catches up with whoever has truncated, deleted or renamed it. `*is_new` is set if what was
 * written before is no longer there. Fails if there is nowhere to write.
 */
bool record_file_follow(struct record_file *file, bool *is_new, struct error *error);

/* Renames it with the next suffix, and begins an empty one. After a failure the old one stays. */
bool record_file_rotate(struct record_file *file, struct error *error);

enum append_result {
    APPEND_DONE,
    APPEND_FAILED,
    APPEND_EMPTIED, /* it had just been truncated, so they were taken out again */
};

enum append_result record_file_append(struct record_file *file, const char *bytes, size_t count,
                                      struct error *error);
