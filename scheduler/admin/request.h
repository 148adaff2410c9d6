/* Answers the command line, `tactus status` and `tactus ctl`. */
#pragma once

#include "scheduler/admin/query.h"

void request_answer(const struct admin *admin, struct queries *queries, const struct peer *peer,
                    const struct request *request);
