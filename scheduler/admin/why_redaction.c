#include "scheduler/admin/why_redaction.h"

static void redact_cause(struct explanation_cause *cause, const char *tenant)
{
    cause->link_count = 0;
    cause->more_links = 0;
    /* These are, or include, the rates of others. */
    if (cause->cause == CAUSE_BACKGROUND || cause->cause == CAUSE_SUSPECT)
        cause->rate_bps = 0;
    if (cause->cause != CAUSE_DEGRADED)
        cause->nominal_bps = 0;
    if (strcmp(cause->tenant, tenant) == 0)
        return;
    cause->job = "";
    cause->tenant = "";
}

static bool look_alike(const struct explanation_cause *a, const struct explanation_cause *b)
{
    return a->cause == b->cause && a->is_guess == b->is_guess && strcmp(a->job, b->job) == 0 &&
           strcmp(a->host, b->host) == 0 && a->rank_count == 0 && b->rank_count == 0 &&
           a->rate_bps == b->rate_bps && a->nominal_bps == b->nominal_bps;
}

/* Keeps them in falling order, and returns their new count. */
static size_t add_cause(struct explanation_cause *causes, size_t count,
                        struct explanation_cause cause)
{
    size_t place = 0;

    while (place < count && !look_alike(&causes[place], &cause))
        place++;
    if (place < count)
        cause.lost_s += causes[place].lost_s;
    else
        count++;
    for (; place > 0 && causes[place - 1].lost_s < cause.lost_s; place--)
        causes[place] = causes[place - 1];
    causes[place] = cause;
    return count;
}

void why_redact(struct explanation *explanation, const char *tenant)
{
    struct explanation_cause *causes = (struct explanation_cause *)explanation->causes;
    struct explanation_episode *episodes = (struct explanation_episode *)explanation->episodes;
    size_t count = 0;

    for (size_t i = 0; i < explanation->cause_count; i++) {
        redact_cause(&causes[i], tenant);
        count = add_cause(causes, count, causes[i]);
    }
    explanation->cause_count = count;
    for (size_t i = 0; i < explanation->episode_count; i++)
        episodes[i].health.link_count = 0;
}
