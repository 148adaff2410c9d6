#include "engine/bottlenecks.h"

#include "common/base/array.h"
#include "engine/link.h"
#include "engine/view.h"

#include <stdlib.h>

struct candidate {
    const struct engine_link *link;
    double total_share;
};

struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
};

static bool gather(struct engine *engine, const struct engine_pattern *pattern, uint64_t visit,
                   struct candidates *candidates)
{
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];
        double total_share = 0;

        if (!link->can_overload || link->visit == visit || link_share(link, pattern) == 0)
            continue;
        link->visit = visit;
        for (size_t k = 0; k < link->use_count; k++)
            total_share += link_use_share(link, &link->uses[k]);
        if (!ARRAY_APPEND(candidates->items, candidates->capacity, candidates->count,
                          (struct candidate){link, total_share}))
            return false;
    }
    return true;
}

static int compare_heaviest_first(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;

    if (first->total_share != second->total_share)
        return first->total_share > second->total_share ? -1 : 1;
    return first->link < second->link ? -1 : 1;
}

static bool is_loaded_no_more(const struct engine_link *link, const struct engine_link *other)
{
    for (size_t i = 0; i < link->use_count; i++) {
        if (link_use_share(link, &link->uses[i]) >
            link_share(other, link->uses[i].pattern) * (1 + 1e-12))
            return false;
    }
    return true;
}

/* A link that covers this one carries each of its users, so one user's list holds them all. */
static bool is_covered(const struct engine_link *link, const struct candidate *chosen)
{
    const struct link_use *use = link->uses;

    while (use->known_share == 0)
        use++;
    for (size_t i = 0; i < use->pattern->load_count; i++) {
        if (is_loaded_no_more(link, chosen[use->pattern->loads[i].link].link))
            return true;
    }
    return false;
}

/* Moves the chosen candidates to the front, and returns how many there are. */
static uint32_t choose(struct candidates *candidates)
{
    uint32_t chosen = 0;

    if (candidates->count == 0)
        return 0;
    qsort(candidates->items, candidates->count, sizeof *candidates->items, compare_heaviest_first);
    for (size_t i = 0; i < candidates->count; i++) {
        const struct engine_link *link = candidates->items[i].link;

        if (is_covered(link, candidates->items))
            continue;
        for (size_t k = 0; k < link->use_count; k++) {
            struct engine_pattern *pattern = link->uses[k].pattern;

            if (link->uses[k].known_share > 0)
                pattern->loads[pattern->load_count++] = (struct link_load){
                    .link = chosen, .share = link_use_share(link, &link->uses[k])};
        }
        candidates->items[chosen++] = candidates->items[i];
    }
    return chosen;
}

bool bottlenecks_choose(struct engine *engine, struct group *group)
{
    struct policy_group *view = &group->view;
    const uint64_t visit = ++engine->serial;
    struct candidates candidates = {0};
    bool has_room = true;

    for (size_t i = 0; i < view->communicator_count; i++) {
        FOR_EACH_PATTERN(pattern, communicator_of(view->communicators[i])) {
            pattern->load_count = 0;
            has_room = has_room && gather(engine, pattern, visit, &candidates);
        }
    }
    view->link_count = has_room ? choose(&candidates) : 0;
    for (size_t i = 0; i < view->communicator_count; i++)
        view_show_pattern(communicator_of(view->communicators[i])->pattern);
    free(candidates.items);
    return has_room;
}
