#include "scheduler/account/cabling.h"

static bool find_node(struct fabric *fabric, const char *name, bool is_host, uint32_t *node,
                      struct error *error)
{
    *node = fabric_find(fabric, name);
    return *node != FABRIC_NONE || fabric_add_node(fabric, name, is_host, node, error);
}

bool cabling_take(struct fabric *fabric, struct map *cables, const struct record_cable *cable,
                  struct error *error)
{
    uint32_t key[] = {0, cable->port};
    uint32_t to;

    /* Release 0.1 recorded flows on NICs that its fabric lacked, and routed them so. */
    fabric->folds_nics = true;
    if (!find_node(fabric, cable->from, cable->from_host, &key[0], error) ||
        !find_node(fabric, cable->to, cable->to_host, &to, error))
        return false;

    /* The map holds each cable's second link, whose number is odd and so never NULL. */
    const uintptr_t second = (uintptr_t)map_get(cables, key, sizeof key);

    if (second && fabric->links[second].capacity_bps < cable->capacity_bps) {
        fabric->links[second].capacity_bps = cable->capacity_bps;
        fabric->links[second ^ 1].capacity_bps = cable->capacity_bps;
    }
    if (second)
        return true;
    return fabric_add_cable(fabric, key[0], to, cable->capacity_bps, error) &&
           (map_put(cables, key, sizeof key, (void *)(fabric->link_count - 1)) ||
            error_no_memory(error));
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
