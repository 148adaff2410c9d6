#include "engine/link_meter.h"

#include "engine/group.h"
#include "engine/link.h"
#include "engine/raise.h"

/* A link that is never idle is judged after so long. Unreported work is then a small part of it. */
#define LONGEST_WINDOW_S 0.25

/* Judging a link takes an overload of so many control delays, and of this part of the link's busy
 * time.
 */
#define MIN_OVERLOAD_DELAYS 10
#define MIN_OVERLOAD_S 0.002
#define MIN_OVERLOAD_PART 0.1

/* Less than this is too near the capacity to tell whether the link held anything back. */
#define OVERLOAD_FROM 1.1

/* It is confirmed if it seems to have carried no more than this of its capacity meanwhile. */
#define CONFIRMING_LOAD 1.05

/* The share of the link that its running collectives would take, if it did not hold them back. */
static double asked_share(const struct engine_link *link)
{
    double share = 0;

    for (size_t i = 0; i < link->use_count; i++) {
        const struct engine_communicator *each = link->uses[i].pattern->communicator;

        if (each->pattern == link->uses[i].pattern && each->view.is_sending)
            share += link->uses[i].known_share * each->view.estimated_speed;
    }
    return share;
}

void link_meter_note(struct engine *engine, const struct engine_pattern *pattern, double done_s,
                     double expected_s)
{
    for (size_t i = 0; pattern->has_metered_link && i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];
        struct link_meter *meter = &link->meter;

        if (!link_is_metered(link))
            continue;

        const double share = link_find_use(link, pattern)->known_share;
        const double asked = asked_share(link);
        const double elapsed_s = clock_seconds(engine->now_ns - meter->updated_ns);

        /* Collectives report more often than this, so the meter has been off, and starts afresh. */
        if (asked > 0 && elapsed_s > LONGEST_WINDOW_S) {
            *meter = (struct link_meter){.updated_ns = engine->now_ns};
            continue;
        }
        meter->updated_ns = engine->now_ns;
        meter->busy_s += asked > 0 ? elapsed_s : 0;
        meter->carried_s += share * done_s;
        meter->lost_s += share * (expected_s - done_s);
        if (asked > OVERLOAD_FROM * (1 - link->state.lost_share)) {
            meter->overloaded_s += elapsed_s;
            meter->asked_s += asked * elapsed_s;
        }
    }
}

static void judge(struct engine *engine, uint32_t number)
{
    struct engine_link *link = &engine->links[number];
    const struct link_meter meter = link->meter;
    const double shortest_s =
        MIN_OVERLOAD_S + MIN_OVERLOAD_DELAYS * clock_seconds(engine->control_delay_ns);

    if (meter.busy_s < LONGEST_WINDOW_S &&
        (meter.overloaded_s < shortest_s || asked_share(link) > 0))
        return;
    link->meter = (struct link_meter){.updated_ns = meter.updated_ns};
    if (meter.overloaded_s < fmax(shortest_s, MIN_OVERLOAD_PART * meter.busy_s))
        return;

    /* A raise needs proof. To withhold confirmation, it is enough that too little was lost. */
    if (raise_note_load(engine, number, &link->metered_excess, meter.carried_s / meter.busy_s) ||
        meter.asked_s - meter.lost_s >
            CONFIRMING_LOAD * (1 - link->state.lost_share) * meter.overloaded_s)
        return;
    link->is_confirmed = true;
    group_review_link(engine, number);
}

void link_meter_judge(struct engine *engine, const struct engine_pattern *pattern)
{
    for (size_t i = 0; pattern->has_metered_link && i < pattern->link_count; i++) {
        if (link_is_metered(&engine->links[pattern->links[i]]))
            judge(engine, pattern->links[i]);
    }
}
