/*
 * Two breadth-first searches over the switches, one from each end, take turns a level at a time
 * until they meet. The links that they crossed on the way to the meeting are then exactly those of
 * the shortest paths, and each switch gets its list of them: its ways on.
 */
#include "model/traffic/router.h"

#include "common/base/array.h"
#include "common/base/random.h"

#include <stdlib.h>

enum {
    FORWARD,
    BACKWARD,
    SIDES
};

/* What one search knows of a switch. */
struct mark {
    uint64_t search;        /* the rest is stale unless this is the router's */
    uint32_t levels[SIDES]; /* hops from that end plus 1, or 0 */
    uint32_t first_way;     /* an index into the router's ways, or FABRIC_NONE */
    uint32_t way_count;
    double fraction; /* of a sprayed connection, that arrives here */
};

/* A link that a search crossed, in the connection's direction. */
struct way {
    uint32_t link;
    uint32_t next; /* the same switch's next way on, or FABRIC_NONE */
    int side;
};

struct queue {
    uint32_t *nodes;
    size_t count;
    size_t capacity;
    size_t level_start;
    size_t level_links; /* the cost of expanding the newest level */
};

struct router {
    const struct fabric *fabric;
    uint64_t search;
    struct mark *marks;
    size_t mark_capacity;
    struct queue queues[SIDES];
    struct way *ways;
    size_t way_count;
    size_t way_capacity;
    struct route_hop *hops;
    size_t hop_count;
    size_t hop_capacity;
};

struct router *router_create(const struct fabric *fabric)
{
    struct router *router = calloc(1, sizeof *router);

    if (router)
        router->fabric = fabric;
    return router;
}

void router_destroy(struct router *router)
{
    if (!router)
        return;
    free(router->marks);
    free(router->queues[FORWARD].nodes);
    free(router->queues[BACKWARD].nodes);
    free(router->ways);
    free(router->hops);
    free(router);
}

const struct fabric *router_fabric(const struct router *router)
{
    return router->fabric;
}

static struct mark *mark_of(struct router *router, uint32_t node)
{
    struct mark *mark = &router->marks[node];

    if (mark->search != router->search)
        *mark = (struct mark){.search = router->search, .first_way = FABRIC_NONE};
    return mark;
}

static bool reach(struct router *router, int side, uint32_t node, uint32_t level)
{
    struct queue *queue = &router->queues[side];

    mark_of(router, node)->levels[side] = level;
    queue->level_links += router->fabric->nodes[node].link_count;
    return ARRAY_APPEND(queue->nodes, queue->capacity, queue->count, node);
}

static bool expand_switch(struct router *router, int side, uint32_t node, bool *met)
{
    const struct fabric *fabric = router->fabric;
    const uint32_t level = mark_of(router, node)->levels[side] + 1;

    for (size_t i = 0; i < fabric->nodes[node].link_count; i++) {
        const uint32_t link = fabric->nodes[node].links[i];
        const uint32_t neighbour = fabric->links[link].to;

        if (fabric->nodes[neighbour].is_host)
            continue;

        const struct mark *mark = mark_of(router, neighbour);

        if (mark->levels[side] == 0 && !reach(router, side, neighbour, level))
            return false;
        if (mark->levels[side] != level)
            continue;
        if (!ARRAY_APPEND(router->ways, router->way_capacity, router->way_count,
                          (struct way){.link = side == FORWARD ? link : link ^ 1, .side = side}))
            return false;
        *met = *met || mark->levels[!side] != 0;
    }
    return true;
}

static bool expand_level(struct router *router, int side, bool *met)
{
    struct queue *queue = &router->queues[side];
    const size_t level_end = queue->count;

    queue->level_links = 0;
    for (; queue->level_start < level_end; queue->level_start++) {
        if (!expand_switch(router, side, queue->nodes[queue->level_start], met))
            return false;
    }
    return true;
}

/* Newest first, so that a forward way is judged after all those that continue it. */
static void list_ways_on(struct router *router)
{
    for (size_t i = router->way_count; i-- > 0;) {
        struct way *way = &router->ways[i];
        const struct fabric_link *link = &router->fabric->links[way->link];
        const struct mark *to = mark_of(router, link->to);
        struct mark *from = mark_of(router, link->from);

        if (way->side == FORWARD && to->levels[BACKWARD] == 0 && to->way_count == 0)
            continue;
        way->next = from->first_way;
        from->first_way = (uint32_t)i;
        from->way_count++;
    }
}

/* False only when memory runs out. */
static bool search(struct router *router, uint32_t first, uint32_t last, bool *met)
{
    struct queue *queues = router->queues;

    router->search++;
    router->way_count = 0;
    for (int side = 0; side < SIDES; side++)
        queues[side].count = queues[side].level_start = queues[side].level_links = 0;
    if (!ARRAY_RESERVE(router->marks, router->mark_capacity, router->fabric->node_count) ||
        !reach(router, FORWARD, first, 1) || !reach(router, BACKWARD, last, 1))
        return false;
    *met = first == last;
    while (!*met && queues[FORWARD].level_links > 0 && queues[BACKWARD].level_links > 0) {
        const bool forward_is_cheaper = queues[FORWARD].level_links <= queues[BACKWARD].level_links;

        if (!expand_level(router, forward_is_cheaper ? FORWARD : BACKWARD, met))
            return false;
    }
    list_ways_on(router);
    return true;
}

static bool add_hop(struct router *router, uint32_t link, double fraction)
{
    return ARRAY_APPEND(router->hops, router->hop_capacity, router->hop_count,
                        (struct route_hop){link, fraction});
}

static bool walk_all(struct router *router, uint32_t first)
{
    /* Sums such as ten tenths fall short of 1 by this at most. */
    const double rounding = 1e-12;
    struct queue *queue = &router->queues[FORWARD];

    queue->count = 1;
    mark_of(router, first)->fraction = 1;
    for (size_t i = 0; i < queue->count; i++) {
        const struct mark *mark = mark_of(router, queue->nodes[i]);
        const double arrived = mark->fraction > 1 - rounding ? 1 : mark->fraction;

        for (uint32_t way = mark->first_way; way != FABRIC_NONE; way = router->ways[way].next) {
            const uint32_t link = router->ways[way].link;
            const uint32_t to = router->fabric->links[link].to;
            const double fraction = arrived / mark->way_count;

            if (!add_hop(router, link, fraction) ||
                (mark_of(router, to)->fraction == 0 &&
                 !ARRAY_APPEND(queue->nodes, queue->capacity, queue->count, to)))
                return false;
            mark_of(router, to)->fraction += fraction;
        }
    }
    return true;
}

static bool walk_one(struct router *router, uint32_t node, uint64_t hash)
{
    for (const struct mark *mark; (mark = mark_of(router, node))->way_count > 0;) {
        const struct way *way = &router->ways[mark->first_way];
        /* Not by the node's number, which differs in a fabric that is rebuilt from a recording. */
        const uint64_t choice = random_mix(hash, router->hop_count);

        for (uint64_t skipped = choice % mark->way_count; skipped > 0; skipped--)
            way = &router->ways[way->next];
        if (!add_hop(router, way->link, 1))
            return false;
        node = router->fabric->links[way->link].to;
    }
    return true;
}

/* Lists the links of one side of a climb, from its leaf up. Returns how many, or 0 if one is amiss.
 */
static size_t follow_ports(const struct fabric *fabric, uint32_t node,
                           const uint16_t ports[CLIMB_TIERS], uint32_t links[CLIMB_TIERS])
{
    size_t count = 0;

    for (; count < CLIMB_TIERS && ports[count] != CLIMB_NO_PORT; count++) {
        if (ports[count] >= fabric->nodes[node].link_count)
            return 0;
        links[count] = fabric->nodes[node].links[ports[count]];
        node = fabric->links[links[count]].to;
        if (fabric->nodes[node].is_host)
            return 0;
    }
    return count;
}

/* Sets `*fits` unless the climb names ports that the fabric lacks. False when memory runs out. */
static bool walk_climb(struct router *router, const struct climb *climb, uint32_t first,
                       uint32_t last, bool *fits)
{
    uint32_t up[CLIMB_TIERS];
    uint32_t down[CLIMB_TIERS];
    const size_t up_count = follow_ports(router->fabric, first, climb->ports[0], up);
    const size_t down_count = follow_ports(router->fabric, last, climb->ports[1], down);
    bool ok = true;

    *fits = up_count > 0 && down_count > 0;
    for (size_t i = 0; *fits && i < up_count; i++)
        ok = ok && add_hop(router, up[i], 1);
    for (size_t i = down_count; *fits && i-- > 0;)
        ok = ok && add_hop(router, down[i] ^ 1, 1);
    return ok;
}

static bool find_nic(const struct fabric *fabric, uint32_t host, uint16_t nic, uint32_t *link,
                     struct error *error)
{
    const struct fabric_node *node = &fabric->nodes[host];

    if (node->link_count == 0)
        return error_set(error, "no route: \"%s\" has no cable", node->name);
    *link = fabric_nic_link(fabric, host, nic);
    if (*link == FABRIC_NONE)
        return error_set(
            error,
            "no route: %s uses at least %u NICs, but the fabric gives it %zu; describe "
            "them with --nics and --rails",
            node->name, nic + 1U, node->link_count);
    return true;
}

static bool add_hops(struct router *router, const struct connection *connection,
                     struct error *error)
{
    const struct fabric *fabric = router->fabric;
    uint32_t out;
    uint32_t back;
    bool met = false;
    struct climb climb;
    const bool is_hashed = fabric->routing == FABRIC_ECMP;
    const bool is_climb = is_hashed && connection_climb_of_path(connection->path, &climb);
    const bool has_one_path = is_hashed && !is_climb && connection->path != CONNECTION_PATH_UNKNOWN;

    if (!find_nic(fabric, connection->from, connection->from_nic, &out, error) ||
        !find_nic(fabric, connection->to, connection->to_nic, &back, error))
        return false;

    const uint32_t first = fabric->links[out].to;
    const uint32_t last = fabric->links[back].to;

    if (!add_hop(router, out, 1))
        return error_no_memory(error);
    if (first == connection->to)
        return true;
    if (is_climb && !walk_climb(router, &climb, first, last, &met))
        return error_no_memory(error);
    if (met)
        return add_hop(router, back ^ 1, 1) || error_no_memory(error);
    if (!fabric->nodes[first].is_host && !fabric->nodes[last].is_host &&
        !search(router, first, last, &met))
        return error_no_memory(error);
    if (!met)
        return error_set(error, "no route from \"%s\" to \"%s\": no switches join %s to %s",
                         fabric->nodes[connection->from].name, fabric->nodes[connection->to].name,
                         fabric->nodes[first].name, fabric->nodes[last].name);
    return ((has_one_path ? walk_one(router, first, connection->path) : walk_all(router, first)) &&
            add_hop(router, back ^ 1, 1)) ||
           error_no_memory(error);
}

bool router_find(struct router *router, const struct connection *connection, struct route *route,
                 struct error *error)
{
    router->hop_count = 0;
    if (connection->from != connection->to && !add_hops(router, connection, error))
        return false;
    *route = (struct route){router->hops, router->hop_count};
    return true;
}
