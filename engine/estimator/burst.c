/*
 * Counters say which links carry outside traffic, but a burst is over before they can say when. The
 * collectives that cross such a link can: within a report or two, they fall short of their orders.
 *
 * While a burst lasts, they are planned with no more than they could win from it, so that their
 * other links go to jobs that can use them. They are still offered whatever is spare, and by using
 * it they show that the burst is over.
 */
#include "engine/estimator/estimate.h"

/* Over less sending than this, the control delay alone could make a shortfall. */
#define SHORTEST_STRETCH_S 0.01

/* Work must differ from a plan by this part of it, and by this speed, to say anything. */
#define MARGIN 0.07
#define MIN_SPEED 0.02

/* A burst that nobody has met for so long is taken to be over. */
#define LONGEST_SILENCE_NS (500 * MILLISECOND_NS)

/* While bursts hold back more than this of a group's running collectives, it runs free. */
#define MAX_HELD 0.2

static void mark_links(struct engine *engine, const struct engine_pattern *pattern,
                       int64_t until_ns)
{
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];

        if (link->verdict.has_strangers && link_share(link, pattern) > 0)
            link->burst_until_ns = until_ns;
    }
}

void burst_note_work(struct engine *engine, struct engine_pattern *pattern, struct stretch added)
{
    struct stretch *stretch = &pattern->stretch;

    stretch->sending_s += added.sending_s;
    stretch->done_s += added.done_s;
    stretch->allowed_s += added.allowed_s;
    stretch->planned_s += added.planned_s;
    if (stretch->sending_s < SHORTEST_STRETCH_S)
        return;

    const double margin_s = MARGIN * stretch->done_s + MIN_SPEED * stretch->sending_s;

    if (stretch->done_s < stretch->allowed_s - margin_s)
        mark_links(engine, pattern, engine->now_ns + LONGEST_SILENCE_NS);
    else if (stretch->done_s > stretch->planned_s + margin_s)
        mark_links(engine, pattern, 0);
    *stretch = (struct stretch){0};
}

/*
 * The stranger is one more flow, and gets as much as each of the pattern's. So do the flows of its
 * rivals, unless they are being held to less.
 */
static double winnable_speed(const struct engine_link *link, const struct engine_pattern *pattern)
{
    const struct link_use *own = link_find_use(link, pattern);
    const double room = 1 - link->verdict.lost;
    double share = own->known_share + own->flow_share;
    double taken = 0;

    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++) {
        const struct engine_communicator *rival = use->pattern->communicator;

        if (use != own && rival->pattern == use->pattern && rival->view.is_running) {
            share += use->known_share * own->flow_share / use->flow_share;
            taken += use->known_share * rival->view.estimated_speed;
        }
    }
    return fmax(room / share, (room - taken) / (own->known_share + own->flow_share));
}

static double burst_speed(const struct engine *engine, const struct engine_pattern *pattern)
{
    double speed = 1;

    for (size_t i = 0; i < pattern->link_count; i++) {
        const struct engine_link *link = &engine->links[pattern->links[i]];

        if (link->burst_until_ns > engine->now_ns && link_share(link, pattern) > 0)
            speed = fmin(speed, winnable_speed(link, pattern));
    }
    return speed;
}

bool burst_limit_speeds(const struct engine *engine, const struct group *group)
{
    size_t held_count = 0;

    if (!group->meets_strangers)
        return false;
    for (size_t i = 0; i < group->view.communicator_count; i++) {
        struct engine_communicator *communicator = communicator_of(group->view.communicators[i]);

        if (!communicator->job->meets_strangers)
            continue;
        communicator->view.burst_loss = 1 - burst_speed(engine, communicator->pattern);
        communicator->view.top_speed = progress_top_speed(communicator);
        held_count += communicator->view.is_running && communicator->view.burst_loss > 0;
    }
    return (double)held_count > MAX_HELD * (double)group->view.running_count;
}
