#include "engine/link.h"

const struct link_use *link_find_use(const struct engine_link *link,
                                     const struct engine_pattern *pattern)
{
    size_t low = 0;
    size_t high = link->use_count;

    while (low < high) {
        const size_t middle = (low + high) / 2;
        const struct link_use *use = &link->uses[middle];

        if (use->pattern == pattern)
            return use;
        if (use->pattern->serial < pattern->serial)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

double link_share(const struct engine_link *link, const struct engine_pattern *pattern)
{
    const struct link_use *use = link_find_use(link, pattern);

    return use ? link_use_share(link, use) : 0;
}

/* The most that a link can be asked for: a communicator runs one of its patterns at a time. */
static double peak_share(const struct engine_link *link, bool is_worst, bool *has_several_jobs)
{
    const struct engine_job *first = NULL;
    double peak = 0;

    *has_several_jobs = false;
    for (size_t i = 0; i < link->use_count; i++)
        link->uses[i].pattern->communicator->scratch_share = 0;
    for (size_t i = 0; i < link->use_count; i++) {
        struct engine_communicator *communicator = link->uses[i].pattern->communicator;
        const double share = is_worst ? link->uses[i].worst_share : link->uses[i].known_share;

        if (share <= communicator->scratch_share)
            continue;
        peak += share - communicator->scratch_share;
        communicator->scratch_share = share;
        first = first ? first : communicator->job;
        *has_several_jobs |= communicator->job != first;
    }
    return peak;
}

static enum bypass_reason find_risk(const struct link_state *state, double worst_share)
{
    if (state->is_down)
        return BYPASS_LINK_DOWN;
    return state->has_background && worst_share > 0 ? BYPASS_BACKGROUND_TRAFFIC : BYPASS_NONE;
}

static bool affects_groups(const struct engine_link *link)
{
    return link->may_overload || link->has_hidden_contention || link->risk ||
           link->is_probed_by_jobs;
}

bool link_classify(struct engine *engine, uint32_t number)
{
    struct engine_link *link = &engine->links[number];
    const bool did_affect_groups = affects_groups(link);
    const double full = (1 - link->state.lost_share) * FULL_LINK;
    bool known_jobs_differ;
    bool jobs_differ;
    const double known = peak_share(link, false, &known_jobs_differ);
    const double worst = peak_share(link, true, &jobs_differ);

    link->risk = find_risk(&link->state, worst);
    link->may_overload = known > full && !link->state.is_down;
    link->may_join_jobs = link->may_overload && known_jobs_differ;
    link->can_overload = link->may_overload && (link->is_confirmed || !engine->policy->is_checked);
    link->joins_jobs = link->can_overload && known_jobs_differ;
    if (!link->may_overload)
        link->meter = (struct link_meter){0};
    link->has_hidden_contention = worst > full && worst > known * FULL_LINK && jobs_differ;
    link->is_probed_by_jobs = link->state.is_probing && known_jobs_differ;
    estimator_set_hidden_contention(engine->estimator, number, link->has_hidden_contention);
    return did_affect_groups || affects_groups(link);
}
