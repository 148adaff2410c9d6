/*
 * Sincronia (Agarwal et al., SIGCOMM 2018): orders collectives from the last to the first. Of those
 * on the most loaded link, the one with the least weight for its work there goes last, and the
 * others' weights are reduced by what putting it last has already gained them.
 */
#include "engine/policy/ranking.h"

static double work_on(const struct policy_communicator *communicator, size_t link)
{
    for (size_t i = 0; i < communicator->load_count; i++) {
        if (communicator->loads[i].link == link)
            return communicator->loads[i].share * communicator->remaining_s;
    }
    return 0;
}

static size_t bottleneck_link(const struct policy_group *group, size_t count)
{
    double *const work_s = group->maxmin->spare;
    size_t busiest = 0;

    for (size_t link = 0; link < group->link_count; link++)
        work_s[link] = 0;
    for (size_t i = 0; i < count; i++) {
        const struct policy_communicator *communicator = group->ranks[i].communicator;

        for (size_t k = 0; k < communicator->load_count; k++)
            work_s[communicator->loads[k].link] +=
                communicator->loads[k].share * communicator->remaining_s;
    }
    for (size_t link = 1; link < group->link_count; link++) {
        if (work_s[link] > work_s[busiest])
            busiest = link;
    }
    return busiest;
}

/* Until a collective has its place, its key is what is left of its weight. */
static void place_last(const struct policy_group *group, struct rank *ranks, size_t count)
{
    const size_t link = bottleneck_link(group, count);
    size_t last = count - 1;
    double min_density = INFINITY;

    /* Of equals, the one that was ready last goes last. */
    for (size_t i = 0; i < count; i++) {
        const double work_s = work_on(ranks[i].communicator, link);

        if (work_s > 0 && ranks[i].key / work_s <= min_density) {
            min_density = ranks[i].key / work_s;
            last = i;
        }
    }
    for (size_t i = 0; i < count && isfinite(min_density); i++)
        ranks[i].key -= min_density * work_on(ranks[i].communicator, link);

    struct policy_communicator *communicator = ranks[last].communicator;

    for (size_t i = last + 1; i < count; i++)
        ranks[i - 1] = ranks[i];
    ranks[count - 1] = (struct rank){.communicator = communicator};
}

static int64_t decide(void *state, const struct policy_group *group)
{
    (void)state;
    for (size_t i = 0; i < group->running_count; i++)
        group->ranks[i] =
            (struct rank){.communicator = group->running[i], .key = group->running[i]->job->weight};
    for (size_t count = group->running_count; count > 0; count--)
        place_last(group, group->ranks, count);
    ranking_protect(group);
    return ranking_serve(group);
}

const struct policy policy_sincronia = {
    .name = "sincronia",
    .summary = "a primal-dual order over the most loaded links",
    .is_in_network = true,
    .decide = decide,
};
