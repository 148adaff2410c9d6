#include "common/base/array.h"
#include "engine/model.h"

#include <stdlib.h>

/* The estimator weighs the paths that each connection may take. */
static bool list_paths(struct engine *engine, struct engine_pattern *pattern,
                       const struct connection *connections, size_t count, struct error *error)
{
    for (size_t i = 0; i < count && !pattern->hops.is_too_large; i++) {
        struct route route;

        if (!router_find(engine->router, &connections[i], &route, error))
            return false;
        if (connections[i].share > 0 && !hops_add_flow(&pattern->hops, engine->fabric, &route))
            return error_no_memory(error);
    }
    return true;
}

/* Takes the pattern's links and speeds from the engine's loads, and makes room for its uses. */
static bool measure(struct engine *engine, struct engine_pattern *pattern, struct error *error)
{
    const struct link_loads *loads = &engine->loads;

    /* A collective that crosses no link takes no time, but policies divide by these. */
    pattern->flow_bytes_per_s = pattern->sent_bytes_per_s = 1;
    if (!link_loads_solo_speed(loads, engine->fabric, &pattern->solo_bytes_per_s, error))
        return false;
    if (loads->count == 0)
        return true;
    pattern->flow_bytes_per_s = loads->largest_share * pattern->solo_bytes_per_s;
    pattern->sent_bytes_per_s = loads->total_share * pattern->solo_bytes_per_s;
    pattern->links = array_create(loads->count, sizeof *pattern->links);
    pattern->loads = array_create(loads->count, sizeof *pattern->loads);
    if (!pattern->links || !pattern->loads)
        return error_no_memory(error);
    for (size_t i = 0; i < loads->count; i++) {
        struct engine_link *link = &engine->links[loads->links[i].link];

        pattern->links[pattern->link_count++] = loads->links[i].link;
        if (!ARRAY_RESERVE(link->uses, link->use_capacity, link->use_count + 1))
            return error_no_memory(error);
    }
    return true;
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

static enum bypass_reason find_trouble(const struct link_verdict *verdict, double worst)
{
    if (verdict->is_down)
        return BYPASS_LINK_DOWN;
    if (verdict->has_strangers && worst > 0)
        return BYPASS_BACKGROUND_TRAFFIC;
    return BYPASS_NONE;
}

static bool matters(const struct engine_link *link)
{
    return link->can_overload || link->hides_rivals || link->trouble || link->is_in_doubt;
}

void link_review(struct engine *engine, struct engine_link *link)
{
    const bool did_matter = matters(link);
    const double full = (1 - link->verdict.lost) * FULL_LINK;
    bool known_jobs_differ;
    bool jobs_differ;
    const double known = peak_share(link, false, &known_jobs_differ);
    const double worst = peak_share(link, true, &jobs_differ);

    link->trouble = find_trouble(&link->verdict, worst);
    link->can_overload = known > full && !link->verdict.is_down;
    link->joins_jobs = link->can_overload && known_jobs_differ;
    link->hides_rivals = worst > full && worst > known * FULL_LINK && jobs_differ;
    link->is_in_doubt = link->verdict.is_on_trial && known_jobs_differ;
    if (!did_matter && !matters(link))
        return;
    for (size_t i = 0; i < link->use_count; i++)
        group_unsettle(engine, link->uses[i].pattern->communicator->job);
}

static struct link_use use_of(struct engine_pattern *pattern, const struct loaded_link *load,
                              double scale)
{
    const double hashed = load->worst - load->known;

    return (struct link_use){
        .pattern = pattern,
        .known_share = load->known * scale,
        .worst_share = load->worst * scale,
        .flow_share = load->largest * scale,
        .certain_share = load->known * scale,
        .hashed_share = hashed * scale,
        .hashed_odds = hashed > 0 ? (load->mean - load->known) / hashed : 0,
        .hashed_flows = hashed > 0 ? load->uncertain_count : 0,
    };
}

static void attach(struct engine *engine, struct engine_pattern *pattern)
{
    struct engine_communicator *communicator = pattern->communicator;

    group_unsettle(engine, communicator->job);
    pattern->next = communicator->patterns;
    communicator->patterns = pattern;
    if (!communicator->pattern)
        pattern_show(pattern);
    for (size_t i = 0; i < pattern->link_count; i++) {
        const uint32_t number = pattern->links[i];
        const struct loaded_link *load = &engine->loads.links[i];
        const double scale =
            pattern->solo_bytes_per_s / (engine->fabric->links[number].capacity_bps / 8);
        struct engine_link *link = &engine->links[number];

        /* A new scheduler hears of counters before it hears of the jobs behind them. */
        if (link->use_count == 0)
            link->blind_until_ns = engine->now_ns;
        link->uses[link->use_count++] = use_of(pattern, load, scale);
        link_review(engine, link);
    }
}

static void destroy(struct engine_pattern *pattern)
{
    hops_clear(&pattern->hops);
    free(pattern->links);
    free(pattern->loads);
    free(pattern);
}

struct engine_pattern *engine_add_pattern(struct engine *engine,
                                          struct engine_communicator *communicator,
                                          const struct connection *connections, size_t count,
                                          struct error *error)
{
    const size_t link_count = engine->fabric->link_count;
    struct engine_pattern *pattern = calloc(1, sizeof *pattern);

    if (!pattern || !ARRAY_RESERVE(engine->links, engine->link_capacity, link_count)) {
        free(pattern);
        (void)error_no_memory(error);
        return NULL;
    }
    pattern->communicator = communicator;
    pattern->serial = ++engine->serial;
    pattern->best_speed = 1;
    if (link_loads_compute(&engine->loads, engine->router, connections, count, error) &&
        measure(engine, pattern, error) &&
        (engine->fabric->routing == FABRIC_SPRAY ||
         list_paths(engine, pattern, connections, count, error))) {
        attach(engine, pattern);
        return pattern;
    }
    destroy(pattern);
    return NULL;
}

static struct link_use *find_use(const struct engine_link *link,
                                 const struct engine_pattern *pattern)
{
    for (size_t i = 0; i < link->use_count; i++) {
        if (link->uses[i].pattern == pattern)
            return &link->uses[i];
    }
    return NULL;
}

void engine_inherit_pattern(struct engine *engine, struct engine_pattern *pattern,
                            struct engine_pattern *replaced)
{
    size_t kept_link_count = 0;

    hops_inherit(&pattern->hops, &replaced->hops);
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];
        struct link_use *use = find_use(link, pattern);
        const struct link_use *old = find_use(link, replaced);

        kept_link_count += old != NULL;
        if (!old || !(old->hashed_share > 0) || use->hashed_flows != old->hashed_flows ||
            hops_has_new_flow(&pattern->hops, pattern->links[i]))
            continue;

        /* The same flows may cross the link, so the same part of them is known to. */
        const double scale = use->hashed_share / old->hashed_share;

        use->known_share = use->certain_share + scale * (old->known_share - old->certain_share);
        use->worst_share = use->certain_share + scale * (old->worst_share - old->certain_share);
        link_review(engine, link);
    }
    if (kept_link_count == replaced->link_count)
        pattern->best_speed = replaced->best_speed;
}

void engine_remove_pattern(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns)
{
    struct engine_communicator *communicator = pattern->communicator;
    struct engine_pattern **place = &communicator->patterns;

    engine->now_ns = now_ns;
    group_unsettle(engine, communicator->job);
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];
        size_t kept = 0;

        for (size_t k = 0; k < link->use_count; k++) {
            if (link->uses[k].pattern != pattern)
                link->uses[kept++] = link->uses[k];
            else
                estimate_drop_use(engine, link, &link->uses[k]);
        }
        link->use_count = kept;
        link_review(engine, link);
    }
    while (*place != pattern)
        place = &(*place)->next;
    *place = pattern->next;
    if (communicator->pattern == pattern) {
        progress_abandon(engine, communicator);
        communicator->pattern = NULL;
        if (communicator->patterns)
            pattern_show(communicator->patterns);
    }
    destroy(pattern);
}

void pattern_show(struct engine_pattern *pattern)
{
    struct policy_communicator *view = &pattern->communicator->view;

    pattern->communicator->pattern = pattern;
    view->loads = pattern->loads;
    view->load_count = pattern->load_count;
    view->flow_bytes_per_s = pattern->flow_bytes_per_s;
    view->sent_bytes_per_s = pattern->sent_bytes_per_s;
    view->top_speed = progress_top_speed(pattern->communicator);
}

double engine_solo_bytes_per_s(const struct engine_pattern *pattern)
{
    return pattern->solo_bytes_per_s;
}
