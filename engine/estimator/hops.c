#include "engine/estimator/hops.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

/* These bound the time that a link's question takes to pose: some tens of microseconds. */
#define MAX_HOPS 8192
#define MAX_NODES 128

/* However sure the other links are, a link's own counters can overrule them. */
#define MIN_ODDS 0.01

/*
 * The links of one switch say much the same. Taken in full, their evidence would go round between
 * them and harden a guess into a certainty, so it is raised to this power.
 */
#define TEMPERING 0.5

struct hop {
    uint32_t link;
    uint8_t from; /* nodes are numbered within the flow, from 0 at its source */
    uint8_t to;
    bool is_inherited; /* from another pattern, or by one */
    float choice;      /* the probability that a flow which gets to `from` goes on this way */
    float evidence;
};

struct nodes {
    uint32_t of_fabric[MAX_NODES];
    double reached[MAX_NODES]; /* the probability that the flow gets there */
    uint8_t count;
};

/* MAX_NODES where there is no room. */
static uint8_t number_node(struct nodes *nodes, uint32_t node)
{
    uint8_t i = 0;

    while (i < nodes->count && nodes->of_fabric[i] != node)
        i++;
    if (i == nodes->count && i < MAX_NODES)
        nodes->of_fabric[nodes->count++] = node;
    return i;
}

static bool has_choice(const struct route *route)
{
    for (size_t i = 0; i < route->hop_count; i++) {
        if (route->hops[i].fraction < 1)
            return true;
    }
    return false;
}

static bool append(struct hops *hops, const struct fabric *fabric, const struct route *route)
{
    struct nodes nodes = {.reached = {1}};

    for (size_t i = 0; i < route->hop_count; i++) {
        const struct route_hop *hop = &route->hops[i];
        const uint8_t from = number_node(&nodes, fabric->links[hop->link].from);
        const uint8_t to = number_node(&nodes, fabric->links[hop->link].to);

        if (from == MAX_NODES || to == MAX_NODES)
            return false;
        nodes.reached[to] += hop->fraction;
        hops->items[hops->count++] = (struct hop){
            hop->link, from, to, false, (float)(hop->fraction / nodes.reached[from]), 1};
    }
    return true;
}

bool hops_add_flow(struct hops *hops, const struct fabric *fabric, const struct route *route)
{
    const size_t count = hops->count + route->hop_count;

    if (hops->is_too_large || !has_choice(route))
        return true;
    if (!ARRAY_RESERVE(hops->items, hops->capacity, count))
        return false;
    if (count > MAX_HOPS || !append(hops, fabric, route)) {
        hops_clear(hops);
        hops->is_too_large = true;
    }
    return true;
}

void hops_clear(struct hops *hops)
{
    free(hops->items);
    *hops = (struct hops){0};
}

static size_t count_hops_of_flow(const struct hops *hops, size_t first)
{
    size_t end = first + 1;

    while (end < hops->count && hops->items[end].from != 0)
        end++;
    return end - first;
}

/* The first flow with this route that has no heir yet, or NULL. Its ends decide a route. */
static struct hop *find_unclaimed(struct hops *hops, const struct hop *route, size_t count)
{
    for (size_t first = 0; first + count <= hops->count; first++) {
        struct hop *other = &hops->items[first];

        if (other->from == 0 && !other->is_inherited && other->link == route->link &&
            other[count - 1].link == route[count - 1].link)
            return other;
    }
    return NULL;
}

void hops_inherit(struct hops *hops, struct hops *replaced)
{
    for (size_t i = 0; i < replaced->count; i++)
        replaced->items[i].is_inherited = false;
    for (size_t first = 0, count; first < hops->count; first += count) {
        count = count_hops_of_flow(hops, first);

        struct hop *heir = &hops->items[first];
        struct hop *old = find_unclaimed(replaced, heir, count);

        for (size_t i = 0; old && i < count; i++) {
            heir[i].evidence = old[i].evidence;
            heir[i].is_inherited = old[i].is_inherited = true;
        }
    }
}

bool hops_has_new_flow(const struct hops *hops, uint32_t link)
{
    for (size_t i = 0; i < hops->count; i++) {
        if (hops->items[i].link == link && !hops->items[i].is_inherited)
            return true;
    }
    return false;
}

/* Sums the weights of the flow's paths, and of those that cross `asked`, without its evidence. */
static double odds_of(const struct hops *hops, const struct hop *first, const struct hop *asked)
{
    double all[MAX_NODES] = {1};
    double crossing[MAX_NODES] = {0};
    const struct hop *hop = first;

    do {
        const double weight = (double)(hop == asked ? hop->choice : hop->choice * hop->evidence);

        all[hop->to] += weight * all[hop->from];
        crossing[hop->to] += weight * (hop == asked ? all : crossing)[hop->from];
    } while (++hop < hops->items + hops->count && hop->from != 0);
    return crossing[hop[-1].to] / all[hop[-1].to];
}

bool hops_find_crossing(const struct hops *hops, uint32_t link, struct crossing *crossing)
{
    const struct hop *first = hops->items;

    crossing->flow_count = 0;
    for (size_t i = 0; i < hops->count; i++) {
        struct hop *hop = &hops->items[i];

        first = hop->from == 0 ? hop : first;
        if (hop->link != link)
            continue;

        const double odds = odds_of(hops, first, hop);

        if (odds == 1) /* no path goes round the link */
            continue;
        if (crossing->flow_count == HOPS_FLOWS)
            return false;
        crossing->hops[crossing->flow_count] = hop;
        crossing->odds[crossing->flow_count++] = fmin(fmax(odds, MIN_ODDS), 1 - MIN_ODDS);
    }
    return !hops->is_too_large;
}

static void count_odds_without(const struct crossing *crossing, size_t left_out,
                               double odds[HOPS_FLOWS + 1])
{
    for (size_t count = 0; count <= crossing->flow_count; count++)
        odds[count] = count == 0;
    for (size_t flow = 0; flow < crossing->flow_count; flow++) {
        const double crosses = flow == left_out ? 0 : crossing->odds[flow];

        for (size_t count = flow + 1; count > 0; count--)
            odds[count] = odds[count] * (1 - crosses) + odds[count - 1] * crosses;
        odds[0] *= 1 - crosses;
    }
}

void crossing_count_odds(const struct crossing *crossing, double odds[HOPS_FLOWS + 1])
{
    count_odds_without(crossing, HOPS_FLOWS, odds);
}

void crossing_set_evidence(const struct crossing *crossing, const double fits[HOPS_FLOWS + 1])
{
    for (size_t flow = 0; flow < crossing->flow_count; flow++) {
        double others[HOPS_FLOWS + 1];
        double with = 0;
        double without = 0;

        count_odds_without(crossing, flow, others);
        for (size_t count = 0; count < crossing->flow_count; count++) {
            with += others[count] * fits[count + 1];
            without += others[count] * fits[count];
        }
        crossing->hops[flow]->evidence = (float)pow(with / without, TEMPERING);
    }
}

void hops_forget_link(struct hops *hops, uint32_t link)
{
    for (size_t i = 0; i < hops->count; i++) {
        if (hops->items[i].link == link)
            hops->items[i].evidence = 1;
    }
}
