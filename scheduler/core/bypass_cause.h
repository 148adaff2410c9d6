/* A reason why a job is not paced, with the particulars that tell an operator what to repair. */
#pragma once

#include "common/base/bypass.h"
#include "common/base/error.h"
#include "common/base/name.h"
#include "common/base/text.h"

#include <stdint.h>

/* A zeroed one is BYPASS_NONE. Each reason has only the particulars that its sentence names. */
struct bypass_cause {
    enum bypass_reason reason;
    char host[NAME_BYTES];
    char peer[NAME_BYTES];
    char nic[NAME_BYTES];
    uint32_t count; /* of ranks that report, or of the host's links */
    uint32_t rank_count;
    struct error error; /* from the model, which knows what is wrong with a route or a name */
};

/* Sets the reason and the host. Always false, so that a check can return it. */
bool bypass_cause_set(struct bypass_cause *cause, enum bypass_reason reason, const char *host);

/* For the log and the status. It follows the job's name. */
struct text bypass_cause_sentence(const struct bypass_cause *cause);
