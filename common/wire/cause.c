#include "common/wire/cause.h"

static const char *const names[CAUSES] = {
    [CAUSE_JOB] = "job",
    [CAUSE_TRANSFER] = "transfer",
    [CAUSE_BACKGROUND] = "outside_traffic",
    [CAUSE_DEGRADED] = "degraded_link",
    [CAUSE_SUSPECT] = "suspect_link",
    [CAUSE_LIMIT] = "limit",
    [CAUSE_PACING] = "pacing",
    [CAUSE_OWN] = "own_traffic",
    [CAUSE_LATE_RANK] = "late_rank",
    [CAUSE_UNEXPLAINED] = "unexplained",
};

const char *cause_name(enum cause cause)
{
    return names[cause];
}
