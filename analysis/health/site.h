/* What a job's health is told by the scheduler around it, and may ask of that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where a report has come from, and when. */
struct health_origin {
    uint64_t session;
    const char *host;
    bool is_trusted; /* the host's own agent, and not one that a tenant runs */
    int64_t now_ns;
};

/* A sender and a receiver. */
struct rank_pair {
    uint64_t communicator;
    uint32_t from;
    uint32_t to;
};

/* Connections that are slow or dead, and others that are known to be sound. */
struct path_question {
    const struct rank_pair *bad;
    size_t bad_count;
    const struct rank_pair *sound;
    size_t sound_count;
    const char *common_host; /* the one host that is an end of all the bad ones, or NULL */
};

/* What is known of the links that all of the bad ones cross. */
struct path_answer {
    const char *nic_host; /* the host whose NIC is at fault, or NULL */
    uint32_t other_jobs;  /* that send over those links, or may */
    bool has_background;
    double nearby_background; /* the most, as a part below 1, on any link of any bad one */
    bool is_degraded;         /* counters show one of them to be slower than it should be */
};

/* What a review needs of the scheduler. */
struct health_site {
    void *context;
    /* Has the rank's agent report its position with these details (enum position_detail). */
    void (*ask)(void *context, uint64_t communicator, uint32_t rank, uint32_t details);
    struct path_answer (*examine_paths)(void *context, const struct path_question *question);
    bool is_limited; /* by an operator */
};
