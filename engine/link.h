/* The patterns that share one link, and whether they can overload it. */
#pragma once

#include "engine/state.h"

/* NULL where the pattern cannot cross the link. */
const struct link_use *link_find_use(const struct engine_link *link,
                                     const struct engine_pattern *pattern);

/* The share that the use is known to take, of the capacity that the link has for jobs. */
static inline double link_use_share(const struct engine_link *link, const struct link_use *use)
{
    return use->known_share / (1 - link->state.lost_share);
}

/* The same for a pattern; 0 where it cannot cross the link. */
double link_share(const struct engine_link *link, const struct engine_pattern *pattern);

static inline void link_scale_use(struct link_use *use, double factor)
{
    use->known_share *= factor;
    use->worst_share *= factor;
    use->mean_share *= factor;
    use->connection_share *= factor;
}

/* Whether it may overload, and has yet to be confirmed. */
static inline bool link_is_metered(const struct engine_link *link)
{
    return link->may_overload && !link->can_overload;
}

/* The fabric's figure, unless that has been raised. */
static inline double link_capacity_bps(const struct engine *engine, uint32_t number)
{
    return fmax(engine->fabric->links[number].capacity_bps, engine->links[number].raised_bps);
}

/* Call when its uses or state have changed. Returns whether its jobs' groups may have too. */
bool link_classify(struct engine *engine, uint32_t number);
