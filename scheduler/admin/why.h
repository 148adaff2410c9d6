/* Answers `tactus why` from the attribution worker's store. */
#pragma once

#include "scheduler/admin/admin.h"

/* An asker with a `tenant` may ask only about its own jobs, and is told no link's or other tenant's
 * names. */
void why_answer(const struct admin *admin, const struct peer *peer, const struct request *request,
                const char *tenant);
