#include "engine/steering/plan.h"

#include "engine/steering/check.h"
#include "engine/steering/connection.h"
#include "engine/steering/health.h"
#include "engine/steering/pattern.h"

#include <math.h>

/*
 * A larger job's traffic counts for more, but at most this many times a like job's. With more,
 * small jobs crowd onto one uplink to keep out of its way, and are slower than if they were hashed.
 */
#define MAX_GPU_RATIO 2.0

/* More subflows also take more of a shared link, so they must shorten the collective by this. */
#define SPLIT_GAIN 1.12

/* Random paths are drawn so many times, for what steering is expected to gain. */
#define RANDOM_DRAWS 4

/* What is spent on a link to gather it, and on a subflow to order it, in the balancer's units. */
#define GATHERING_COST 2
#define ORDERING_COST 64

static void restart(struct steering *steering, uint32_t split)
{
    struct plan *plan = &steering->plan;

    plan->stage = PLAN_GATHERING;
    plan->done_count = 0;
    plan->split = split;
    plan->min_split = MAX_SPLIT;
    if (!balancer_begin(&plan->balancer, steering->link_count))
        plan->pattern = NULL;
}

void plan_begin(struct steering *steering, struct steering_pattern *pattern)
{
    steering->plan.pattern = pattern;
    restart(steering, 0);
}

/*
 * A collective loses to another by that one's load, and costs it in turn by its own. The second
 * counts by the ratio of their GPUs.
 */
static void add_others(struct link_terms *terms, const struct steering_job *job, double peak_bps,
                       double mean_bps, double gpu_bps)
{
    const double weighted_bps = fmin(gpu_bps / job->gpus, MAX_GPU_RATIO * mean_bps);

    terms->others += (mean_bps + weighted_bps) / 2 / terms->capacity_bps;
    terms->others_peak += peak_bps / terms->capacity_bps;
}

static bool gather_links(struct steering *steering, const struct steered_path *path, int64_t now_ns)
{
    struct plan *plan = &steering->plan;

    FOR_EACH_LINK(number, path) {
        const struct steering_link *link = &steering->links[*number];

        if (balancer_has_link(&plan->balancer, *number))
            continue;

        struct link_terms terms = health_terms(link, plan->pattern->job, now_ns);

        add_others(&terms, plan->pattern->job, link->peak_bps, link->mean_bps, link->gpu_bps);
        if (!balancer_add_link(&plan->balancer, *number, &terms))
            return false;
    }
    return true;
}

/* The links' sums include the subflow itself. */
static void discount(struct plan *plan, const struct steered_connection *connection,
                     const struct steered_path *path)
{
    const double part = 1.0 / connection->subflow_count;

    FOR_EACH_LINK(link, path) {
        struct link_terms *terms = &plan->balancer.links[*link].terms;

        terms->others = fmax(terms->others - part * connection->mean_bps / terms->capacity_bps, 0);
        terms->others_peak -= part * connection->peak_bps / terms->capacity_bps;
    }
}

static bool is_movable(const struct plan *plan, const struct steered_connection *connection)
{
    return connection->pattern == plan->pattern && connection_can_choose(connection);
}

static uint32_t count_subflows(const struct plan *plan, const struct steered_connection *connection)
{
    if (!is_movable(plan, connection) || connection->mobility != MOBILITY_SPLITS ||
        connection->subflow_count == 0)
        return connection->subflow_count;

    const uint32_t count =
        plan->split > connection->subflow_count ? plan->split : connection->subflow_count;

    return count < connection->choice_count ? count : connection->choice_count;
}

static bool gather(struct steering *steering, struct pattern_member *member, int64_t now_ns)
{
    struct plan *plan = &steering->plan;
    struct steered_connection *connection = member->connection;
    const uint32_t count = count_subflows(plan, connection);
    const bool splits = is_movable(plan, connection) && connection->mobility == MOBILITY_SPLITS;
    bool ok = true;

    connection->balancer_round = plan->balancer.round;
    for (uint32_t i = 0; i < connection->choice_count; i++)
        ok = ok && gather_links(steering, &connection->choices[i], now_ns);
    FOR_EACH_SUBFLOW(subflow, connection) {
        ok = ok && gather_links(steering, &subflow->path, now_ns);
        if (ok && subflow_is_known(connection, subflow))
            discount(plan, connection, &subflow->path);
    }
    if (splits && count < connection->choice_count && count < plan->min_split)
        plan->min_split = count;
    for (uint32_t i = 0; ok && i < count; i++) {
        struct balanced_subflow subflow = {.choices = connection->choices,
                                           .choice_count = connection->choice_count,
                                           .is_fixed = !is_movable(plan, connection),
                                           .siblings_before = (uint8_t)(splits ? i : 0),
                                           .siblings_after = (uint8_t)(splits ? count - 1 - i : 0),
                                           .share = member->share / count};

        if (i < connection->subflow_count && subflow_is_known(connection, &connection->subflows[i]))
            subflow.path = connection->subflows[i].path;
        ok = balancer_add_subflow(&plan->balancer, &subflow);
    }
    member->planned_count = count;
    return ok;
}

static void gather_next(struct steering *steering, int64_t *budget, int64_t now_ns)
{
    struct plan *plan = &steering->plan;
    struct steering_pattern *pattern = plan->pattern;

    if (plan->done_count == pattern->member_count) {
        pattern->solo_bps = balancer_start(&plan->balancer, pattern->nic_bound_bps);
        plan->stage = PLAN_BALANCING;
        return;
    }

    struct pattern_member *member = &pattern->members[plan->done_count++];

    *budget -= GATHERING_COST * PATH_HOPS * (1 + (int64_t)member->connection->choice_count);
    if (!gather(steering, member, now_ns))
        plan->pattern = NULL;
}

/* Begins again with another number of subflows, and returns true, if that is worth a try. */
static bool try_another_split(struct steering *steering)
{
    struct plan *plan = &steering->plan;
    const double peak = balancer_peak(&plan->balancer);

    if (plan->split == 0) {
        if (peak < SPLIT_GAIN || plan->min_split == MAX_SPLIT || plan->pattern->has_tried_split)
            return false;
        plan->unsplit_peak = peak;
    } else if (peak * SPLIT_GAIN <= plan->unsplit_peak &&
               (peak < SPLIT_GAIN || plan->min_split == MAX_SPLIT)) {
        return false;
    }
    plan->pattern->has_tried_split = plan->min_split == MAX_SPLIT;
    restart(steering, plan->pattern->has_tried_split ? 0 : plan->min_split + 1);
    return true;
}

static void end_balancing(struct steering *steering)
{
    struct plan *plan = &steering->plan;
    double random_peak = 0;

    for (int i = 0; i < RANDOM_DRAWS; i++)
        random_peak += balancer_random_peak(&plan->balancer, &steering->random) / RANDOM_DRAWS;
    plan->pattern->expected_ratio = balancer_peak(&plan->balancer) / random_peak;
    plan->stage = PLAN_ORDERING;
    plan->done_count = plan->ordered_count = 0;
}

static void order_next(struct steering *steering, int64_t *budget, int64_t now_ns)
{
    struct plan *plan = &steering->plan;
    struct steering_pattern *pattern = plan->pattern;

    if (plan->done_count == pattern->member_count) {
        pattern_post_loads(steering, pattern);
        pattern_announce_paths(steering, pattern);
        plan->pattern = NULL;
        return;
    }

    const struct pattern_member *member = &pattern->members[plan->done_count++];
    struct steered_connection *connection = member->connection;
    struct steered_path paths[MAX_SUBFLOWS];
    bool is_placed = check_allows_moves(pattern->job) && is_movable(plan, connection);

    for (uint32_t i = 0; i < member->planned_count; i++) {
        paths[i] = plan->balancer.subflows[plan->ordered_count++].path;
        is_placed &= paths[i].links[0] != NO_LINK;
    }
    *budget -= ORDERING_COST * (int64_t)member->planned_count;
    if (is_placed && member->planned_count > 0)
        connection_move(steering, connection, paths, member->planned_count);
    if (connection->is_moving)
        check_note_moving(pattern->job, connection, now_ns);
}

void plan_work(struct steering *steering, int64_t *budget, int64_t now_ns)
{
    struct plan *plan = &steering->plan;

    while (plan->pattern && *budget > 0) {
        if (plan->stage == PLAN_GATHERING)
            gather_next(steering, budget, now_ns);
        else if (plan->stage == PLAN_ORDERING)
            order_next(steering, budget, now_ns);
        else if (balancer_work(&plan->balancer, budget) && !try_another_split(steering))
            end_balancing(steering);
    }
}
