/* What `status` says of steering. */
#pragma once

#include "scheduler/core/context.h"

/* Leaves a zeroed one alone where the job is not steered. */
void status_steering_describe_job(const struct scheduler_context *context,
                                  const struct cluster_job *job, struct status_steering *status);

/* Describes each link that steering has found slow in turn, from a cursor of 0. */
bool status_steering_next_fault(const struct scheduler_context *context, size_t *cursor,
                                struct error *fault);
