#include "model/topology/fabric_cables.h"

#include "common/base/array.h"
#include "common/input/hostlist.h"
#include "model/topology/host_names.h"
#include "model/topology/rails.h"

#include <stdlib.h>

static bool add_host(void *fabric, const char *name, struct error *error)
{
    uint32_t node;

    return fabric_add_node(fabric, name, true, &node, error);
}

static bool add_switch(void *fabric, const char *name, struct error *error)
{
    uint32_t node;

    return fabric_add_node(fabric, name, false, &node, error);
}

struct ends {
    const struct fabric *fabric;
    uint32_t *nodes;
    size_t count;
    size_t capacity;
    size_t switch_count;
};

static bool add_end(void *context, const char *name, struct error *error)
{
    struct ends *ends = context;
    uint32_t node;

    if (!fabric_find_node(ends->fabric, name, &node, error))
        return false;
    if (ends->count == ends->fabric->node_count)
        return error_set(error, "more names than the fabric has; use `count` for parallel cables");
    if (!ARRAY_APPEND(ends->nodes, ends->capacity, ends->count, node))
        return error_no_memory(error);
    ends->switch_count += !ends->fabric->nodes[node].is_host;
    return true;
}

/* Names the hosts' ends of the links from `first` on. */
static bool name_nics(struct fabric *fabric, uint32_t first, const struct node *node,
                      struct error *error)
{
    const char *text = "";
    char name[NAME_BYTES];
    bool has_host = false;

    if (!node)
        return true;
    if (!node_text(node, &text, error))
        return false;
    if (!fabric_parse_nic_name(text, name, error))
        return node_wrap(node, error);
    for (uint32_t link = first; link < fabric->link_count; link++) {
        if (!fabric->nodes[fabric->links[link].from].is_host)
            continue;
        if (!fabric_name_nic(fabric, link, name, error))
            return node_wrap(node, error);
        has_host = true;
    }
    return has_host || node_fail(node, error, "these cables reach no host, so they have no nic");
}

/* Adds up the names in a host list, or in a list of them. */
static bool count_names(const struct node *node, size_t *count, struct error *error)
{
    if (node && node->type != NODE_LIST)
        return node_expect(node, NODE_SCALAR, error) &&
               (hostlist_count(node->text, count, error) || node_wrap(node, error));
    for (size_t i = 0; node && i < node->count; i++) {
        if (!count_names(node->items[i], count, error))
            return false;
    }
    return true;
}

static bool read_parallel(const struct node *entry, uint32_t *parallel, struct error *error)
{
    *parallel = 1;
    return node_count(node_get(entry, "count"), 1, TOPOLOGY_MAX_UPLINKS, parallel, error);
}

static bool count_cables(const struct node *entry, double *total, struct error *error)
{
    size_t from = 0;
    size_t to = 0;
    uint32_t parallel;

    if (!node_check_keys(entry, "from, to, rate", "count, nic", error) ||
        !read_parallel(entry, &parallel, error) ||
        !count_names(node_get(entry, "from"), &from, error) ||
        !count_names(node_get(entry, "to"), &to, error))
        return false;
    if (from == 0 || to == 0)
        return node_fail(entry, error, "no cables; name something under both from and to");
    *total += (double)from * (double)to * parallel;
    return fabric_check_size(0, 0, *total, error) || node_wrap(entry, error);
}

/* By arithmetic alone, before any name is expanded. */
static bool check_size(const struct node *node, double *cables, struct error *error)
{
    const struct node *entries = node_get(node, "cables");
    size_t hosts = 0;
    size_t switches = 0;
    bool ok =
        count_names(node_get(node, "hosts"), &hosts, error) &&
        count_names(node_get(node, "switches"), &switches, error) &&
        (fabric_check_size((double)hosts, (double)switches, 0, error) || node_wrap(node, error)) &&
        node_expect(entries, NODE_LIST, error);

    for (size_t i = 0; ok && i < entries->count; i++)
        ok = count_cables(entries->items[i], cables, error);
    return ok;
}

/* An entry, which joins each of `from` to each of `to`. */
struct bundle {
    struct ends from;
    struct ends to;
    uint32_t parallel;
};

/* Reuses the bundle's arrays. */
static bool read_bundle(struct bundle *bundle, const struct node *entry, struct error *error)
{
    bundle->from.count = bundle->from.switch_count = 0;
    bundle->to.count = bundle->to.switch_count = 0;
    return read_parallel(entry, &bundle->parallel, error) &&
           node_for_each_name(node_get(entry, "from"), add_end, &bundle->from, error) &&
           node_for_each_name(node_get(entry, "to"), add_end, &bundle->to, error);
}

/* Rails multiply the cables of hosts and of switches differently, so this needs the ends. */
static bool check_size_with_rails(const struct topology *topology, struct bundle *bundle,
                                  const struct node *entries, size_t cables, struct error *error)
{
    size_t switch_cables = 0;

    if (topology->options.nics.count <= 1 && topology->options.rails <= 1)
        return true;
    for (size_t i = 0; i < entries->count; i++) {
        if (!read_bundle(bundle, entries->items[i], error))
            return false;
        switch_cables += bundle->from.switch_count * bundle->to.switch_count * bundle->parallel;
    }
    return rails_check_size(topology, cables - switch_cables, switch_cables, error) ||
           node_wrap(entries, error);
}

static bool add_cables(struct fabric *fabric, struct bundle *bundle, const struct node *entry,
                       struct error *error)
{
    const uint32_t first_link = (uint32_t)fabric->link_count;
    double capacity_bps = 0;

    if (!node_rate(node_get(entry, "rate"), &capacity_bps, error) ||
        !read_bundle(bundle, entry, error))
        return false;
    for (size_t i = 0; i < bundle->from.count * bundle->to.count * bundle->parallel; i++) {
        const size_t pair = i / bundle->parallel;

        if (!fabric_add_cable(fabric, bundle->from.nodes[pair / bundle->to.count],
                              bundle->to.nodes[pair % bundle->to.count], capacity_bps, error))
            return node_wrap(entry, error);
    }
    return name_nics(fabric, first_link, node_get(entry, "nic"), error);
}

bool fabric_cables_read(struct topology *topology, const struct node *node, struct error *error)
{
    struct fabric *fabric = topology->fabric;
    const struct node *entries = node_get(node, "cables");
    struct bundle bundle = {.from.fabric = fabric, .to.fabric = fabric};
    double cables = 0;
    bool ok = check_size(node, &cables, error) &&
              node_for_each_name(node_get(node, "hosts"), add_host, fabric, error) &&
              node_for_each_name(node_get(node, "switches"), add_switch, fabric, error) &&
              (host_names_index(fabric, node->path, topology->notes) || error_no_memory(error)) &&
              check_size_with_rails(topology, &bundle, entries, (size_t)cables, error);

    for (size_t i = 0; ok && i < entries->count; i++)
        ok = add_cables(fabric, &bundle, entries->items[i], error);
    free(bundle.from.nodes);
    free(bundle.to.nodes);
    return ok;
}
