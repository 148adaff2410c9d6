#include "model/topology/rails.h"

#include "common/base/array.h"

#include <stdio.h>
#include <stdlib.h>

/* Copies a fabric whose hosts have one link each into one where they have `nics`. */
struct expansion {
    struct topology *topology; /* holds the new fabric */
    const struct fabric *listed;
    const char *path;
    uint32_t nics;
    uint32_t rails;
    struct copies {
        uint32_t first;
        uint32_t count; /* a leaf has one for each rail, and any other node one */
    } * copies;         /* by listed node */
};

/* The first of the hosts with the most links, or FABRIC_NONE if none has any. */
static uint32_t widest_host(const struct fabric *fabric)
{
    uint32_t widest = FABRIC_NONE;
    size_t link_count = 0;

    for (uint32_t node = 0; node < fabric->node_count; node++) {
        if (fabric->nodes[node].is_host && fabric->nodes[node].link_count > link_count) {
            widest = node;
            link_count = fabric->nodes[node].link_count;
        }
    }
    return widest;
}

static uint32_t count_rails(const struct topology_options *options)
{
    return options->rails > 0 ? options->rails : 1;
}

static uint32_t count_nics(const struct topology_options *options)
{
    return options->nics.count > 0 ? options->nics.count : count_rails(options);
}

bool rails_check_size(const struct topology *topology, size_t host_cables, size_t switch_cables,
                      struct error *error)
{
    const bool is_multiplied = host_cables == topology->fabric->host_count;
    const double nics = is_multiplied ? count_nics(&topology->options) : 1;
    const double rails = is_multiplied ? count_rails(&topology->options) : 1;

    return fabric_check_size(0, 0, (double)host_cables * nics + (double)switch_cables * rails,
                             error);
}

static size_t count_links_to_hosts(const struct fabric *fabric, const struct fabric_node *node)
{
    size_t count = 0;

    for (size_t i = 0; i < node->link_count; i++)
        count += fabric->nodes[fabric->links[node->links[i]].to].is_host;
    return count;
}

static bool copy_node(struct expansion *expansion, uint32_t listed, struct error *error)
{
    struct fabric *fabric = expansion->topology->fabric;
    const struct fabric_node *node = &expansion->listed->nodes[listed];
    const bool is_leaf = !node->is_host && count_links_to_hosts(expansion->listed, node) > 0;
    const uint32_t count = is_leaf ? expansion->rails : 1;

    expansion->copies[listed] = (struct copies){(uint32_t)fabric->node_count, count};
    for (uint32_t rail = 0, added; rail < count; rail++) {
        char name[NAME_BYTES + 16];

        snprintf(name, sizeof name, "%s/rail%u", node->name, rail);
        if (!fabric_add_node(fabric, count > 1 ? name : node->name, node->is_host, &added, error))
            return false;
    }
    return true;
}

/* Above the leaves too, each rail brings its own cables, so no tier's oversubscription changes. */
static bool copy_cable(const struct expansion *expansion, const struct fabric_link *cable,
                       struct error *error)
{
    const struct fabric_node *nodes = expansion->listed->nodes;
    const struct copies from = expansion->copies[cable->from];
    const struct copies to = expansion->copies[cable->to];
    const bool is_nic = nodes[cable->from].is_host || nodes[cable->to].is_host;

    if (from.count > 1 && to.count > 1)
        return error_set(error,
                         "rails cannot tell which of \"%s\" and \"%s\" is a leaf, since both have "
                         "hosts and a cable joins them; leave out the upper one's hosts, or list "
                         "the cable of each NIC",
                         nodes[cable->from].name, nodes[cable->to].name);
    for (uint32_t i = 0; i < (is_nic ? expansion->nics : expansion->rails); i++) {
        if (!fabric_add_cable(expansion->topology->fabric, from.first + i % from.count,
                              to.first + i % to.count, cable->capacity_bps, error))
            return false;
    }
    return true;
}

/* Traffic may cross rails, so those of a leaf with no parent need a switch above them. */
static bool join_rails(const struct expansion *expansion, uint32_t listed, struct error *error)
{
    struct topology *topology = expansion->topology;
    const struct fabric_node *leaf = &expansion->listed->nodes[listed];
    const struct copies copies = expansion->copies[listed];

    if (copies.count == 1 || count_links_to_hosts(expansion->listed, leaf) < leaf->link_count)
        return true;
    notes_add(topology->notes, "%s has no switch that joins the rails: assumed one above them",
              expansion->path);

    const double bps = topology_missing_bps(topology, expansion->path, false);
    const uint32_t uplinks = topology_missing_uplinks(topology, expansion->path);
    uint32_t root = fabric_find(topology->fabric, TOPOLOGY_ROOT_NAME);

    if (root == FABRIC_NONE &&
        !fabric_add_node(topology->fabric, TOPOLOGY_ROOT_NAME, false, &root, error))
        return false;
    for (uint32_t i = 0; i < copies.count * uplinks; i++) {
        if (!fabric_add_cable(topology->fabric, copies.first + i / uplinks, root, bps, error))
            return false;
    }
    return true;
}

static bool check_expanded_size(const struct topology *topology, uint32_t nics, uint32_t rails,
                                struct error *error)
{
    const struct fabric *fabric = topology->fabric;
    const double switch_cables = (double)fabric_count_switch_cables(fabric);
    const double uplinks = topology->options.uplinks > 0 ? topology->options.uplinks : 1;
    double switches = (double)(fabric->node_count - fabric->host_count);
    double cables = ((double)fabric->link_count / 2 - switch_cables) * nics + switch_cables * rails;

    for (size_t i = 0; rails > 1 && i < fabric->node_count; i++) {
        const struct fabric_node *node = &fabric->nodes[i];
        const size_t hosts = node->is_host ? 0 : count_links_to_hosts(fabric, node);

        switches += hosts > 0 ? rails - 1 : 0;
        cables += hosts > 0 && hosts == node->link_count ? rails * uplinks : 0;
    }
    return fabric_check_size(0, switches, cables, error);
}

static bool expand(struct topology *topology, const char *path, uint32_t nics, uint32_t rails,
                   struct error *error)
{
    struct fabric listed = *topology->fabric;
    struct expansion expansion = {topology, &listed,
                                  path,     nics,
                                  rails,    array_create(listed.node_count, sizeof(struct copies))};
    bool ok = expansion.copies || error_no_memory(error);

    *topology->fabric = (struct fabric){.routing = listed.routing,
                                        .is_infiniband = listed.is_infiniband,
                                        .connections = listed.connections};
    for (uint32_t node = 0; ok && node < listed.node_count; node++)
        ok = copy_node(&expansion, node, error);
    for (size_t link = 0; ok && link < listed.link_count; link += 2)
        ok = copy_cable(&expansion, &listed.links[link], error);
    for (uint32_t node = 0; ok && node < listed.node_count; node++)
        ok = join_rails(&expansion, node, error);
    free(expansion.copies);
    fabric_clear(&listed);
    return ok;
}

static bool supply_nics(struct topology *topology, const char *path, struct error *error)
{
    const struct topology_options *options = &topology->options;
    const uint32_t rails = count_rails(options);
    const uint32_t nics = count_nics(options);

    if (nics % rails != 0)
        return error_set(error, "nics (%u) must be a multiple of rails (%u)", nics, rails);
    if (nics == 1)
        return true;
    if (options->nics.count > 0)
        notes_add(topology->notes, "%s gives each host one link: taking %u NICs, as told", path,
                  nics);
    else
        notes_add(topology->notes,
                  "%s gives each host one link: assumed a NIC for each rail (set it with --nics)",
                  path);
    if (options->rails == 0)
        notes_add(topology->notes,
                  "%s gives no rails: assumed a host's NICs share its leaf (set it with --rails)",
                  path);
    else if (rails > 1)
        notes_add(topology->notes, "%s gives no rails: taking %u, as told", path, rails);
    return check_expanded_size(topology, nics, rails, error) &&
           expand(topology, path, nics, rails, error);
}

static size_t count_leaves(const struct fabric *fabric, const struct fabric_node *host)
{
    struct map seen = {0};

    for (size_t i = 0; i < host->link_count; i++) {
        const uint32_t *leaf = &fabric->links[host->links[i]].to;

        if (!map_get(&seen, leaf, sizeof *leaf))
            (void)map_put(&seen, leaf, sizeof *leaf, &seen);
    }

    const size_t count = map_count(&seen);

    map_clear(&seen);
    return count;
}

/* Hosts with fewer links than the widest serve storage or logins, and are left as they are. */
static bool check_agreement(const struct topology *topology, const struct fabric_node *host,
                            struct error *error)
{
    const struct topology_options *options = &topology->options;
    const size_t leaves = count_leaves(topology->fabric, host);

    if (options->nics.count > 0 && options->nics.count != host->link_count)
        return error_set(error,
                         "%s already has %zu links, but nics is %u; correct it, or leave it out",
                         host->name, host->link_count, options->nics.count);
    if (options->rails > 0 && options->rails != leaves)
        return error_set(error,
                         "the %zu links of %s already go to %zu %s, but rails is %u; correct it, "
                         "or leave it out",
                         host->link_count, host->name, leaves, leaves == 1 ? "switch" : "switches",
                         options->rails);
    return true;
}

bool rails_apply(struct topology *topology, const char *path, struct error *error)
{
    const uint32_t widest = widest_host(topology->fabric);

    if (widest == FABRIC_NONE)
        return true;

    const struct fabric_node *host = &topology->fabric->nodes[widest];

    return (host->link_count > 1 ? check_agreement(topology, host, error)
                                 : supply_nics(topology, path, error)) &&
           nic_spec_name_links(&topology->options.nics, topology->fabric, error);
}

void rails_note_default(const struct topology *topology, const char *path)
{
    const uint32_t widest = widest_host(topology->fabric);

    if (topology->options.nics.count == 0 && widest != FABRIC_NONE &&
        topology->fabric->nodes[widest].link_count == 1)
        notes_add(topology->notes,
                  "%s gives each host one link: assumed one NIC (set it with --nics and --rails)",
                  path);
}
