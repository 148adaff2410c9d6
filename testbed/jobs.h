/* A scenario's jobs on a built network, with real NCCL or stand-in ranks. For use inside a sandbox.
 */
#pragma once

#include "testbed/network.h"
#include "testbed/options.h"
#include "testbed/process_group.h"
#include "testbed/training/training.h"

/* When a job's hosts were last seen to send. */
struct job_activity {
    uint64_t sent_bytes;
    int64_t counted_ns;
    int64_t moved_ns;
};

/* Set the members above `ranks`, and zero the rest. The sandbox's end releases it. */
struct jobs {
    const char *program; /* the `tactus` command */
    struct rank_options options;
    const struct scenario *scenario;
    const struct network *network;
    uint64_t seed;
    const struct shared_file *log; /* or NULL */
    bool is_rehearsal;

    struct process_group ranks;
    struct training trainings[LAYOUT_MAX_RANKS];
    struct job_activity activity[LAYOUT_MAX_RANKS];
};

/* Starts every rank, and does not wait for them to connect. */
bool jobs_start(struct jobs *jobs, struct error *error);

/* The same for one job, whose processes join `group`. Clear its training before starting it again.
 */
bool jobs_start_one(struct jobs *jobs, size_t index, struct process_group *group,
                    struct error *error);

/*
 * Counts the jobs for which `has_arrived`, such as training_is_connected(), is still false. Fails
 * on a job that has neither ended a step nor sent anything for too long, saying that it is stuck
 * `where`.
 */
bool jobs_count_behind(struct jobs *jobs, bool (*has_arrived)(const struct training *),
                       const char *where, size_t *count, struct error *error);
