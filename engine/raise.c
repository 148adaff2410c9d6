#include "engine/raise.h"

#include "engine/engine.h"
#include "engine/group.h"
#include "engine/link.h"
#include "engine/progress.h"

/* A late report or a lagging counter can show too much once, but not so many times in a row. */
#define EXCESS_FROM 1.05
#define EXCESSES_IN_A_ROW 3

#define LIFETIME_NS (600 * SECOND_NS)

/* Gives the pattern the solo speed at which it just fills its fullest link. */
static void refit(struct engine *engine, struct engine_pattern *pattern)
{
    double fullest = 0;

    for (size_t i = 0; i < pattern->link_count; i++)
        fullest =
            fmax(fullest, link_find_use(&engine->links[pattern->links[i]], pattern)->mean_share);
    if (fullest <= FULL_LINK && fullest * FULL_LINK >= 1)
        return;
    pattern->solo_bytes_per_s /= fullest;
    pattern->connection_bytes_per_s /= fullest;
    pattern->sent_bytes_per_s /= fullest;
    pattern->best_speed = fmin(pattern->best_speed * fullest, 1);
    progress_rescale(pattern, fullest);
    estimator_rescale_sender(engine->estimator, pattern->sender, 1 / fullest, engine->now_ns);
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];

        link_scale_use(&link->uses[link_find_use(link, pattern) - link->uses], 1 / fullest);
        group_review_link(engine, pattern->links[i]);
    }
}

static void set_capacity(struct engine *engine, uint32_t number, double capacity_bps)
{
    struct engine_link *link = &engine->links[number];
    const double factor = capacity_bps / link_capacity_bps(engine, number);

    for (size_t i = 0; i < link->use_count; i++) {
        group_invalidate(engine, link->uses[i].pattern->communicator->job);
        link_scale_use(&link->uses[i], 1 / factor);
    }
    link->raised_bps = capacity_bps > engine->fabric->links[number].capacity_bps ? capacity_bps : 0;
    link->is_confirmed = false;
    link->meter = (struct link_meter){0};
    link->metered_excess = link->counted_excess = (struct excess){0};
    estimator_raise_link(engine->estimator, number, link->raised_bps, engine->now_ns);
    link->state = estimator_link_state(engine->estimator, number);
    for (size_t i = 0; i < link->use_count; i++)
        refit(engine, link->uses[i].pattern);
    group_review_link(engine, number);
}

static void raise_to(struct engine *engine, uint32_t number, double capacity_bps)
{
    set_capacity(engine, number, capacity_bps);
    engine->untold_raise_count += !engine->links[number].is_raise_untold;
    engine->links[number].is_raise_untold = true;
    if (engine->raises_lapse_ns == 0)
        engine->raises_lapse_ns = engine->now_ns + LIFETIME_NS;
}

/* Returns the least of enough excesses in a row, or else 0. */
static double count_excess(struct excess *excess, double load)
{
    if (!(load > EXCESS_FROM && isfinite(load))) {
        excess->count = 0;
        return 0;
    }
    excess->least = excess->count > 0 ? fmin(excess->least, load) : load;
    if (++excess->count < EXCESSES_IN_A_ROW)
        return 0;
    excess->count = 0;
    return excess->least;
}

bool raise_note_load(struct engine *engine, uint32_t number, struct excess *excess, double load)
{
    const double proven = count_excess(excess, load);

    if (proven > 0)
        raise_to(engine, number, proven * link_capacity_bps(engine, number));
    return load > EXCESS_FROM;
}

void raise_note_speed(struct engine *engine, struct engine_pattern *pattern, double speed)
{
    /* In bytes, because each raise may change what a speed of 1 means. */
    const double bytes_per_s = count_excess(&pattern->excess, speed) * pattern->solo_bytes_per_s;

    for (size_t i = 0; bytes_per_s > 0 && i < pattern->link_count; i++) {
        const uint32_t number = pattern->links[i];
        const double load = link_find_use(&engine->links[number], pattern)->mean_share *
                            bytes_per_s / pattern->solo_bytes_per_s;

        if (load > EXCESS_FROM)
            raise_to(engine, number, load * link_capacity_bps(engine, number));
    }
}

void raise_expire(struct engine *engine)
{
    if (engine->raises_lapse_ns == 0 || engine->now_ns < engine->raises_lapse_ns)
        return;
    engine->raises_lapse_ns = 0;
    for (uint32_t number = 0; number < engine->link_capacity; number++) {
        if (engine->links[number].raised_bps > 0)
            set_capacity(engine, number, engine->fabric->links[number].capacity_bps);
    }
}

double engine_link_raised_bps(const struct engine *engine, uint32_t link)
{
    return link < engine->link_capacity ? engine->links[link].raised_bps : 0;
}

bool engine_next_raised_link(struct engine *engine, uint32_t *link)
{
    if (engine->untold_raise_count == 0)
        return false;
    for (*link = 0; !engine->links[*link].is_raise_untold; ++*link)
        continue;
    engine->links[*link].is_raise_untold = false;
    engine->untold_raise_count--;
    return true;
}
