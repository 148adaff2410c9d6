#include "analysis/recording/cables.h"

#include "common/base/array.h"

#include <stdlib.h>

static bool find_node(struct fabric *fabric, const char *name, bool is_host, uint32_t *node,
                      struct error *error)
{
    *node = fabric_find(fabric, name);
    return *node != FABRIC_NONE || fabric_add_node(fabric, name, is_host, node, error);
}

/* The second link of the cable at that port, whose number is odd; or 0. */
static uintptr_t find_cable(const struct fabric *fabric, const struct cable_index *index,
                            uint32_t from, uint32_t port)
{
    const struct fabric_node *node = &fabric->nodes[from];
    const uint32_t key[] = {from, port};

    if (port < node->link_count && node->links[port] % 2 == 0 &&
        index->ports[node->links[port] / 2] == port)
        return node->links[port] + 1;
    return (uintptr_t)map_get(&index->misplaced, key, sizeof key);
}

static bool add_cable(struct fabric *fabric, struct cable_index *index, uint32_t from, uint32_t to,
                      const struct record_cable *cable, struct error *error)
{
    const uint32_t key[] = {from, cable->port};
    const size_t number = fabric->link_count / 2;

    if (!ARRAY_RESERVE(index->ports, index->port_capacity, number + 1))
        return error_no_memory(error);
    index->ports[number] = cable->port;
    return fabric_add_cable(fabric, from, to, cable->capacity_bps, error) &&
           (cable->port == fabric->nodes[from].link_count - 1 ||
            map_put(&index->misplaced, key, sizeof key, (void *)(2 * number + 1)) ||
            error_no_memory(error));
}

bool cables_add(struct fabric *fabric, struct cable_index *index, const struct record_cable *cable,
                struct error *error)
{
    uint32_t from;
    uint32_t to;

    /* Release 0.1 recorded flows on NICs that its fabric lacked, and routed them so. */
    fabric->folds_nics = true;
    if (!find_node(fabric, cable->from, cable->from_host, &from, error) ||
        !find_node(fabric, cable->to, cable->to_host, &to, error))
        return false;

    const uintptr_t second = find_cable(fabric, index, from, cable->port);

    if (second && fabric->links[second].capacity_bps < cable->capacity_bps) {
        fabric->links[second].capacity_bps = cable->capacity_bps;
        fabric->links[second ^ 1].capacity_bps = cable->capacity_bps;
    }
    return second || add_cable(fabric, index, from, to, cable, error);
}

void cables_clear(struct cable_index *index)
{
    free(index->ports);
    map_clear(&index->misplaced);
    *index = (struct cable_index){0};
}

bool cables_has_host(const struct fabric *fabric, uint32_t node)
{
    return node != FABRIC_NONE && fabric->nodes[node].is_host && fabric->nodes[node].link_count > 0;
}

bool cables_find_connection(const struct fabric *fabric, const struct record_flow *record,
                            struct connection *connection)
{
    *connection = (struct connection){fabric_find(fabric, record->from),
                                      fabric_find(fabric, record->to),
                                      (uint16_t)record->from_nic,
                                      (uint16_t)record->to_nic,
                                      record->share,
                                      record->path};
    return cables_has_host(fabric, connection->from) && cables_has_host(fabric, connection->to);
}
