/* Sees each review of a job's health, by the linker's --wrap. One job may run at a time. */
#pragma once

#include "analysis/health/job_health.h"

struct reviews {
    bool are_timed;
    int64_t longest_ns; /* these two in processor time */
    int64_t all_ns;

    /* What the latest found. */
    enum health_cause cause;
    uint32_t ranks[HEALTH_MAX_NAMED];
    size_t rank_count;
    char text[1024];
};

/* Zero it for each job. */
extern struct reviews reviews;

bool reviews_find_fault(void);
bool reviews_name(uint32_t rank);
