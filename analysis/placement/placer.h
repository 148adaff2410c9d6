/* Hands a fabric's hosts out to jobs. One thread may use a placer, and the fabric outlives it. */
#pragma once

#include "model/topology/fabric.h"

enum placement {
    PLACEMENT_PACKED, /* leaf by leaf */
    PLACEMENT_SPREAD, /* a host from each leaf in turn */
    PLACEMENT_RANDOM,
    PLACEMENTS,         /* those above are the ones that users may name */
    PLACEMENT_BEST_FIT, /* the fullest leaf that has room for the job, or else the emptiest ones */
};

extern const char *const placement_names[PLACEMENTS];

struct placer {
    const struct fabric *fabric;
    enum placement placement;
    struct placed_host *hosts; /* in the order that they are handed out */
    size_t host_count;
};

/*
 * `is_offered` says for each node whether jobs may have it; NULL offers every host with a cable.
 * False when memory runs out. Call placer_clear() either way.
 */
bool placer_start(struct placer *placer, const struct fabric *fabric, const bool *is_offered,
                  enum placement placement, uint64_t seed);

size_t placer_count_free(const struct placer *placer, int64_t now_ns);

/*
 * Takes so many hosts, which must be free at `from_ns`, until `to_ns`. They come in the order of a
 * ring that enters each leaf once. Jobs must be placed in the order that they start.
 */
void placer_take(struct placer *placer, size_t count, int64_t from_ns, int64_t to_ns,
                 uint32_t *hosts);

void placer_clear(struct placer *placer);
