/*
 * Reads and writes of storage: how a job's steps set the pace of its loaders and checkpoint
 * writers. The simulator and the testbed both go by this, so they differ only in how bytes move.
 *
 * For each access, each of the job's hosts has a stream that makes one transfer at a time, counted
 * from 1. It opens the transfer's files one after another, and then moves its bytes.
 */
#pragma once

#include "sim/scenario/scenario.h"

#define JOB_MAX_ACCESSES 64

/* How often the job has come to an access, and when it last used it. */
struct access_progress {
    uint64_t passes;
    uint64_t uses; /* one for `every` passes */
    int64_t used_ns;
};

/* The index of the job's access that is equal to this one, which is added if there is none. */
bool job_access(struct scenario *scenario, struct scenario_job *job, const struct access *access,
                uint32_t *index, struct error *error);

/* Sets each access's period. Call once the job has all its steps. */
void job_time_accesses(struct scenario_job *job);

/* The job starts now, and so does its prefetching. */
struct access_progress access_begin(const struct access *access, int64_t now_ns);

/* The job has come to a step with this access. Returns whether that is a use of it. */
bool access_pass(const struct access *access, struct access_progress *progress, int64_t now_ns);

/* How many transfers a stream may have begun. */
uint64_t access_allowed(const struct access *access, const struct access_progress *progress);

/* How many every stream must have ended before the job goes on. */
uint64_t access_awaited(const struct access *access, const struct access_progress *progress);

/* The deadline of a transfer by its number, as the job itself could estimate it. */
int64_t access_due_ns(const struct access *access, const struct access_progress *progress,
                      uint64_t number);

struct connection access_flow(const struct access *access, uint32_t host);

/* The time that one transfer's files take to open. */
static inline int64_t access_opening_ns(const struct access *access)
{
    return access->files * access->open_ns;
}

/* NEVER_NS where it has none. */
int64_t standalone_transfer_due_ns(const struct standalone_transfer *transfer);
