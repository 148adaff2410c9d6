#include "model/topology/subnet.h"

#include "common/base/array.h"
#include "model/topology/adapter_name.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A listing is of one subnet, which has 49,151 addresses. These leave room for ten joined. */
#define MAX_DEVICES 500000
#define MAX_CABLES 1000000

#define MAX_LANES 12

struct device {
    uint64_t guid;
    uint32_t node; /* FABRIC_NONE until built, and for ever if it is left out */
    bool is_switch;
    bool is_named;      /* an adapter whose description says which host it is in */
    char description[]; /* while it is empty, with room for any */
};

/* An adapter's end comes first. */
struct cable {
    struct device *ends[2];
    uint32_t ports[2];
    double capacity_bps;
    bool is_seen_from_both;
};

double subnet_speed_bps(unsigned long lanes, const char *name)
{
    /* After line coding: 8b/10b up to QDR, and 64b/66b on FDR's 14.0625 Gbaud. */
    static const struct {
        const char *name;
        double lane_bps;
    } speeds[] = {{"SDR", 2e9},  {"DDR", 4e9},  {"QDR", 8e9},   {"FDR10", 10e9}, {"FDR", 13.636e9},
                  {"EDR", 25e9}, {"HDR", 50e9}, {"NDR", 100e9}, {"XDR", 200e9}};

    for (size_t i = 0; lanes <= MAX_LANES && i < COUNT_OF(speeds); i++) {
        if (strncasecmp(name, speeds[i].name, strlen(speeds[i].name)) == 0)
            return (double)lanes * speeds[i].lane_bps;
    }
    return 0;
}

/* The processor that does reductions inside a switch shows as an adapter. */
static bool is_host_adapter(const struct device *device)
{
    return !device->is_switch && !strcasestr(device->description, "Aggregation Node");
}

bool subnet_check_size(size_t devices, size_t cables, struct error *error)
{
    return (devices <= MAX_DEVICES && cables <= MAX_CABLES) ||
           error_set(error, "too large for InfiniBand; the limit is %d devices and %d cables",
                     MAX_DEVICES, MAX_CABLES);
}

static bool find_device(struct subnet *subnet, const struct subnet_port *port,
                        struct device **found, struct error *error)
{
    const uint64_t key[] = {port->guid, port->is_switch};
    const char *description = port->description + strspn(port->description, " ");
    struct device *device = map_get(&subnet->devices, key, sizeof key);

    if (!device) {
        if (!subnet_check_size(map_count(&subnet->devices) + 1, 0, error))
            return false;
        device =
            calloc(1, sizeof *device + (description[0] ? strlen(description) + 1 : NAME_BYTES));
        if (!device || !map_put(&subnet->devices, key, sizeof key, device)) {
            free(device);
            return error_no_memory(error);
        }
        device->guid = port->guid;
        device->is_switch = port->is_switch;
        device->node = FABRIC_NONE;
    }
    if (device->description[0] == '\0')
        name_copy(device->description, description);
    *found = device;
    return true;
}

bool subnet_add_device(struct subnet *subnet, const struct subnet_port *port, struct error *error)
{
    struct device *device;

    return find_device(subnet, port, &device, error);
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
    struct device *ends[2];

    if (!find_device(subnet, near, &ends[first != near], error) ||
        !find_device(subnet, far, &ends[first == near], error))
        return false;
    if (cable) {
        cable->is_seen_from_both = true;
        cable->capacity_bps = cable->capacity_bps > 0 ? cable->capacity_bps : capacity_bps;
        return (cable->ends[1]->guid == second->guid && cable->ports[1] == second->number) ||
               error_set(error, "port %u of 0x%016" PRIx64 " has two cables; are two runs mixed?",
                         first->number, first->guid);
    }
    if (!subnet_check_size(0, map_count(&subnet->cables) + 1, error))
        return false;
    cable = malloc(sizeof *cable);
    if (!cable || !map_put(&subnet->cables, key, sizeof key, cable)) {
        free(cable);
        return error_no_memory(error);
    }
    *cable = (struct cable){.ends = {ends[0], ends[1]},
                            .ports = {first->number, second->number},
                            .capacity_bps = capacity_bps};
    return true;
}

void subnet_name_by_guid(uint64_t guid, bool is_switch, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%c-%016" PRIx64, is_switch ? 'S' : 'H', guid);
}

static bool add_host(struct fabric *fabric, struct device *adapter, struct error *error)
{
    struct adapter_name own = adapter_name_parse(adapter->description);
    char *name = own.host;

    if (!adapter->is_named)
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

/* Decides which adapters are in the host that they name. False when memory runs out. */
static bool judge_claims(const struct subnet *subnet, struct cable *const *cables,
                         struct topology *topology, const char *path)
{
    const size_t end_count = 2 * map_count(&subnet->cables);
    struct adapter_claims claims = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < end_count; i++) {
        const struct device *device = cables[i / 2]->ends[i % 2];

        ok = !is_host_adapter(device) ||
             adapter_claims_add(&claims, device->description, cables[i / 2]->ports[i % 2]);
    }
    for (size_t i = 0; ok && i < end_count; i++) {
        struct device *device = cables[i / 2]->ends[i % 2];

        device->is_named =
            is_host_adapter(device) && adapter_claims_uphold(&claims, device->description);
    }
    adapter_claims_note(&claims, path, topology->notes);
    adapter_claims_clear(&claims);
    return ok;
}

static bool add_nodes(struct subnet *subnet, struct cable *const *cables, struct fabric *fabric,
                      struct error *error)
{
    struct device *device;

    for (size_t i = 0; i < 2 * map_count(&subnet->cables); i++) {
        device = cables[i / 2]->ends[i % 2];
        if (is_host_adapter(device) && !add_host(fabric, device, error))
            return false;
    }
    MAP_FOR_EACH(device, &subnet->devices) {
        if (device->is_switch && !add_switch(fabric, device, error))
            return false;
    }
    return true;
}

static bool name_nic(struct fabric *fabric, uint32_t link, const struct device *adapter,
                     uint32_t port, struct error *error)
{
    if (!adapter->is_named)
        return true;

    const struct adapter_name own = adapter_name_parse(adapter->description);
    char text[NAME_BYTES + 16];
    char name[NAME_BYTES];
    struct error ignored;

    snprintf(text, sizeof text, "%s:%u", own.device, port);
    return own.is_label || !fabric_parse_nic_name(text, name, &ignored) ||
           fabric_find_nic(fabric, adapter->node, name) != FABRIC_NONE ||
           fabric_name_nic(fabric, link, name, error);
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
    size_t loops = 0;

    MAP_FOR_EACH(device, &subnet->devices) {
        topology->counts.switches += device->is_switch;
        topology->counts.adapters += !device->is_switch;
        aggregation_nodes += !device->is_switch && !is_host_adapter(device);
        nameless += is_host_adapter(device) && device->node != FABRIC_NONE &&
                    !adapter_name_parse(device->description).host[0];
    }
    MAP_FOR_EACH(cable, &subnet->cables) {
        one_ended += !cable->is_seen_from_both;
        loops +=
            cable->ends[0]->node == cable->ends[1]->node && cable->ends[0]->node != FABRIC_NONE;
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
    if (loops > 0)
        notes_add(topology->notes, "%s: left out %zu cables that join a switch or host to itself",
                  path, loops);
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

    bool ok = (judge_claims(subnet, cables, topology, path) || error_no_memory(error)) &&
              add_nodes(subnet, cables, topology->fabric, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = add_cable(cables[i], topology, path, error);
    free(cables);
    topology->fabric->is_infiniband = true;
    take_stock(subnet, topology, path);
    return ok;
}

void subnet_clear(struct subnet *subnet)
{
    map_free_values(&subnet->devices);
    map_free_values(&subnet->cables);
}
