/* Answers `tactus why` from the attribution_worker's store. */
#pragma once

#include "scheduler/core/cluster.h"

/* An asker with a `tenant` may ask only about its own jobs, and is told no link's or other tenant's
 * names. */
void why_answer(struct cluster *cluster, const struct peer *peer, const struct request *request,
                const char *tenant);
