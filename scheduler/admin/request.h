/* Answers the command line, `tactus status` and `tactus ctl`. */
#pragma once

#include "scheduler/core/cluster.h"

void request_answer(struct cluster *cluster, const struct peer *peer,
                    const struct request *request);

/* Ends a trial's turn that nobody has renewed. */
void request_expire_ab_test(struct cluster *cluster);
