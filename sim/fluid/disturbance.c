#include "sim/fluid/disturbance.h"

#include "common/base/units.h"

struct source {
    struct world *world;
    size_t index;
    struct event change;              /* for its beginning, and then for its end */
    struct transmission transmission; /* of traffic, and endless */
};

static bool cuts_now(const struct world *world, const struct disturbance *disturbance,
                     uint32_t link)
{
    return disturbance->type == DISTURBANCE_CAPACITY && disturbance->link / 2 == link / 2 &&
           disturbance->at_ns <= world->events.now_ns &&
           world->events.now_ns < disturbance->until_ns;
}

/* Where several cuts overlap, the deepest holds. */
static void scale_cable(struct world *world, uint32_t link)
{
    const struct scenario *scenario = world->scenario;
    double fraction = 1;

    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        if (cuts_now(world, &scenario->disturbances[i], link))
            fraction = fmin(fraction, scenario->disturbances[i].capacity);
    }
    sharing_scale_link(world->network.sharing, link, fraction);
    sharing_scale_link(world->network.sharing, link ^ 1, fraction);
}

/* Background traffic is one more flow, which backs off like any other where a link is full. */
static void switch_traffic(struct source *source, double rate_bps, bool begins)
{
    struct network *network = &source->world->network;
    const struct routed_traffic *routed = &source->world->map->of_disturbance[source->index];

    if (source->transmission.claim.routed)
        network_stop(network, &source->transmission);
    if (begins && routed->load_count > 0)
        network_start(network, &source->transmission, routed, INFINITY,
                      rate_bps / 8 / routed->solo_bytes_per_s);
}

static bool begin_or_end(void *owner, struct error *error)
{
    struct source *source = owner;
    struct world *world = source->world;
    const struct disturbance *disturbance = &world->scenario->disturbances[source->index];
    const bool begins = world->events.now_ns < disturbance->until_ns;

    (void)error;
    if (begins)
        event_queue_set(&world->events, &source->change, disturbance->until_ns);
    if (disturbance->type == DISTURBANCE_CAPACITY)
        scale_cable(world, disturbance->link);
    else
        switch_traffic(source, disturbance->rate_bps, begins);
    return true;
}

bool disturbances_schedule(struct world *world)
{
    for (size_t i = 0; i < world->scenario->disturbance_count; i++) {
        struct source *source = arena_allocate(&world->arena, 1, sizeof *source);

        if (!source || !event_queue_add(&world->events, &source->change, begin_or_end, source))
            return false;
        source->world = world;
        source->index = i;
        event_queue_set(&world->events, &source->change, world->scenario->disturbances[i].at_ns);
    }
    return true;
}

bool disturbances_let_through(const struct scenario *scenario, const struct routed_traffic *routed,
                              int64_t stop_ns, struct error *error)
{
    for (size_t i = 0; i < scenario->disturbance_count; i++) {
        const struct disturbance *cut = &scenario->disturbances[i];
        const bool is_fatal = cut->type == DISTURBANCE_CAPACITY && cut->capacity == 0 &&
                              cut->at_ns < stop_ns && cut->until_ns >= scenario->duration_ns;

        for (size_t k = 0; is_fatal && k < routed->load_count; k++) {
            if (routed->loads[k].link / 2 == cut->link / 2)
                return error_set(error,
                                 "link %s has no capacity from %s to the end; give that "
                                 "disturbance an earlier `until`",
                                 fabric_link_name(&scenario->fabric, cut->link).text,
                                 units_time(clock_seconds(cut->at_ns)).text);
        }
    }
    return true;
}
