/* Answers `tactus why` from the attribution worker's store, or else from the recordings. */
#pragma once

#include "scheduler/admin/admin.h"

/*
 * An asker with a `tenant` may ask only about its own jobs, and is told nothing of links or of
 * other tenants. While the recordings are being read, the reply is that it is too soon.
 */
void why_answer(const struct admin *admin, const struct peer *peer, const struct request *request,
                const char *tenant);
