/* What `status` says of steering. */
#pragma once

#include "scheduler/core/context.h"

/* Leaves a zeroed one alone where the job is not steered. */
void status_steering_describe_job(const struct scheduler_context *context,
                                  const struct cluster_job *job, struct status_steering *status);

/* Adds the job's paths to those of the status, in the zone. False when memory runs out. */
bool status_steering_add_paths(const struct scheduler_context *context,
                               const struct cluster_job *job, msgpack_zone *zone,
                               struct status *status);

/* Describes the next link that steering has found slow, from a cursor of 0. */
bool status_steering_next_fault(const struct scheduler_context *context, size_t *cursor,
                                struct error *fault);
