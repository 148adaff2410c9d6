/* The order in which a fabric's hosts are handed out to jobs. */
#pragma once

#include "model/topology/fabric.h"

enum placement {
    PLACEMENT_PACKED, /* leaf by leaf */
    PLACEMENT_SPREAD, /* a host from each leaf in turn */
    PLACEMENT_RANDOM,
    PLACEMENTS,
};

extern const char *const placement_names[PLACEMENTS];

struct placer {
    struct placed_host *hosts;
    size_t free_count;
    size_t taken_count;
};

/* False when memory runs out. */
bool placer_start(struct placer *placer, const struct fabric *fabric, enum placement placement,
                  uint64_t seed);

/* Takes so many of the free hosts, in the order of a ring that enters each leaf once. */
void placer_take(struct placer *placer, size_t count, uint32_t *hosts);

void placer_clear(struct placer *placer);
