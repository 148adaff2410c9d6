/*
 * Finds what hangs or slows one job, from its agents' reports (docs/health.md). It has no clock,
 * fabric or sockets, and never compares two hosts' clocks. One thread may use a job's health.
 */
#pragma once

#include "common/wire/health.h"
#include "common/wire/progress.h"

struct job_health;

struct job_health *job_health_create(void);
void job_health_destroy(struct job_health *job);

/* Where a report has come from, and when. */
struct health_origin {
    uint64_t session;
    const char *host;
    bool is_trusted; /* the host's own agent, and not one that a tenant runs */
    int64_t now_ns;
};

/* Give a report's positions first, and then its workers. These copy what they keep. */
void job_health_take_position(struct job_health *job, const struct health_origin *origin,
                              uint64_t communicator, uint32_t size,
                              const struct report_position *report);
void job_health_take_worker(struct job_health *job, const struct health_origin *origin,
                            const struct report_worker *report);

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
    bool is_degraded; /* counters show one of them to be slower than it should be */
};

/* What a review needs of the scheduler. */
struct health_site {
    void *context;
    /* Has the rank's agent report its position with these details (enum position_detail). */
    void (*ask)(void *context, uint64_t communicator, uint32_t rank, uint32_t details);
    struct path_answer (*examine_paths)(void *context, const struct path_question *question);
    bool is_limited; /* by an operator */
};

/* Call about twice a second. */
void job_health_review(struct job_health *job, const struct health_site *site, int64_t now_ns);

/* As of the last review, and valid until the next. It names no links. */
const struct health *job_health_current(const struct job_health *job);

/* Whether the agent of each rank that it names is trusted. */
bool job_health_is_trusted(const struct job_health *job);
