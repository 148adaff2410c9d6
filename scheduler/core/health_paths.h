/* Finds the links that a job's slow or dead connections have in common, and what else is on them.
 */
#pragma once

#include "analysis/health/site.h"
#include "scheduler/core/links.h"
#include "scheduler/core/registry.h"

/* Set the first three, and zero the rest. */
struct health_paths {
    const struct registry *registry;
    const struct links *links;
    struct flows *flows;

    /* How many jobs send over each link. It takes routing them all, so it is kept for a while. */
    struct map users;
    uint32_t sending_jobs;
    const struct fabric *counted_fabric;
    int64_t counted_ns;
};

void health_paths_clear(struct health_paths *paths);

/* It owns the names. A zeroed one is empty. */
struct named_links {
    struct health_link items[HEALTH_MAX_NAMED];
    size_t count;
};

void named_links_clear(struct named_links *links);

/* Replaces `named` with the links that may be at fault. Without a fabric file there are none. */
struct path_answer health_paths_examine(struct health_paths *paths, const struct cluster_job *job,
                                        const struct path_question *question,
                                        struct named_links *named);
