#include "engine/burst_limit.h"

#include "engine/link.h"
#include "engine/view.h"

/* While bursts hold back more than this of a group's running collectives, it is not paced. */
#define MAX_HELD_FRACTION 0.2

/*
 * The burst is one more flow, and gets as much as each of the pattern's connections. So do the
 * connections of its contenders, unless they are being held to less.
 */
static double winnable_speed(const struct engine_link *link, const struct engine_pattern *pattern)
{
    const struct link_use *own = link_find_use(link, pattern);
    const double usable = 1 - link->state.lost_share;
    double share = own->known_share + own->connection_share;
    double taken = 0;

    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++) {
        const struct engine_communicator *contender = use->pattern->communicator;

        if (use != own && contender->pattern == use->pattern && contender->view.is_running) {
            share += use->known_share * own->connection_share / use->connection_share;
            taken += use->known_share * contender->view.estimated_speed;
        }
    }
    return fmax(usable / share, (usable - taken) / (own->known_share + own->connection_share));
}

static double burst_speed(const struct engine *engine, const struct engine_pattern *pattern)
{
    double speed = 1;

    for (size_t i = 0; i < pattern->link_count; i++) {
        const struct engine_link *link = &engine->links[pattern->links[i]];

        if (estimator_link_has_burst(engine->estimator, pattern->links[i], engine->now_ns) &&
            link_share(link, pattern) > 0)
            speed = fmin(speed, winnable_speed(link, pattern));
    }
    return speed;
}

bool burst_limit_speeds(const struct engine *engine, const struct group *group)
{
    size_t held_count = 0;

    if (!group->meets_background)
        return false;
    for (size_t i = 0; i < group->view.communicator_count; i++) {
        struct engine_communicator *communicator = communicator_of(group->view.communicators[i]);

        if (!communicator->job->meets_background)
            continue;
        communicator->view.burst_loss = 1 - burst_speed(engine, communicator->pattern);
        view_update_top_speed(communicator);
        held_count += communicator->view.is_running && communicator->view.burst_loss > 0;
    }
    return (double)held_count > MAX_HELD_FRACTION * (double)group->view.running_count;
}
