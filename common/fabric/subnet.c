#include "common/fabric/subnet.h"

#include "common/base/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct device {
    uint64_t guid;
    bool is_switch;
    char description[NAME_BYTES];
    uint32_t node; /* FABRIC_NONE until built, and for ever if it is left out */
};

/* An adapter's end comes first. */
struct cable {
    struct device *ends[2];
    uint32_t ports[2];
    double capacity_bps;
    bool is_seen_from_both;
};

static struct device *device_of(const struct subnet *subnet, const struct subnet_port *port)
{
    const uint64_t key[] = {port->guid, port->is_switch};

    return map_get(&subnet->devices, key, sizeof key);
}

bool subnet_add_device(struct subnet *subnet, const struct subnet_port *port, struct error *error)
{
    const uint64_t key[] = {port->guid, port->is_switch};
    struct device *device = device_of(subnet, port);

    if (!device) {
        if (map_count(&subnet->devices) == FABRIC_MOST_CABLES)
            return error_set(error, "too many devices; the limit is %d", FABRIC_MOST_CABLES);
        device = malloc(sizeof *device);
        if (!device || !map_put(&subnet->devices, key, sizeof key, device)) {
            free(device);
            return error_no_memory(error);
        }
        *device = (struct device){port->guid, port->is_switch, "", FABRIC_NONE};
    }
    if (device->description[0] == '\0')
        name_copy(device->description, port->description + strspn(port->description, " "));
    return true;
}

static bool comes_first(const struct subnet_port *a, const struct subnet_port *b)
{
    if (a->is_switch != b->is_switch)
        return b->is_switch;
    return a->guid != b->guid ? a->guid < b->guid : a->number < b->number;
}

bool subnet_add_cable(struct subnet *subnet, const struct subnet_port *near,
                      const struct subnet_port *far, double capacity_bps, struct error *error)
{
    const struct subnet_port *first = comes_first(near, far) ? near : far;
    const struct subnet_port *second = first == near ? far : near;
    const uint64_t key[] = {first->guid, first->number};
    struct cable *cable = map_get(&subnet->cables, key, sizeof key);

    if (!subnet_add_device(subnet, near, error) || !subnet_add_device(subnet, far, error))
        return false;
    if (cable) {
        cable->is_seen_from_both = true;
        cable->capacity_bps = cable->capacity_bps > 0 ? cable->capacity_bps : capacity_bps;
        return (cable->ends[1]->guid == second->guid && cable->ports[1] == second->number) ||
               error_set(error, "port %u of 0x%016" PRIx64 " has two cables; are two runs mixed?",
                         first->number, first->guid);
    }
    cable = malloc(sizeof *cable);
    if (!cable || !map_put(&subnet->cables, key, sizeof key, cable)) {
        free(cable);
        return error_no_memory(error);
    }
    *cable = (struct cable){.ends = {device_of(subnet, first), device_of(subnet, second)},
                            .ports = {first->number, second->number},
                            .capacity_bps = capacity_bps};
    return true;
}

/* The processor that does reductions inside a switch shows as an adapter. */
static bool is_aggregation_node(const struct device *device)
{
    return !device->is_switch && strcasestr(device->description, "Aggregation Node");
}

/* A host writes "NAME mlx5_0" or "NAME HCA-1" at boot. Until then, the factory's text stands. */
static bool has_own_name(const struct device *device)
{
    static const char *const makers[] = {"Mellanox",  "ConnectX", "Connect-IB",
                                         "BlueField", "QLogic",   "InfiniHost"};

    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (strcasestr(device->description, makers[i]))
            return false;
    }
    return device->description[0] != '\0' && strncasecmp(device->description, "localhost", 9) != 0;
}

void subnet_name_by_guid(uint64_t guid, bool is_switch, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%c-%016" PRIx64, is_switch ? 'S' : 'H', guid);
}

static bool add_host(struct fabric *fabric, struct device *adapter, struct error *error)
{
    char name[NAME_BYTES];

    name_copy(name, adapter->description);
    name[strcspn(name, " ")] = '\0';
    if (!has_own_name(adapter))
        subnet_name_by_guid(adapter->guid, false, name);
    adapter->node = fabric_find(fabric, name);
    return adapter->node != FABRIC_NONE ||
           fabric_add_node(fabric, name, true, &adapter->node, error);
}

/* A managed switch describes itself as "MF0;NAME:MODEL/U1". */
void subnet_name_switch(const char *description, char name[NAME_BYTES])
{
    const bool is_managed = strncasecmp(description, "MF0;", 4) == 0;

    name_copy(name, description + (is_managed ? 4 : 0));
    if (is_managed)
        name[strcspn(name, ":")] = '\0';
}

static bool add_switch(struct fabric *fabric, struct device *device, struct error *error)
{
    char name[NAME_BYTES];

    subnet_name_switch(device->description, name);
    if (name[0] == '\0' || strchr(name, ' ') || fabric_find(fabric, name) != FABRIC_NONE)
        subnet_name_by_guid(device->guid, true, name);
    return fabric_add_node(fabric, name, false, &device->node, error);
}

/* By adapter and port, so that NIC n of each host is on the same rail; then those of switches. */
static int compare_cables(const void *a, const void *b)
{
    const struct cable *left = *(const struct cable *const *)a;
    const struct cable *right = *(const struct cable *const *)b;
    const struct device *own = left->ends[0];
    const struct device *other = right->ends[0];

    if (own->is_switch != other->is_switch)
        return own->is_switch - other->is_switch;
    if (strcmp(own->description, other->description) != 0)
        return strverscmp(own->description, other->description);
    if (own->guid != other->guid)
        return own->guid < other->guid ? -1 : 1;
    return (left->ports[0] > right->ports[0]) - (left->ports[0] < right->ports[0]);
}

static bool add_nodes(struct subnet *subnet, struct cable *const *cables, struct fabric *fabric,
                      struct error *error)
{
    struct device *device;

    for (size_t i = 0; i < 2 * map_count(&subnet->cables); i++) {
        device = cables[i / 2]->ends[i % 2];
        if (!device->is_switch && !is_aggregation_node(device) && !add_host(fabric, device, error))
            return false;
    }
    MAP_FOR_EACH(device, &subnet->devices) {
        if (device->is_switch && !add_switch(fabric, device, error))
            return false;
    }
    return true;
}

/* The word after the host's name is the device's, unless it is a label such as "HCA-1". */
static bool name_nic(struct fabric *fabric, uint32_t link, const struct device *adapter,
                     uint32_t port, struct error *error)
{
    const char *word = strchrnul(adapter->description, ' ');
    char text[NAME_BYTES + 16];
    char name[NAME_BYTES];
    struct error ignored;

    word += strspn(word, " ");

    const size_t length = strcspn(word, " ");

    snprintf(text, sizeof text, "%.*s:%u", (int)length, word, port);
    if (adapter->is_switch || !has_own_name(adapter) || strncasecmp(word, "HCA", 3) == 0 ||
        strcspn(word, "0123456789") >= length || !fabric_parse_nic_name(text, name, &ignored) ||
        fabric_find_nic(fabric, adapter->node, name) != FABRIC_NONE)
        return true;
    return fabric_name_nic(fabric, link, name, error);
}

static bool add_cable(const struct cable *cable, struct topology *topology, const char *path,
                      struct error *error)
{
    const uint32_t near = cable->ends[0]->node;
    const uint32_t far = cable->ends[1]->node;
    const bool joins_switches = cable->ends[0]->is_switch;
    const uint32_t link = (uint32_t)topology->fabric->link_count;

    topology->counts.links++;
    topology->counts.switch_links += joins_switches;
    if (near == FABRIC_NONE || far == FABRIC_NONE || near == far)
        return true;
    return fabric_add_cable(topology->fabric, near, far,
                            cable->capacity_bps > 0
                                ? cable->capacity_bps
                                : topology_missing_bps(topology, path, !joins_switches),
                            error) &&
           name_nic(topology->fabric, link, cable->ends[0], cable->ports[0], error) &&
           name_nic(topology->fabric, link + 1, cable->ends[1], cable->ports[1], error);
}

static void take_stock(const struct subnet *subnet, struct topology *topology, const char *path)
{
    const struct device *device;
    const struct cable *cable;
    size_t aggregation_nodes = 0;
    size_t nameless = 0;
    size_t one_ended = 0;

    MAP_FOR_EACH(device, &subnet->devices) {
        topology->counts.switches += device->is_switch;
        topology->counts.adapters += !device->is_switch;
        aggregation_nodes += is_aggregation_node(device);
        nameless += !device->is_switch && device->node != FABRIC_NONE && !has_own_name(device);
    }
    MAP_FOR_EACH(cable, &subnet->cables) {
        one_ended += !cable->is_seen_from_both;
    }
    topology->counts.hosts = topology->fabric->host_count;
    if (aggregation_nodes > 0)
        notes_add(topology->notes,
                  "%s: left out %zu aggregation nodes, which are parts of switches", path,
                  aggregation_nodes);
    if (nameless > 0)
        notes_add(topology->notes,
                  "%s: %zu adapters name no host: assumed a host for each, called H-GUID", path,
                  nameless);
    if (one_ended > 0)
        notes_add(topology->notes,
                  "%s lists %zu of its cables from one end only; it may be cut off", path,
                  one_ended);
}

bool subnet_build(struct subnet *subnet, struct topology *topology, const char *path,
                  struct error *error)
{
    const size_t count = map_count(&subnet->cables);
    struct map_entry *cursor = subnet->cables.entries;

    if (count == 0)
        return error_set(error, "the file lists no cables");

    struct cable **cables = calloc(count, sizeof *cables);

    if (!cables)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        cables[i] = map_next(&cursor);
    qsort(cables, count, sizeof *cables, compare_cables);

    bool ok = add_nodes(subnet, cables, topology->fabric, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = add_cable(cables[i], topology, path, error);
    free(cables);
    take_stock(subnet, topology, path);
    return ok;
}

static void free_all(struct map *map)
{
    for (struct map_entry *cursor = map->entries; cursor;)
        free(map_next(&cursor));
    map_clear(map);
}

void subnet_clear(struct subnet *subnet)
{
    free_all(&subnet->devices);
    free_all(&subnet->cables);
}
