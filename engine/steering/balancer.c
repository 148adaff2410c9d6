#include "engine/steering/balancer.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Shares are estimates, so loads that differ by less than this are the same. */
#define SAME_LOAD 0.02

/* To get away from others, a subflow must lower what they cost it by this part. */
#define MIN_GAIN 0.25

/* The passes alternate: single moves, and then chains of them. */
#define MAX_PASSES 7
#define MAX_CHAIN 16

/* A crossing is one link of one subflow's path. */
#define NO_CROSSING UINT32_MAX

/* What a subflow meets on a path. The first counts before all else. */
struct cost {
    double own;      /* the sum of its collective's loads on those links, with half of itself */
    double crowding; /* the rise in the cubes of their whole loads */
};

void balancer_clear(struct balancer *balancer)
{
    free(balancer->links);
    free(balancer->used_links);
    free(balancer->subflows);
    *balancer = (struct balancer){0};
}

bool balancer_begin(struct balancer *balancer, size_t link_count)
{
    balancer->round++;
    balancer->used_count = balancer->subflow_count = 0;
    return ARRAY_RESERVE(balancer->links, balancer->link_capacity, link_count);
}

bool balancer_add_link(struct balancer *balancer, uint32_t link, const struct link_terms *terms)
{
    if (!ARRAY_RESERVE(balancer->links, balancer->link_capacity, (size_t)link + 1) ||
        !ARRAY_APPEND(balancer->used_links, balancer->used_capacity, balancer->used_count, link))
        return false;
    balancer->links[link] = (struct balanced_link){
        .round = balancer->round, .first_crossing = NO_CROSSING, .terms = *terms};
    return true;
}

static uint32_t *next_crossing(struct balancer *balancer, uint32_t crossing)
{
    return &balancer->subflows[crossing / PATH_HOPS].next_crossings[crossing % PATH_HOPS];
}

static uint32_t crossing_of(const struct balancer *balancer, const struct balanced_subflow *subflow,
                            const uint32_t *link)
{
    return (uint32_t)((subflow - balancer->subflows) * PATH_HOPS + (link - subflow->path.links));
}

static void add_load(struct balancer *balancer, const struct steered_path *path, double share)
{
    FOR_EACH_LINK(link, path)
        balancer->links[*link].own += share;
}

static void put(struct balancer *balancer, struct balanced_subflow *subflow)
{
    add_load(balancer, &subflow->path, subflow->share);
    FOR_EACH_LINK(link, &subflow->path) {
        const uint32_t crossing = crossing_of(balancer, subflow, link);

        *next_crossing(balancer, crossing) = balancer->links[*link].first_crossing;
        balancer->links[*link].first_crossing = crossing;
    }
}

static void move(struct balancer *balancer, struct balanced_subflow *subflow,
                 const struct steered_path *path)
{
    add_load(balancer, &subflow->path, -subflow->share);
    FOR_EACH_LINK(link, &subflow->path) {
        const uint32_t crossing = crossing_of(balancer, subflow, link);
        uint32_t *place = &balancer->links[*link].first_crossing;

        while (*place != crossing)
            place = next_crossing(balancer, *place);
        *place = *next_crossing(balancer, crossing);
    }
    subflow->path = *path;
    put(balancer, subflow);
}

bool balancer_add_subflow(struct balancer *balancer, const struct balanced_subflow *subflow)
{
    const bool is_known = subflow->path.links[0] != NO_LINK;

    if (!ARRAY_APPEND(balancer->subflows, balancer->subflow_capacity, balancer->subflow_count,
                      *subflow))
        return false;
    put(balancer, &balancer->subflows[balancer->subflow_count - 1]);
    for (uint32_t i = 0; i < subflow->choice_count; i++) {
        const double part = subflow->share / subflow->choice_count;

        FOR_EACH_LINK(link, &subflow->choices[i]) {
            balancer->links[*link].even += part;
            balancer->links[*link].own += subflow->is_fixed && !is_known ? part : 0;
        }
    }
    return true;
}

double balancer_start(struct balancer *balancer, double bound_bps)
{
    balancer->solo_bps = bound_bps;
    for (size_t i = 0; i < balancer->used_count; i++) {
        const struct balanced_link *link = &balancer->links[balancer->used_links[i]];

        if (link->even > 0)
            balancer->solo_bps = fmin(balancer->solo_bps, link->terms.nominal_bps / link->even);
    }
    for (size_t i = 0; i < balancer->used_count; i++) {
        struct balanced_link *link = &balancer->links[balancer->used_links[i]];

        link->scale = balancer->solo_bps / link->terms.capacity_bps;
    }
    balancer->pass = 0;
    balancer->next = 0;
    balancer->has_moved = false;
    return balancer->solo_bps;
}

static double cube(double value)
{
    return value * value * value;
}

/* The subflow must have been taken off its links. */
static struct cost cost_of(const struct balancer *balancer, const struct steered_path *path,
                           double share)
{
    struct cost cost = {0};

    FOR_EACH_LINK(number, path) {
        const struct balanced_link *link = &balancer->links[*number];
        const double before = link->own * link->scale;
        const double after = before + share * link->scale;

        cost.own += (before + after) / 2;
        cost.crowding += cube(after + link->terms.others) - cube(before + link->terms.others);
    }
    return cost;
}

static bool is_cheaper(struct cost cost, struct cost other, double gain)
{
    if (fabs(cost.own - other.own) > SAME_LOAD)
        return cost.own < other.own;
    return cost.crowding < (1 - gain) * other.crowding;
}

static bool is_open(const struct balancer *balancer, const struct balanced_subflow *subflow,
                    const struct steered_path *path)
{
    for (const struct balanced_subflow *other = subflow - subflow->siblings_before;
         other <= subflow + subflow->siblings_after; other++) {
        if (other->path.links[0] != NO_LINK && other->path.port == path->port)
            return false;
    }
    FOR_EACH_LINK(link, path) {
        if (balancer->links[*link].terms.is_barred)
            return false;
    }
    return memcmp(path->links, subflow->path.links, sizeof path->links) != 0;
}

/* The best path but the one that it has, and the costs of the two. NULL where there is none. */
static const struct steered_path *find_other(struct balancer *balancer,
                                             const struct balanced_subflow *subflow,
                                             struct cost *own_cost, struct cost *cost,
                                             int64_t *budget)
{
    const struct steered_path *best = NULL;

    add_load(balancer, &subflow->path, -subflow->share);
    *own_cost = cost_of(balancer, &subflow->path, subflow->share);
    for (uint32_t i = 0; i < subflow->choice_count; i++) {
        /* Ties fall another way in each chain, so that one which has failed is not repeated. */
        const struct steered_path *choice =
            &subflow->choices[(i + balancer->chain) % subflow->choice_count];
        const struct cost each = cost_of(balancer, choice, subflow->share);

        if ((!best || is_cheaper(each, *cost, 0)) && is_open(balancer, subflow, choice)) {
            best = choice;
            *cost = each;
        }
    }
    add_load(balancer, &subflow->path, subflow->share);
    *budget -= PATH_HOPS * (int64_t)subflow->choice_count;
    return best;
}

static bool can_overload(const struct balanced_link *link)
{
    return link->own * link->scale + link->terms.others_peak > 1 + SAME_LOAD;
}

static bool meets_overload(const struct balancer *balancer, const struct balanced_subflow *subflow)
{
    FOR_EACH_LINK(link, &subflow->path) {
        if (can_overload(&balancer->links[*link]))
            return true;
    }
    return false;
}

/* The first such link that would have its even share without the subflow, or NULL. */
static const struct balanced_link *find_surplus(const struct balancer *balancer,
                                                const struct balanced_subflow *subflow)
{
    FOR_EACH_LINK(number, &subflow->path) {
        const struct balanced_link *link = &balancer->links[*number];
        const double surplus = link->own - link->even;

        if (surplus > (1 - SAME_LOAD) * subflow->share && surplus * link->scale > SAME_LOAD &&
            can_overload(link))
            return link;
    }
    return NULL;
}

static bool try_move(struct balancer *balancer, struct balanced_subflow *subflow, int64_t *budget)
{
    const bool is_known = subflow->path.links[0] != NO_LINK;
    struct cost own_cost;
    struct cost cost;

    if (is_known && !meets_overload(balancer, subflow))
        return false;

    const struct steered_path *other = find_other(balancer, subflow, &own_cost, &cost, budget);

    if (!other || (is_known && !is_cheaper(cost, own_cost, MIN_GAIN)))
        return false;
    move(balancer, subflow, other);
    return true;
}

/* One that shares such a link with this one, and that the chain has yet to move. */
static struct balanced_subflow *find_displaced(struct balancer *balancer,
                                               const struct balanced_subflow *subflow)
{
    const struct balanced_link *link = find_surplus(balancer, subflow);

    for (uint32_t crossing = link ? link->first_crossing : NO_CROSSING; crossing != NO_CROSSING;
         crossing = *next_crossing(balancer, crossing)) {
        struct balanced_subflow *other = &balancer->subflows[crossing / PATH_HOPS];

        if (!other->is_fixed && other->chain != balancer->chain)
            return other;
    }
    return NULL;
}

/*
 * A subflow may find room on no path, because each is full at one end or the other. It then takes
 * a place all the same, and one that it displaces moves on, as in the colouring of a graph's edges.
 */
static bool try_chain(struct balancer *balancer, struct balanced_subflow *subflow, int64_t *budget)
{
    struct {
        struct balanced_subflow *subflow;
        struct steered_path path;
    } steps[MAX_CHAIN];
    size_t count = 0;
    double change = 0;

    balancer->chain++;
    if (!find_surplus(balancer, subflow))
        return false;
    while (subflow && count < MAX_CHAIN) {
        struct cost own_cost;
        struct cost cost;
        const struct steered_path *other = find_other(balancer, subflow, &own_cost, &cost, budget);

        if (!other)
            break;
        change += (cost.own - own_cost.own) * subflow->share;
        steps[count].subflow = subflow;
        steps[count++].path = subflow->path;
        subflow->chain = balancer->chain;
        move(balancer, subflow, other);
        if (change < -SAME_LOAD * subflow->share)
            return true;
        subflow = find_displaced(balancer, subflow);
    }
    while (count-- > 0)
        move(balancer, steps[count].subflow, &steps[count].path);
    return false;
}

bool balancer_work(struct balancer *balancer, int64_t *budget)
{
    while (*budget > 0) {
        const bool makes_chains = balancer->pass % 2 == 1;

        if (balancer->next == balancer->subflow_count) {
            if (++balancer->pass == MAX_PASSES || (makes_chains && !balancer->has_moved))
                return true;
            balancer->has_moved &= !makes_chains;
            balancer->next = 0;
            continue;
        }

        struct balanced_subflow *subflow = &balancer->subflows[balancer->next++];

        *budget -= PATH_HOPS;
        if (!subflow->is_fixed)
            balancer->has_moved |= makes_chains ? try_chain(balancer, subflow, budget)
                                                : try_move(balancer, subflow, budget);
    }
    return false;
}

double balancer_peak(const struct balancer *balancer)
{
    double peak = 1;

    for (size_t i = 0; i < balancer->used_count; i++) {
        const struct balanced_link *link = &balancer->links[balancer->used_links[i]];

        peak = fmax(peak, link->own * link->scale);
    }
    return peak;
}

double balancer_random_peak(struct balancer *balancer, struct random *random)
{
    double peak = 1;

    for (size_t i = 0; i < balancer->used_count; i++)
        balancer->links[balancer->used_links[i]].even = 0;
    for (size_t i = 0; i < balancer->subflow_count; i++) {
        const struct balanced_subflow *subflow = &balancer->subflows[i];

        if (subflow->choice_count == 0)
            continue;

        const struct steered_path *path =
            &subflow->choices[random_next(random) % subflow->choice_count];

        FOR_EACH_LINK(number, path) {
            struct balanced_link *link = &balancer->links[*number];

            link->even += subflow->share;
            peak = fmax(peak, link->even * link->scale);
        }
    }
    return peak;
}
