/* From connections that are slow or dead to the NIC or the link that they have in common. */
#pragma once

#include "analysis/health/state.h"

/* A zeroed one is empty. */
struct pair_list {
    struct rank_pair *items;
    size_t count;
    size_t capacity;
};

/* Leaves it out when memory runs out, or the list is longer than is worth routing. */
void paths_add(struct pair_list *list, struct rank_pair pair);

/*
 * Names the bad connections and, where one host's NIC is at fault, its ranks among their ends.
 * There is at least one, and both ends of each are known.
 */
struct path_answer paths_examine(const struct job_health *job, const struct pair_list *bad,
                                 const struct pair_list *sound, struct finding *finding);

/* The worker at a pair's end. NULL where that is unknown. */
struct health_worker *paths_worker(const struct job_health *job, const struct rank_pair *pair,
                                   uint32_t rank);

/* Its host, or "". */
const char *paths_host(const struct job_health *job, const struct rank_pair *pair, uint32_t rank);
