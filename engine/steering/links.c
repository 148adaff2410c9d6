#include "engine/steering/links.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

/* An agent could name any number of hops. This leaves room for a fabric that lists too few links.
 */
#define MAX_LINKS_FOR_EACH 4
#define MAX_FURTHER_LINKS 65536

enum link_kind {
    KIND_FROM_LEAF,
    KIND_TO_LEAF,
    KIND_TO_CORE,
    KIND_FROM_CORE,
};

static uint32_t add(struct steering *steering, double capacity_bps, uint32_t leaf, uint64_t hop)
{
    if (steering->link_count >
            MAX_LINKS_FOR_EACH * steering->fabric->link_count + MAX_FURTHER_LINKS ||
        !ARRAY_RESERVE(steering->links, steering->link_capacity, steering->link_count + 1))
        return NO_LINK;
    steering->links[steering->link_count] = (struct steering_link){
        .capacity_bps = capacity_bps, .leaf = leaf, .hop = hop, .bound = FABRIC_NONE};
    return (uint32_t)steering->link_count++;
}

static uint32_t find(struct steering *steering, const uint64_t key[static 3], double capacity_bps,
                     uint32_t leaf, uint64_t hop)
{
    uint32_t number = NO_LINK;

    if (map_get_index(&steering->link_by_key, key, 3 * sizeof *key, &number))
        return number;
    number = add(steering, capacity_bps, leaf, hop);
    if (number == NO_LINK || !map_set_index(&steering->link_by_key, key, 3 * sizeof *key, number))
        return NO_LINK;
    return number;
}

uint32_t links_find_nic(struct steering *steering, uint32_t link)
{
    if (steering->nic_links[link] == NO_LINK)
        steering->nic_links[link] = add(steering, steering->fabric->links[link].capacity_bps, 0, 0);
    return steering->nic_links[link];
}

uint32_t links_find_pool(struct steering *steering, uint32_t leaf, bool is_down)
{
    if (steering->pools[leaf][is_down] == NO_LINK)
        steering->pools[leaf][is_down] = add(steering, 0, leaf, 0);
    return steering->pools[leaf][is_down];
}

uint32_t links_look_up_uplink(const struct steering *steering, uint32_t leaf, uint64_t hop)
{
    const uint64_t key[] = {KIND_FROM_LEAF, leaf, hop};
    uint32_t number = NO_LINK;

    if (hop == 0)
        return steering->pools[leaf][false];
    map_get_index(&steering->link_by_key, key, sizeof key, &number);
    return number;
}

static void find_tiers(struct steering *steering)
{
    const struct fabric *fabric = steering->fabric;

    steering->tiers = array_create(fabric->node_count, sizeof *steering->tiers);
    for (uint8_t tier = 0; steering->tiers && tier <= CLIMB_TIERS; tier++) {
        for (size_t i = 0; i < fabric->link_count; i++) {
            const struct fabric_link *link = &fabric->links[i];

            if (steering->tiers[link->from] == tier && !fabric->nodes[link->to].is_host &&
                (tier > 0 || fabric->nodes[link->from].is_host) && steering->tiers[link->to] == 0)
                steering->tiers[link->to] = tier + 1;
        }
    }
}

/*
 * The capacity of each of a switch's uplinks, where probes have found so many of them; 0 where the
 * fabric has none. A fabric may give one cable for them all. Moves `*node` up a tier.
 */
static double uplink_bps(const struct steering *steering, uint32_t *node, size_t found_count)
{
    const struct fabric_node *own = &steering->fabric->nodes[*node];
    double sum_bps = 0;
    double fastest_bps = 0;

    for (size_t i = 0; i < own->link_count; i++) {
        const struct fabric_link *link = &steering->fabric->links[own->links[i]];

        if (!links_leads_up(steering, own->links[i]))
            continue;
        sum_bps += link->capacity_bps;
        fastest_bps = fmax(fastest_bps, link->capacity_bps);
        *node = link->to;
    }
    return fmin(fastest_bps, sum_bps / (double)found_count);
}

static size_t count_first_hops(const struct probed_path *choices, size_t count)
{
    size_t distinct = 0;

    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (choices[first].hops[0] != choices[i].hops[0])
            first++;
        distinct += first == i;
    }
    return distinct;
}

static size_t count_hops(const struct probed_path *path)
{
    return path->hops[PATH_HOPS - 1] != 0 ? PATH_HOPS : 2;
}

struct path_namer links_prepare(struct steering *steering, uint32_t link,
                                const struct probed_path *choices, size_t count)
{
    const struct fabric_link *nic = &steering->fabric->links[link];
    const size_t last = count_hops(choices) - 1;
    struct path_namer namer = {nic->to, false, {nic->capacity_bps, nic->capacity_bps}};
    uint32_t node = nic->to;

    /* All its paths end at one switch. */
    for (size_t i = 1; i < count; i++)
        namer.names_ports |= choices[i].hops[last] != choices->hops[last];
    if (!steering->tiers)
        find_tiers(steering);
    for (size_t tier = 0; steering->tiers && 2 * tier < last; tier++) {
        const double bps =
            uplink_bps(steering, &node, tier == 0 ? count_first_hops(choices, count) : 1);

        namer.capacities_bps[tier] = bps > 0 ? bps : namer.capacities_bps[0];
    }
    return namer;
}

/* The link into hop number `to`, which is not the first. */
static uint32_t find_between(struct steering *steering, const struct path_namer *namer,
                             enum link_kind kind, const uint64_t *hops, size_t to)
{
    const bool names_upper_end = kind == KIND_TO_CORE || namer->names_ports;
    const uint64_t key[] = {kind, namer->names_ports ? 0 : hops[to - 1], hops[to]};

    return find(steering, key, namer->capacities_bps[kind != KIND_TO_LEAF], namer->leaf,
                hops[names_upper_end ? to : to - 1]);
}

struct steered_path links_name(struct steering *steering, const struct path_namer *namer,
                               const struct probed_path *path)
{
    const struct steered_path unknown = {.port = (uint16_t)path->port};
    const size_t count = count_hops(path);
    const uint64_t *hops = path->hops;
    struct steered_path named = unknown;

    if (hops[0] == 0 || hops[1] == 0 || !(namer->capacities_bps[0] > 0))
        return unknown;
    named.links[0] = find(steering, (uint64_t[]){KIND_FROM_LEAF, namer->leaf, hops[0]},
                          namer->capacities_bps[0], namer->leaf, hops[0]);
    named.links[1] = find_between(steering, namer, KIND_TO_LEAF, hops, count - 1);
    if (count == PATH_HOPS) {
        named.links[2] = find_between(steering, namer, KIND_TO_CORE, hops, 1);
        named.links[3] = find_between(steering, namer, KIND_FROM_CORE, hops, 2);
    }
    for (size_t i = 0; i < count; i++) {
        if (named.links[i] == NO_LINK)
            return unknown;
    }
    return named;
}
