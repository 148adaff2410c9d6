/*
 * For `--watch`: logs the scheduler's status and the links' true byte counts during a run. For
 * use inside a sandbox.
 */
#pragma once

#include "common/base/claim.h"
#include "testbed/network.h"

struct watcher {
    const char *path;
    const struct network *network;
    int64_t epoch_ns;
    const bool *is_over; /* shared */
};

/*
 * Writes the lines that docs/research.md lists, ten times a second from `epoch_ns`, and once more
 * when the run is over. Call it in a process of its own.
 */
bool watcher_run(const struct watcher *watcher, struct error *error);

extern const struct file_kind watcher_file_kind;
