#include "model/topology/fabric_yaml.h"

#include "common/base/array.h"
#include "model/topology/clos.h"
#include "model/topology/fabric_cables.h"
#include "model/topology/host_names.h"
#include "model/topology/rails.h"

#include <string.h>

#define COMMON_KEYS "routing, connections, latency, goodput"

static bool read_clos(struct topology *topology, const struct node *node, struct error *error)
{
    const uint32_t most = FABRIC_MAX_SWITCHES;
    struct clos clos = {.pods = 1, .rails = 1, .uplinks = 1};
    struct nic_spec nics = {0};

    if (!node_count(node_get(node, "pods"), 1, most, &clos.pods, error) ||
        !node_count(node_get(node, "leaves"), 1, most, &clos.leaves, error) ||
        !node_count(node_get(node, "spines"), 0, most, &clos.spines, error) ||
        !node_count(node_get(node, "cores"), 1, most, &clos.cores, error) ||
        !node_count(node_get(node, "hosts_per_leaf"), 1, FABRIC_MAX_HOSTS, &clos.hosts_per_leaf,
                    error) ||
        !node_count(node_get(node, "rails"), 1, NIC_SPEC_MAX_NICS, &clos.rails, error) ||
        !nic_spec_read(&nics, node_get(node, "nics"), error) ||
        !node_count(node_get(node, "uplinks"), 1, TOPOLOGY_MAX_UPLINKS, &clos.uplinks, error) ||
        !node_rate(node_get(node, "host_link"), &clos.host_link_bps, error) ||
        !node_rate(node_get(node, "spine_link"), &clos.spine_link_bps, error) ||
        !node_rate(node_get(node, "core_link"), &clos.core_link_bps, error))
        return false;
    if (clos.spines > 0 && !node_get(node, "spine_link"))
        return node_fail(node, error, "the key \"spine_link\" is missing");
    clos.nics = nics.count > 0 ? nics.count : clos.rails;
    return (clos_build(topology->fabric, &clos, error) &&
            nic_spec_name_links(&nics, topology->fabric, error)) ||
           node_wrap(node, error);
}

static bool read_leaf_spine(struct topology *topology, const struct node *fabric,
                            struct error *error)
{
    const struct node *node = node_get(fabric, "leaf_spine");

    return node_check_keys(node, "leaves, hosts_per_leaf, spines, host_link",
                           "spine_link, nics, rails, uplinks", error) &&
           read_clos(topology, node, error);
}

static bool read_three_tier(struct topology *topology, const struct node *fabric,
                            struct error *error)
{
    const struct node *node = node_get(fabric, "three_tier");

    return node_check_keys(
               node,
               "pods, leaves, hosts_per_leaf, spines, cores, host_link, spine_link, core_link",
               "nics, rails, uplinks", error) &&
           read_clos(topology, node, error);
}

/* The keys beside `file` supply what that file leaves out. */
static bool read_file_options(struct topology *topology, const struct node *node,
                              struct error *error)
{
    struct topology_options *options = &topology->options;

    return node_rate(node_get(node, "host_link"), &options->host_link_bps, error) &&
           node_rate(node_get(node, "uplink"), &options->uplink_bps, error) &&
           node_count(node_get(node, "uplinks"), 1, TOPOLOGY_MAX_UPLINKS, &options->uplinks, error);
}

static bool read_connections(struct topology *topology, const struct node *node,
                             struct error *error)
{
    const uint32_t given = topology->options.connections;
    uint32_t own = topology->fabric->connections;

    if (!node_count(node, 1, FABRIC_MAX_CONNECTIONS, &own, error))
        return false;
    if (given == 0)
        topology->fabric->connections = own;
    else if (own != given)
        notes_add(topology->notes, "%s gives connections %u: taking %u from --connections instead",
                  node->path, own, given);
    return true;
}

bool fabric_yaml_read_common_keys(struct topology *topology, const struct node *node,
                                  struct error *error)
{
    struct fabric *fabric = topology->fabric;
    const struct node *routing = node_get(node, "routing");
    const struct node *goodput = node_get(node, "goodput");

    if (!node_expect(routing, NODE_SCALAR, error) ||
        !read_connections(topology, node_get(node, "connections"), error) ||
        !node_time(node_get(node, "latency"), &fabric->latency_ns, error) ||
        !node_percent(goodput, 1, &fabric->goodput, error))
        return false;
    if (goodput && fabric->goodput == 0)
        return node_fail(goodput, error, "a goodput of 0%% carries nothing");
    if (!routing)
        return true;
    if (strcmp(routing->text, "ecmp") != 0 && strcmp(routing->text, "spray") != 0)
        return node_fail(routing, error, "unknown routing \"%.60s\"; use ecmp or spray",
                         routing->text);

    const enum fabric_routing own =
        strcmp(routing->text, "spray") == 0 ? FABRIC_SPRAY : FABRIC_ECMP;

    if (!topology->options.has_routing)
        fabric->routing = own;
    else if (own != fabric->routing)
        notes_add(topology->notes, "%s gives routing %s: taking that of --routing instead",
                  node->path, routing->text);
    return true;
}

/* A flag, or a file that names this one, may have given them too. */
static bool read_rails(struct topology_options *options, const struct node *node,
                       struct error *error)
{
    const struct node *nics_node = node_get(node, "nics");
    const struct node *rails_node = node_get(node, "rails");
    struct nic_spec nics = {0};
    uint32_t rails = options->rails;

    if (!nic_spec_read(&nics, nics_node, error) ||
        !node_count(rails_node, 1, NIC_SPEC_MAX_NICS, &rails, error))
        return false;
    if (nics_node && !nic_spec_merge(&options->nics, &nics, error))
        return node_wrap(nics_node, error);
    if (rails_node && options->rails > 0 && options->rails != rails)
        return node_fail(rails_node, error,
                         "rails is %u here, but was also given as %u; give it once", rails,
                         options->rails);
    options->rails = rails;
    return true;
}

/* For a fabric that this file spells out. */
static bool finish(struct topology *topology, const struct node *node, struct error *error)
{
    const struct fabric *fabric = topology->fabric;

    topology->counts = (struct topology_counts){.hosts = fabric->host_count,
                                                .switches = fabric->node_count - fabric->host_count,
                                                .links = fabric->link_count / 2,
                                                .switch_links = fabric_count_switch_cables(fabric)};
    return (rails_apply(topology, node->path, error) || node_wrap(node, error)) &&
           (host_names_index(topology->fabric, node->path, topology->notes) ||
            error_no_memory(error));
}

bool fabric_yaml_read_form(struct topology *topology, const struct node *node, struct error *error)
{
    static const struct {
        const char *key;
        const char *required;
        const char *optional;
        bool (*read)(struct topology *topology, const struct node *node, struct error *error);
    } forms[] = {
        {"leaf_spine", "leaf_spine", COMMON_KEYS, read_leaf_spine},
        {"three_tier", "three_tier", COMMON_KEYS, read_three_tier},
        {"cables", "hosts, cables", "switches, nics, rails, " COMMON_KEYS, fabric_cables_read},
        {"file", "file", "host_link, uplink, uplinks, nics, rails, " COMMON_KEYS,
         read_file_options},
    };
    struct fabric *fabric = topology->fabric;

    fabric->routing = topology->options.routing;
    fabric->connections = topology->options.connections;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!node_get(node, forms[i].key))
            continue;
        return node_check_keys(node, forms[i].required, forms[i].optional, error) &&
               read_rails(&topology->options, node, error) &&
               forms[i].read(topology, node, error) &&
               (forms[i].read == read_file_options || finish(topology, node, error));
    }
    return node_check_keys(node, "",
                           "leaf_spine, three_tier, file, hosts, switches, cables, " COMMON_KEYS,
                           error) &&
           node_fail(node, error,
                     "a fabric needs leaf_spine, three_tier, file, or hosts and cables");
}
