#include "agent/paths/spread.h"

#include <string.h>

/* Subflows to one destination send at the same time, so they count for more than others. */
#define SAME_DESTINATION_WEIGHT 16

/* Adds to the crowding of each choice that leaves by the same uplink. */
static void count_path(const struct survey *survey, const struct probed_path *path, unsigned weight,
                       unsigned crowding[PATH_MAX_CHOICES])
{
    for (size_t i = 0; i < survey->choice_count; i++)
        crowding[i] += survey->choices[i].hops[0] == path->hops[0] ? weight : 0;
}

static void count_others(const struct tracked_connections *all,
                         const struct tracked_connection *tracked,
                         unsigned crowding[PATH_MAX_CHOICES])
{
    const struct flow_ends *ends = &tracked->state.ends;
    const struct tracked_connection *other;

    TAILQ_FOREACH(other, all, in_tracker) {
        const struct subflow_ports *subflows = &other->held[tracked_is_moving(other)];

        if (other == tracked || !other->survey || (other->is_local && !tracked_is_moving(other)) ||
            memcmp(other->state.ends.source, ends->source, sizeof ends->source) != 0)
            continue;

        const bool is_alike =
            memcmp(other->state.ends.destination, ends->destination, sizeof ends->destination) == 0;

        for (size_t i = 0; i < subflows->count; i++) {
            const struct probed_path path = survey_path(other->survey, subflows->ports[i]);

            count_path(tracked->survey, &path, is_alike ? SAME_DESTINATION_WEIGHT : 1, crowding);
        }
    }
}

struct subflow_ports spread_connection(const struct tracked_connections *all,
                                       const struct tracked_connection *tracked,
                                       struct random *random)
{
    const struct survey *survey = tracked->survey;
    struct subflow_ports subflows = tracked->state.subflows;
    unsigned crowding[PATH_MAX_CHOICES] = {0};

    count_others(all, tracked, crowding);
    for (size_t i = 0; i < subflows.count; i++) {
        struct probed_path path = survey_path(survey, subflows.ports[i]);
        /* Hosts that all began with the first would all collide. */
        size_t best = random_next(random) % survey->choice_count;
        bool stays = false;

        for (size_t k = 0, first = best; k < survey->choice_count; k++) {
            const size_t each = (first + k) % survey->choice_count;

            best = crowding[each] < crowding[best] ? each : best;
        }
        for (size_t k = 0; k < survey->choice_count; k++)
            stays |= survey->choices[k].hops[0] == path.hops[0] && crowding[k] == crowding[best];
        path = stays ? path : survey->choices[best];
        subflows.ports[i] = (uint16_t)path.port;
        count_path(survey, &path, SAME_DESTINATION_WEIGHT, crowding);
    }
    return subflows;
}
