/*
 * Keeps the health of each running job (analysis/health): gives it the agents' reports, passes its
 * questions on, and logs and records what it finds.
 */
#pragma once

#include "analysis/health/suspects.h"
#include "scheduler/core/health_paths.h"

/* Set the first two, and those of `paths` that it says. Zero the rest. */
struct health_watch {
    struct scheduler_context *context;
    struct journal *journal;
    struct health_paths paths;
    struct map jobs; /* by key */
    struct suspects suspects;
    int64_t reviewed_ns;
};

void health_watch_clear(struct health_watch *watch);

/* The member is a communicator's, and the one that the report names. */
void health_watch_take_position(struct health_watch *watch, const struct cluster_member *member,
                                const struct report_position *report);
void health_watch_take_worker(struct health_watch *watch, const struct cluster_member *member,
                              const struct report_worker *report);

/* Call at each sweep. */
void health_watch_review(struct health_watch *watch);

/* Valid until the next review. */
struct health health_watch_describe(const struct health_watch *watch,
                                    const struct cluster_job *job);
