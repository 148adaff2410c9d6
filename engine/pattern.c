#include "engine/pattern.h"

#include "common/base/array.h"
#include "engine/group.h"
#include "engine/link.h"
#include "engine/progress.h"
#include "engine/view.h"

#include <stdlib.h>
#include <utlist.h>

/* Takes the pattern's links and speeds from the engine's loads, and makes room for its uses. */
static bool measure(struct engine *engine, struct engine_pattern *pattern, struct error *error)
{
    const struct link_loads *loads = &engine->loads;

    /* A collective that crosses no link takes no time, but policies divide by these. */
    pattern->connection_bytes_per_s = pattern->sent_bytes_per_s = 1;
    if (!link_loads_solo_speed(loads, engine->fabric, &pattern->solo_bytes_per_s, error))
        return false;
    if (loads->count == 0)
        return true;
    pattern->links = array_create(loads->count, sizeof *pattern->links);
    pattern->loads = array_create(loads->count, sizeof *pattern->loads);
    if (!pattern->links || !pattern->loads ||
        !ARRAY_RESERVE(engine->links, engine->link_capacity, engine->fabric->link_count))
        return error_no_memory(error);
    pattern->solo_bytes_per_s = INFINITY;
    for (size_t i = 0; i < loads->count; i++) {
        struct engine_link *link = &engine->links[loads->links[i].link];
        const double capacity_bps = link_capacity_bps(engine, loads->links[i].link);

        pattern->solo_bytes_per_s =
            fmin(pattern->solo_bytes_per_s, capacity_bps / 8 / loads->links[i].mean);
        pattern->links[pattern->link_count++] = loads->links[i].link;
        if (!ARRAY_RESERVE(link->uses, link->use_capacity, link->use_count + 1))
            return error_no_memory(error);
    }
    pattern->connection_bytes_per_s = loads->largest_share * pattern->solo_bytes_per_s;
    pattern->sent_bytes_per_s = loads->total_share * pattern->solo_bytes_per_s;
    return true;
}

static bool add_sender(struct engine *engine, struct engine_pattern *pattern, struct error *error)
{
    const struct sender_info info = {
        .job = pattern->communicator->job,
        .communicator = pattern->communicator,
        .is_transfer = pattern->communicator->view.transfer != NULL,
        .loads = &engine->loads,
        .solo_bytes_per_s = pattern->solo_bytes_per_s,
    };

    pattern->sender = estimator_add_sender(engine->estimator, &info, engine->now_ns);
    return pattern->sender || error_no_memory(error);
}

static void attach(struct engine *engine, struct engine_pattern *pattern)
{
    struct engine_communicator *communicator = pattern->communicator;

    group_invalidate(engine, communicator->job);
    LL_PREPEND(communicator->patterns, pattern);
    if (!communicator->pattern)
        view_show_pattern(pattern);
    for (size_t i = 0; i < pattern->link_count; i++) {
        const struct loaded_link *load = &engine->loads.links[i];
        const double scale =
            pattern->solo_bytes_per_s / (link_capacity_bps(engine, load->link) / 8);
        struct engine_link *link = &engine->links[load->link];

        link->uses[link->use_count++] = (struct link_use){
            .pattern = pattern,
            .known_share = load->known * scale,
            .worst_share = load->worst * scale,
            .mean_share = load->mean * scale,
            .connection_share = load->largest * scale,
        };
        group_review_link(engine, load->link);
    }
}

static void destroy(struct engine_pattern *pattern)
{
    free(pattern->links);
    free(pattern->loads);
    free(pattern);
}

struct engine_pattern *engine_add_pattern(struct engine *engine,
                                          struct engine_communicator *communicator,
                                          const struct connection *connections, size_t count,
                                          struct error *error)
{
    struct engine_pattern *pattern = error_allocate(sizeof *pattern, error);

    if (!pattern)
        return NULL;
    *pattern = (struct engine_pattern){
        .communicator = communicator, .serial = ++engine->serial, .best_speed = 1};
    if (!link_loads_compute(&engine->loads, engine->router, connections, count, error) ||
        !measure(engine, pattern, error) || !add_sender(engine, pattern, error)) {
        destroy(pattern);
        return NULL;
    }
    attach(engine, pattern);
    return pattern;
}

void engine_inherit_pattern(const struct engine *engine, struct engine_pattern *pattern,
                            const struct engine_pattern *replaced)
{
    for (size_t i = 0; i < replaced->link_count; i++) {
        if (!link_find_use(&engine->links[replaced->links[i]], pattern))
            return;
    }
    pattern->best_speed = replaced->best_speed;
}

void engine_remove_pattern(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns)
{
    struct engine_communicator *communicator = pattern->communicator;

    engine->now_ns = now_ns;
    group_invalidate(engine, communicator->job);
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];
        size_t kept = 0;

        for (size_t k = 0; k < link->use_count; k++) {
            if (link->uses[k].pattern != pattern)
                link->uses[kept++] = link->uses[k];
        }
        link->use_count = kept;
        group_review_link(engine, pattern->links[i]);
    }
    LL_DELETE(communicator->patterns, pattern);
    if (communicator->pattern == pattern) {
        progress_abandon(engine, communicator);
        communicator->pattern = NULL;
        if (communicator->patterns)
            view_show_pattern(communicator->patterns);
    }
    estimator_remove_sender(pattern->sender, engine->now_ns);
    destroy(pattern);
}

double engine_solo_bytes_per_s(const struct engine_pattern *pattern)
{
    return pattern->solo_bytes_per_s;
}

size_t engine_link_count(const struct engine_pattern *pattern)
{
    return pattern->link_count;
}
