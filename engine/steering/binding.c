/*
 * Pacing and `why` work with the fabric's links, so each probed link is bound to one of those: a
 * free uplink of the same switch. Two connections then share a link of the fabric just where they
 * share one in truth, though it may not be the one of that name.
 */
#include "common/base/array.h"
#include "engine/steering/links.h"

/* Where a switch's uplinks differ, a wrong name would also be a wrong capacity. */
static bool has_like_uplinks(const struct steering *steering, const struct fabric_node *node)
{
    double capacity_bps = 0;

    for (size_t i = 0; i < node->link_count; i++) {
        const double bps = steering->fabric->links[node->links[i]].capacity_bps;

        if (!links_leads_up(steering, node->links[i]))
            continue;
        if (capacity_bps > 0 && bps != capacity_bps)
            return false;
        capacity_bps = bps;
    }
    return true;
}

/* Prefers the switch that the hop has led to before, and then one that no hop has led to. */
static uint32_t find_uplink(const struct steering *steering, const struct fabric_node *node,
                            uint64_t hop, bool is_down)
{
    uint32_t known = FABRIC_NONE;
    uint32_t best = FABRIC_NONE;
    int best_merit = 0;

    map_get_index(&steering->switch_by_hop, &hop, sizeof hop, &known);
    for (size_t i = 0; i < node->link_count; i++) {
        const uint32_t link = node->links[i];
        const uint32_t to = steering->fabric->links[link].to;
        const int merit = to == known ? 3 : steering->is_named[to] ? 1 : 2;

        if (merit > best_merit && links_leads_up(steering, link) &&
            !steering->is_bound[link ^ is_down]) {
            best = link;
            best_merit = merit;
        }
    }
    return best;
}

static void bind(struct steering *steering, struct steering_link *link, uint32_t node, bool is_down)
{
    const struct fabric_node *own = &steering->fabric->nodes[node];
    const uint32_t uplink = has_like_uplinks(steering, own)
                                ? find_uplink(steering, own, link->hop, is_down)
                                : FABRIC_NONE;

    if (uplink == FABRIC_NONE)
        return;

    const uint32_t to = steering->fabric->links[uplink].to;

    link->bound = uplink;
    while (own->links[link->bound_port] != uplink)
        link->bound_port++;
    steering->is_bound[uplink ^ is_down] = true;
    if (!steering->is_named[to] && !map_get(&steering->switch_by_hop, &link->hop, sizeof link->hop))
        steering->is_named[to] =
            map_set_index(&steering->switch_by_hop, &link->hop, sizeof link->hop, to);
}

/* One side of a climb. False where the fabric has no links to stand for those of the path. */
static bool climb_from(struct steering *steering, uint32_t node, const struct steered_path *path,
                       bool is_down, uint16_t ports[CLIMB_TIERS])
{
    for (size_t tier = 0; tier < CLIMB_TIERS; tier++) {
        const uint32_t number = path->links[2 * tier + is_down];
        struct steering_link *link = &steering->links[number];

        ports[tier] = CLIMB_NO_PORT;
        if (number == NO_LINK)
            continue;
        if (link->bound == FABRIC_NONE)
            bind(steering, link, node, is_down);
        if (link->bound == FABRIC_NONE || steering->fabric->links[link->bound].from != node ||
            link->bound_port >= CLIMB_NO_PORT)
            return false;
        ports[tier] = (uint16_t)link->bound_port;
        node = steering->fabric->links[link->bound].to;
    }
    return true;
}

static uint64_t path_of(struct steering *steering, const struct connection *connection,
                        const struct steered_path *path)
{
    const struct fabric *fabric = steering->fabric;
    const uint32_t out = fabric_nic_link(fabric, connection->from, connection->from_nic);
    const uint32_t back = fabric_nic_link(fabric, connection->to, connection->to_nic);
    struct climb climb;

    if (!steering->is_bound)
        steering->is_bound = array_create(fabric->link_count, sizeof *steering->is_bound);
    if (!steering->is_named)
        steering->is_named = array_create(fabric->node_count, sizeof *steering->is_named);
    if (!steering->is_bound || !steering->is_named || !steering->tiers || out == FABRIC_NONE ||
        back == FABRIC_NONE ||
        !climb_from(steering, fabric->links[out].to, path, false, climb.ports[0]) ||
        !climb_from(steering, fabric->links[back].to, path, true, climb.ports[1]))
        return CONNECTION_PATH_UNKNOWN;
    return connection_path_of_climb(&climb);
}

size_t steering_split(struct steering *steering, const struct steered_connection *handle,
                      const struct connection *connection, struct connection parts[MAX_SUBFLOWS])
{
    size_t count = 0;

    if (!handle || handle->subflow_count == 0) {
        parts[0] = *connection;
        return 1;
    }
    FOR_EACH_SUBFLOW(subflow, handle) {
        struct connection *part = &parts[count++];

        *part = *connection;
        part->share /= handle->subflow_count;
        if (subflow_is_known(handle, subflow) && handle->choice_count > 1)
            part->path = path_of(steering, connection, &subflow->path);
    }
    return count;
}

bool steering_may_misname(const struct steering *steering, uint32_t link)
{
    const struct fabric *fabric = steering->fabric;

    return steering->is_bound && !fabric->nodes[fabric->links[link].from].is_host &&
           !fabric->nodes[fabric->links[link].to].is_host;
}
