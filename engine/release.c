#include "engine/release.h"

/* Speeds, and shares of a link, that differ by less are the same. */
#define SAME 1e-3

/* Leaves each link's spare share in `maxmin`, and its fastest connection in `link_values`. */
static void survey_links(const struct policy_group *group)
{
    maxmin_reset(group->maxmin, group->link_count);
    for (size_t link = 0; link < group->link_count; link++)
        group->link_values[link] = 0;
    for (size_t i = 0; i < group->running_count; i++) {
        const struct policy_communicator *each = group->running[i];
        const double speed = policy_clamp(each->speed, 0, 1);

        for (size_t k = 0; k < each->load_count; k++) {
            double *fastest = &group->link_values[each->loads[k].link];

            group->maxmin->spare[each->loads[k].link] -= speed * each->loads[k].share;
            if (speed * each->connection_bytes_per_s > *fastest)
                *fastest = speed * each->connection_bytes_per_s;
        }
    }
}

static bool is_fastest(const struct policy_group *group, const struct policy_communicator *each)
{
    for (size_t k = 0; k < each->load_count; k++) {
        if (group->maxmin->spare[each->loads[k].link] < SAME &&
            (1 + SAME) * each->speed * each->connection_bytes_per_s >=
                group->link_values[each->loads[k].link])
            return true;
    }
    return each->speed > 1 - SAME;
}

/* Solo speed is only an assumption, unless it fills a link that has been confirmed. */
static double unless_assumed(const struct policy_communicator *each, double speed)
{
    for (size_t k = 0; k < each->load_count; k++) {
        if (each->loads[k].share > 1 - SAME)
            return speed;
    }
    return speed > 1 - SAME ? ORDER_FREE : speed;
}

void release_needless_orders(const struct policy_group *group)
{
    survey_links(group);
    for (size_t i = 0; i < group->communicator_count; i++) {
        struct policy_communicator *each = group->communicators[i];

        /* A transfer that runs free fills queues, which the next collective must wait behind. */
        if (each->is_running && !each->transfer && is_fastest(group, each))
            each->speed = each->standing_speed = ORDER_FREE;
        each->speed = unless_assumed(each, each->speed);
        each->standing_speed = unless_assumed(each, each->standing_speed);
    }
}
