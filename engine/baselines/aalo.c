/*
 * Aalo (Chowdhury and Stoica, SIGCOMM 2015): a collective sinks through queues as it sends, so that
 * short ones are favoured although no size is known. Queues share links by weights that fall from
 * one to the next, and within a queue collectives go in the order ready.
 */
#include "engine/policy/ranking.h"

/* The defaults of the authors' simulator, CoflowSim. */
#define QUEUE_COUNT 10
#define FIRST_QUEUE_BYTES (10.0 * 1024 * 1024)
#define QUEUE_GROWTH 10

/* How much more work, at solo speed, until the collective leaves the queue that it is in. */
static double queue_place(const struct policy_communicator *communicator, int *queue)
{
    const double done_s = communicator->total_s - communicator->remaining_s;
    double threshold_s = FIRST_QUEUE_BYTES / communicator->sent_bytes_per_s;

    for (*queue = 0; *queue < QUEUE_COUNT - 1; ++*queue) {
        if (done_s < threshold_s - POLICY_ROUNDING_S)
            return threshold_s - done_s;
        threshold_s *= QUEUE_GROWTH;
    }
    return INFINITY;
}

static double queue_of(const struct policy_communicator *communicator)
{
    int queue;

    queue_place(communicator, &queue);
    return queue;
}

/* Sets each rank's speed to what the collective would get if its queue had the links to itself. */
static void order_within_queues(const struct policy_group *group)
{
    for (size_t i = 0; i < group->running_count; i++) {
        struct rank *rank = &group->ranks[i];
        struct demand demand = policy_demand(rank->communicator);

        if (i == 0 || rank->key != group->ranks[i - 1].key)
            maxmin_reset(group->maxmin, group->link_count);
        rank->speed = maxmin_headroom(group->maxmin, &demand);
        maxmin_grant(group->maxmin, &demand, rank->speed);
    }
}

static void share_between_queues(const struct policy_group *group)
{
    for (size_t i = 0; i < group->running_count; i++) {
        const struct rank *rank = &group->ranks[i];

        group->demands[i].weight = (QUEUE_COUNT - rank->key) * rank->speed;
    }
    maxmin_fill(group->maxmin, group->demands, group->running_count);
}

static int64_t next_demotion_ns(const struct policy_group *group)
{
    double soonest_s = INFINITY;

    for (size_t i = 0; group->running_count > 1 && i < group->running_count; i++) {
        const struct policy_communicator *communicator = group->running[i];
        int queue;
        const double work_s = queue_place(communicator, &queue);

        if (work_s < communicator->remaining_s && communicator->speed > 0)
            soonest_s = fmin(soonest_s, work_s / communicator->speed);
    }
    return policy_deadline_ns(group, soonest_s);
}

static int64_t decide(void *state, const struct policy_group *group)
{
    (void)state;
    ranking_sort_by(group, queue_of);
    order_within_queues(group);
    ranking_protect(group);
    share_between_queues(group);

    const int64_t starvation_ns = ranking_serve(group);

    return clock_earlier(starvation_ns, next_demotion_ns(group));
}

const struct policy policy_aalo = {
    .name = "aalo",
    .summary = "the least bytes sent first, in queues",
    .is_in_network = true,
    .decide = decide,
};
