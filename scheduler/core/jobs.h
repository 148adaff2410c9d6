/* Works out how a job stands from its members and its settings, and tells the engine. */
#pragma once

#include "scheduler/core/streams.h"

/* Also frees the job's communicators that have no members left. */
void jobs_settle(struct streams *streams, const struct settings *settings, struct cluster_job *job);
