/* Invariants of a site, checked from outside its processes. A check that times out ends the run. */
#pragma once

#include "tests/chaos/proc.h"
#include "tests/chaos/site.h"

/* Every job that has all its ranks gets through an iteration that has yet to begin. */
void check_progress(struct site *site);

/*
 * Every rank has an order in its gate that dates from after `since_ns`, and keeps one for longer
 * than a lease, after which every agent is with that scheduler and not with the other. Returns how
 * long after `since_ns` that period began.
 */
int64_t check_coordination(struct site *site, uint32_t scheduler, int64_t since_ns);

/* That agent goes to the standby, and no rank of its host's jobs then has an order, anywhere. */
void check_split_jobs_run_free(struct site *site, uint32_t agent);

/* What a daemon or a rank used at first. A restarted one is held to the same descriptors. */
struct leak_baseline {
    pid_t pid;
    struct usage first;
};

/* A zeroed one is filled in by the first check. */
struct baselines {
    struct leak_baseline daemons[LAN_MAX_STATIONS];
    struct leak_baseline ranks[SITE_MAX_JOBS][LAYOUT_MAX_RANKS];
};

/*
 * No process has more descriptors than the first in its place had, or a page but its own ranks', or
 * much more memory than it began with. Returns the most by which any has grown.
 */
int64_t check_leaks(struct site *site, struct baselines *baselines);
