/* The part of the status that says what orders do for jobs, or would do. */
#pragma once

#include "scheduler/core/cluster.h"

void status_gains_describe_job(const struct cluster_job *job, struct status_job *described);

/* Sums up the status's jobs, by their GPUs. */
void status_gains_sum(struct status *status);
