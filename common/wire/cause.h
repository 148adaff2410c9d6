/* Why a collective took longer than it would have on idle links (docs/slow-jobs.md). */
#pragma once

#include <stdbool.h>

enum cause {
    CAUSE_JOB,
    CAUSE_TRANSFER,
    CAUSE_BACKGROUND,
    CAUSE_DEGRADED,
    CAUSE_SUSPECT, /* nothing known accounts for it, and a silently slow link would */
    CAUSE_LIMIT,
    CAUSE_PACING, /* held for longer than anything on its links accounts for */
    CAUSE_OWN,    /* its other communicators */
    CAUSE_LATE_RANK,
    CAUSE_UNEXPLAINED,
    CAUSES,
};

/* So many of the links that are equally to blame are named. The rest are counted. */
#define CAUSE_MAX_LINKS 4

/* Its stable code, in JSON and metrics. */
const char *cause_name(enum cause cause);

/* False where the job would have lost the time on a sound network of its own. */
static inline bool cause_is_network(enum cause cause)
{
    return cause < CAUSE_OWN;
}
