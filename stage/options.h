/* What the caller of staging.h asks for, and what it is told as the copy goes on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <tactus/client.h>

struct staging_tally {
    uint64_t copied_files;
    uint64_t current_files; /* that were up to date */
    uint64_t faults;        /* files, folders and lines that were not copied */
    uint64_t listed_folders;
    uint64_t moved_bytes;
    uint64_t compared_bytes; /* that crossed the network only to be checked */
    uint64_t resumed_bytes;  /* that an earlier run had moved */
    uint64_t planned_bytes;  /* to move and compare in all; 0 unless there is a deadline */
};

enum holder_state {
    HOLDER_RUNNING,
    HOLDER_STOPPED,
    HOLDER_STALLED
};

/* Another run holds a file. It is waited for only while it is running. */
struct staging_wait {
    const char *path; /* relative to the source */
    pid_t pid;        /* 0 where it cannot be seen from here */
    enum holder_state state;
};

struct staging_options {
    const char *source;
    const char *destination;
    const char *list; /* NULL to walk the source */
    const char *peer;
    enum tactus_direction direction;
    int64_t deadline_ns; /* by clock_now_ns(), or NEVER_NS. Meeting it takes a first pass. */
    int64_t patience_ns; /* after which another run that writes nothing has stalled */
    bool trusts_times;   /* to show that a copy, whole or not, has the source's content */

    void *context;
    /* `path` is relative to the source. Neither text has been made printable. */
    void (*on_fault)(void *context, const char *path, const char *reason);
    /* Called for every file and every piece. */
    void (*on_progress)(void *context, const struct staging_tally *tally);
    /* Called once for each run that is waited for long, and for each that is overtaken. */
    void (*on_wait)(void *context, const struct staging_wait *wait);
};
