/*
 * Crux's path selection (Cao et al., SIGCOMM 2024, section 4.1). Whenever a job comes or goes, all
 * choose in order of priority, and each connection gets the path that is least congested by
 * then. It is an oracle: it knows every path and each job's traffic at once, and moves for nothing.
 */
#pragma once

#include "sim/fluid/ecmp.h"

struct ranked_job {
    size_t job;  /* in the scenario */
    double rank; /* the lowest chooses first */
    double period_s;
};

/* Set the first two members and zero the rest. */
struct path_oracle {
    const struct scenario *scenario;
    struct ecmp *ecmp;

    struct ranked_job *jobs;
    size_t job_count;
    size_t job_capacity;
    bool is_stale;
    struct router *router;
    struct map paths_by_leaves;
    double *loads; /* by link */
};

void path_oracle_clear(struct path_oracle *oracle);

bool path_oracle_join(struct path_oracle *oracle, struct ranked_job job, struct error *error);
void path_oracle_leave(struct path_oracle *oracle, size_t job);

/* Chooses all paths afresh, if a job has come or gone. */
bool path_oracle_choose(struct path_oracle *oracle, struct error *error);
