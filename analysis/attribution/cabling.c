#include "analysis/attribution/cabling.h"

#include "common/base/array.h"

#include <stdlib.h>

static bool find_node(struct fabric *fabric, const char *name, bool is_host, uint32_t *node,
                      struct error *error)
{
    *node = fabric_find(fabric, name);
    return *node != FABRIC_NONE || fabric_add_node(fabric, name, is_host, node, error);
}

/* The second link of the cable at that port, whose number is odd; or 0. */
static uintptr_t find_cable(const struct fabric *fabric, const struct cabling *cabling,
                            uint32_t from, uint32_t port)
{
    const struct fabric_node *node = &fabric->nodes[from];
    const uint32_t key[] = {from, port};

    if (port < node->link_count && node->links[port] % 2 == 0 &&
        cabling->ports[node->links[port] / 2] == port)
        return node->links[port] + 1;
    return (uintptr_t)map_get(&cabling->misplaced, key, sizeof key);
}

static bool add_cable(struct fabric *fabric, struct cabling *cabling, uint32_t from, uint32_t to,
                      const struct record_cable *cable, struct error *error)
{
    const uint32_t key[] = {from, cable->port};
    const size_t number = fabric->link_count / 2;

    if (!ARRAY_RESERVE(cabling->ports, cabling->port_capacity, number + 1))
        return error_no_memory(error);
    cabling->ports[number] = cable->port;
    return fabric_add_cable(fabric, from, to, cable->capacity_bps, error) &&
           (cable->port == fabric->nodes[from].link_count - 1 ||
            map_put(&cabling->misplaced, key, sizeof key, (void *)(2 * number + 1)) ||
            error_no_memory(error));
}

bool cabling_take(struct fabric *fabric, struct cabling *cabling, const struct record_cable *cable,
                  struct error *error)
{
    uint32_t from;
    uint32_t to;

    /* Release 0.1 recorded flows on NICs that its fabric lacked, and routed them so. */
    fabric->folds_nics = true;
    if (!find_node(fabric, cable->from, cable->from_host, &from, error) ||
        !find_node(fabric, cable->to, cable->to_host, &to, error))
        return false;

    const uintptr_t second = find_cable(fabric, cabling, from, cable->port);

    if (second && fabric->links[second].capacity_bps < cable->capacity_bps) {
        fabric->links[second].capacity_bps = cable->capacity_bps;
        fabric->links[second ^ 1].capacity_bps = cable->capacity_bps;
    }
    return second || add_cable(fabric, cabling, from, to, cable, error);
}

void cabling_clear(struct cabling *cabling)
{
    free(cabling->ports);
    map_clear(&cabling->misplaced);
    *cabling = (struct cabling){0};
}

bool cabling_has_host(const struct fabric *fabric, uint32_t node)
{
    return node != FABRIC_NONE && fabric->nodes[node].is_host && fabric->nodes[node].link_count > 0;
}

bool cabling_place_flow(const struct fabric *fabric, const struct record_flow *record,
                        struct flow *flow)
{
    *flow = (struct flow){fabric_find(fabric, record->from), fabric_find(fabric, record->to),
                          (uint16_t)record->from_nic, (uint16_t)record->to_nic, record->share};
    return cabling_has_host(fabric, flow->from) && cabling_has_host(fabric, flow->to);
}
