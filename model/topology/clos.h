/* Regular fabrics of two or three tiers, built from a few numbers (docs/fabrics.md). */
#pragma once

#include "model/topology/fabric.h"

/* Only `spines` and `cores` may be 0. */
struct clos {
    uint32_t pods;
    uint32_t leaves; /* in each pod */
    uint32_t spines; /* in each pod */
    uint32_t cores;
    uint32_t hosts_per_leaf;
    uint32_t nics;    /* of each host */
    uint32_t rails;   /* NIC n goes to the leaf of rail n % rails */
    uint32_t uplinks; /* parallel cables between two switches that are joined */
    double host_link_bps;
    double spine_link_bps;
    double core_link_bps;
};

/* Adds hosts h0..., leaf0..., spine0... and core0..., in that order, to an empty fabric. */
bool clos_build(struct fabric *fabric, const struct clos *clos, struct error *error);
