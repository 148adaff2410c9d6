#include "analysis/attribution/cause.h"

#include <string.h>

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

enum cause cause_from_name(const char *name)
{
    enum cause cause = 0;

    while (cause < CAUSE_UNEXPLAINED && strcmp(names[cause], name) != 0)
        cause++;
    return cause;
}
