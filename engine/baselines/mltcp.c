/*
 * MLTCP (Rajasekaran et al., HotNets 2024): a flow's congestion control grows more aggressive with
 * the part of its data that it has sent. Whoever is ahead gets further ahead, so jobs slide apart.
 * The part is of each collective and not of the iteration, which does better on mixed jobs.
 */
#include "engine/policy/policy.h"

/* Aggressiveness is a straight line over the part sent. A steeper one gains next to nothing. */
#define SLOPE 1.75
#define INTERCEPT 0.25

/* Shares are worked out anew whenever a collective has done this much more of itself. */
#define STEP (1.0 / 16)

/* One that has this much of its top speed would gain nothing by being more aggressive. */
#define UNHINDERED 0.999

static double aggressiveness(const struct policy_communicator *communicator)
{
    const double left = communicator->remaining_s < communicator->total_s
                            ? communicator->remaining_s / communicator->total_s
                            : 1;

    return SLOPE * (1 - left) + INTERCEPT;
}

static int64_t decide(void *state, const struct policy_group *group)
{
    double soonest_s = INFINITY;

    (void)state;
    maxmin_reset(group->maxmin, group->link_count);
    for (size_t i = 0; i < group->running_count; i++) {
        group->demands[i] = policy_demand(group->running[i]);
        group->demands[i].weight *=
            group->running[i]->job->weight * aggressiveness(group->running[i]);
    }
    maxmin_fill(group->maxmin, group->demands, group->running_count);
    for (size_t i = 0; i < group->running_count; i++) {
        struct policy_communicator *communicator = group->running[i];

        communicator->speed = group->demands[i].speed;
        if (communicator->speed < UNHINDERED * communicator->top_speed &&
            communicator->remaining_s > 0)
            soonest_s = fmin(soonest_s, STEP * communicator->total_s / communicator->speed);
    }
    return policy_deadline_ns(group, soonest_s);
}

const struct policy policy_mltcp = {
    .name = "mltcp",
    .summary = "shares that grow with the part already sent",
    .is_in_network = true,
    .decide = decide,
};
