/* The series of jobs' health, and of the hosts and links that they blame. */
#pragma once

#include "common/wire/message.h"
#include "scheduler/metrics/exposition.h"

/* These name nothing, so any client may see them. */
void health_metrics_write_counts(struct exposition *out, const struct status *status);

void health_metrics_write_jobs(struct exposition *out, const struct status_job *const *jobs,
                               size_t job_count);
void health_metrics_write_suspects(struct exposition *out, const struct status *status);
