#include "sim/fluid/counters.h"

#include "common/base/random.h"

#define PERIOD_NS SECOND_NS
#define LIFETIME_NS (3 * PERIOD_NS)

/* From the reading of a counter until the engine has it. */
#define DELAY_NS (100 * MILLISECOND_NS)

/* A scraper knows only that a node read its counters at some time during the request. */
#define STAMP_ERROR_NS (10 * MILLISECOND_NS)

/* A switch that lags last brought its counters up to date from 0 to so many steps before. */
#define LAG_STEPS 20
#define LAG_STEP_NS (10 * MILLISECOND_NS)

struct counters {
    struct world *world;
    struct event update;
    struct event delivery;
    int64_t read_ns; /* of the next reading, until it has been delivered */
    uint32_t lag_steps;
    double *counted_bytes; /* by routed traffic */

    /* By link, at the capacity that the fabric gives it: */
    double *uncounted_s;
    double *carried_s; /* in the latest period */
};

static struct random random_for(const struct world *world, uint32_t node, int64_t read_ns)
{
    return (struct random){random_mix(random_mix(world->seed, node), (uint64_t)read_ns)};
}

static int64_t update_ns(const struct counters *counters, uint32_t node)
{
    struct random random = random_for(counters->world, node, -counters->read_ns);

    return counters->read_ns -
           LAG_STEP_NS * (int64_t)(random_uniform(&random) * (counters->lag_steps + 1));
}

static void await_reading(struct counters *counters)
{
    counters->read_ns += PERIOD_NS;
    event_queue_set(&counters->world->events, &counters->update,
                    counters->read_ns - counters->lag_steps * LAG_STEP_NS);
}

static bool update_counters(void *owner, struct error *error)
{
    struct counters *counters = owner;
    struct world *world = counters->world;
    const struct fabric *fabric = &world->scenario->fabric;
    const int64_t now_ns = world->events.now_ns;

    (void)error;
    network_count_links(&world->network, world->map, counters->counted_bytes,
                        counters->uncounted_s);
    for (size_t i = 0; i < fabric->link_count; i++) {
        if (update_ns(counters, fabric->links[i].from) != now_ns)
            continue;
        counters->carried_s[i] = counters->uncounted_s[i];
        counters->uncounted_s[i] = 0;
    }
    if (now_ns < counters->read_ns)
        event_queue_set(&world->events, &counters->update, now_ns + LAG_STEP_NS);
    else
        event_queue_set(&world->events, &counters->delivery, now_ns + DELAY_NS);
    return true;
}

static int64_t stamp_ns(const struct world *world, uint32_t node, int64_t read_ns)
{
    struct random random = random_for(world, node, read_ns);

    if (read_ns == 0)
        return 0;
    return read_ns + (int64_t)((2 * random_uniform(&random) - 1) * (double)STAMP_ERROR_NS);
}

static bool deliver(void *owner, struct error *error)
{
    struct counters *counters = owner;
    const struct world *world = counters->world;
    const struct fabric *fabric = &world->scenario->fabric;

    (void)error;
    for (uint32_t i = 0; i < fabric->link_count; i++) {
        const struct fabric_link *link = &fabric->links[i];
        const int64_t end_ns = stamp_ns(world, link->from, counters->read_ns);
        struct link_sample sample = link_sample_unknown();

        sample.interval_ns = end_ns - stamp_ns(world, link->from, counters->read_ns - PERIOD_NS);
        sample.age_ns = world->events.now_ns - end_ns;
        sample.lifetime_ns = LIFETIME_NS;
        sample.sent_bytes = counters->carried_s[i] * link->capacity_bps / 8;
        control_sample_link(&counters->world->control, i, &sample);
    }
    await_reading(counters);
    return true;
}

bool counters_start(struct world *world, bool do_lag)
{
    const size_t link_count = world->scenario->fabric.link_count;
    struct counters *counters = arena_allocate(&world->arena, 1, sizeof *counters);

    if (!counters)
        return false;
    counters->world = world;
    counters->lag_steps = do_lag ? LAG_STEPS : 0;
    counters->uncounted_s = arena_allocate(&world->arena, link_count, sizeof(double));
    counters->carried_s = arena_allocate(&world->arena, link_count, sizeof(double));
    counters->counted_bytes = arena_allocate(&world->arena, world->map->count, sizeof(double));
    if (!counters->uncounted_s || !counters->carried_s || !counters->counted_bytes ||
        !event_queue_add(&world->events, &counters->update, update_counters, counters) ||
        !event_queue_add(&world->events, &counters->delivery, deliver, counters))
        return false;
    await_reading(counters);
    return true;
}
