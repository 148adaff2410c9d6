/*
 * One rank's CUDA and NCCL resources: a communicator, a stream and an output buffer for each of the
 * job's groups that it is in and that has a collective. One thread uses it. After a failure, only
 * device_close() may follow.
 */
#pragma once

#include "sim/scenario/scenario.h"
#include "testbed/gpu/expected.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

struct device_group {
    ncclComm_t comm; /* NULL where this rank is not in the group */
    cudaStream_t stream;
    uint32_t *output; /* on the GPU */
    const uint32_t *ranks;
    uint32_t position;
    uint32_t size;
};

struct device {
    const struct scenario_job *job;
    uint32_t rank;
    uint32_t *vote;  /* on the GPU */
    uint32_t *input; /* on the GPU; shared by all collectives, none of which changes it */
    /* One for each of the job's groups. The first is the whole job, and is always joined. */
    struct device_group *groups;
};

bool device_cuda_ok(cudaError_t result, const char *call, struct error *error);
bool device_nccl_ok(ncclResult_t result, const char *call, struct error *error);

#define CUDA_OK(call, error) device_cuda_ok(call, #call, error)
#define NCCL_OK(call, error) device_nccl_ok(call, #call, error)

/* Every rank of the job calls this at once, on a zeroed device, having chosen its GPU. */
bool device_open(struct device *device, const struct scenario_job *job, uint32_t rank,
                 const ncclUniqueId *id, struct error *error);

/* After a failure it abandons what is in flight, since the other ranks may never come. */
void device_close(struct device *device, bool has_failed);

/* The group that runs a step; NULL if it is no collective, or this rank takes no part. */
const struct device_group *device_group(const struct device *device, const struct step *step);

struct part device_part(const struct device *device, const struct step *step);

/* Puts a collective on the group's stream. It may be no larger than the group's largest step. */
bool device_enqueue(const struct device *device, const struct device_group *group,
                    const struct part *part, struct error *error);

/* Does not wait. Fails if work on the group's stream has failed. */
bool device_check_group(const struct device_group *group, struct error *error);

/* Waits for all ranks, and leaves `*answer` true on each if it was on any. */
bool device_any(const struct device *device, bool *answer, struct error *error);
