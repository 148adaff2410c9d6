/* Answers the command line, `tactus status` and `tactus ctl`. */
#pragma once

#include "scheduler/admin/query.h"
#include "scheduler/admin/timeline.h"

void request_answer(const struct admin *admin, struct queries *queries, struct timelines *timelines,
                    const struct peer *peer, const struct request *request);
