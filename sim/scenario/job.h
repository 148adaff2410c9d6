/*
 * Building a scenario's jobs, for the YAML reader, the importers and the replay of recordings.
 * Set the fabric and the duration first. Then add a job, place it, and add groups, traffic and
 * steps. All copy what they are given and enforce the limits. The caller adds the place to errors.
 */
#pragma once

#include "sim/scenario/scenario.h"

#define JOB_MAX_GPUS_PER_HOST 1024
#define JOB_MAX_GROUPS 1024

/* It has weight 1 and runs for the whole duration. The pointer holds until the next is added. */
struct scenario_job *scenario_add_job(struct scenario *scenario, const char *name,
                                      struct error *error);

/* Sets the hosts, which must differ, and adds group 0. */
bool job_place(struct scenario *scenario, struct scenario_job *job, const uint32_t *hosts,
               size_t host_count, uint32_t gpus_per_host, struct error *error);

static inline uint32_t job_rank_count(const struct scenario_job *job)
{
    return (uint32_t)job->host_count * job->gpus_per_host;
}

/* Whether the scenario has room for groups of so many more ranks. */
bool job_check_ranks_fit(const struct scenario *scenario, size_t count, struct error *error);

/* The new group is the last. No rank may be in it twice. */
bool job_add_group(struct scenario *scenario, struct scenario_job *job,
                   const struct rank_group *group, struct error *error);

/* The same for all ranks, in sets of `set_size` that are `stride` apart: 0 2 and 1 3, say. */
bool job_add_strided_group(struct scenario *scenario, struct scenario_job *job, const char *name,
                           uint32_t set_size, uint32_t stride, struct error *error);

/* The rank at that place in such a group. */
uint32_t job_strided_rank(uint32_t place, uint32_t set_size, uint32_t stride);

/* Turns each set round, for the way back through a pipeline. The group must have no traffic yet. */
void job_reverse_group(struct scenario_job *job, uint32_t group);

bool job_find_group(const struct scenario_job *job, const char *name, uint32_t *group);

/* The index of the traffic of that kind on that group, which is worked out at the first call. */
bool job_traffic(struct scenario *scenario, struct scenario_job *job, enum collective_kind kind,
                 uint32_t group, uint32_t *index, struct error *error);

/* Adds traffic whose flows are known, as in a recording. Those within a host are left out. */
bool job_add_traffic(struct scenario *scenario, struct scenario_job *job,
                     const struct traffic *traffic, uint32_t *index, struct error *error);

bool job_add_step(struct scenario *scenario, struct scenario_job *job, const struct step *step,
                  struct error *error);

/* Fails where the finished job could never run, or would iterate without time passing. */
bool job_check(const struct scenario *scenario, const struct scenario_job *job,
               struct error *error);
