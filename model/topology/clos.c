#include "model/topology/clos.h"

#include <stdio.h>

struct builder {
    struct fabric *fabric;
    const struct clos *clos;
    uint32_t first_leaf;
    uint32_t first_spine;
    uint32_t first_core;
};

static uint32_t core_cables_per_pod(const struct clos *clos)
{
    if (clos->cores == 0 || clos->spines == 0)
        return 0;
    return clos->cores > clos->spines ? clos->cores : clos->spines;
}

static bool check_size(const struct clos *clos, struct error *error)
{
    const double leaves = (double)clos->pods * clos->leaves;
    const double hosts = leaves / clos->rails * clos->hosts_per_leaf;
    const double switches = leaves + (double)clos->pods * clos->spines + clos->cores;
    const double joined = leaves * clos->spines + (double)clos->pods * core_cables_per_pod(clos);
    const double cables = hosts * clos->nics + joined * clos->uplinks;

    if (clos->leaves % clos->rails != 0 || clos->nics % clos->rails != 0)
        return error_set(error, "leaves (%u) and nics (%u) must be multiples of rails (%u)",
                         clos->leaves, clos->nics, clos->rails);
    return fabric_check_size(hosts, switches, cables, error);
}

static bool add_tier(struct fabric *fabric, const char *stem, uint32_t count, bool is_host,
                     struct error *error)
{
    for (uint32_t i = 0, node; i < count; i++) {
        char name[32];

        snprintf(name, sizeof name, "%s%u", stem, i);
        if (!fabric_add_node(fabric, name, is_host, &node, error))
            return false;
    }
    return true;
}

static bool cable_hosts(const struct builder *builder, struct error *error)
{
    const struct clos *clos = builder->clos;

    for (uint32_t host = 0; host < builder->first_leaf; host++) {
        const uint32_t leaf = builder->first_leaf + host / clos->hosts_per_leaf * clos->rails;

        for (uint32_t nic = 0; nic < clos->nics; nic++) {
            if (!fabric_add_cable(builder->fabric, host, leaf + nic % clos->rails,
                                  clos->host_link_bps, error))
                return false;
        }
    }
    return true;
}

static bool join(const struct builder *builder, uint32_t lower, uint32_t upper, double capacity_bps,
                 struct error *error)
{
    for (uint32_t i = 0; i < builder->clos->uplinks; i++) {
        if (!fabric_add_cable(builder->fabric, lower, upper, capacity_bps, error))
            return false;
    }
    return true;
}

static bool cable_pod(const struct builder *builder, uint32_t pod, struct error *error)
{
    const struct clos *clos = builder->clos;
    const uint32_t first_leaf = builder->first_leaf + pod * clos->leaves;
    const uint32_t first_spine = builder->first_spine + pod * clos->spines;

    for (uint32_t leaf = 0; leaf < clos->leaves; leaf++) {
        for (uint32_t spine = 0; spine < clos->spines; spine++) {
            if (!join(builder, first_leaf + leaf, first_spine + spine, clos->spine_link_bps, error))
                return false;
        }
    }
    /* The cores are dealt out to the spines in turn, which makes the planes of a fat tree. */
    for (uint32_t i = 0; i < core_cables_per_pod(clos); i++) {
        if (!join(builder, first_spine + i % clos->spines, builder->first_core + i % clos->cores,
                  clos->core_link_bps, error))
            return false;
    }
    return true;
}

bool clos_build(struct fabric *fabric, const struct clos *clos, struct error *error)
{
    if (!check_size(clos, error))
        return false;

    const uint32_t leaves = clos->pods * clos->leaves;
    const uint32_t spines = clos->pods * clos->spines;
    const uint32_t hosts = leaves / clos->rails * clos->hosts_per_leaf;
    const struct builder builder = {fabric, clos, hosts, hosts + leaves, hosts + leaves + spines};
    bool ok = add_tier(fabric, "h", hosts, true, error) &&
              add_tier(fabric, "leaf", leaves, false, error) &&
              add_tier(fabric, "spine", spines, false, error) &&
              add_tier(fabric, "core", clos->cores, false, error) && cable_hosts(&builder, error);

    for (uint32_t pod = 0; ok && pod < clos->pods; pod++)
        ok = cable_pod(&builder, pod, error);
    return ok;
}
