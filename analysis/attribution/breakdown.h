/*
 * Divides the time of a collective between its causes. Private to this folder.
 *
 * What it took beyond its time on idle links is measured. Each cause in turn then takes as much of
 * that as it could have cost, so the parts never come to more than the whole.
 *
 * Only the engine's estimator decides that a link is slow, and its findings come as records. Where
 * nothing known explains a large loss, the links are ranked as suspects, which is marked as a
 * guess.
 */
#pragma once

#include "analysis/attribution/traffic.h"
#include "common/wire/cause.h"

struct blamed_links {
    uint32_t first[CAUSE_MAX_LINKS];
    uint32_t count; /* of all */
};

struct charge {
    enum cause cause;
    const struct traffic_pattern *contender; /* or NULL */
    uint32_t host;                           /* of a late rank */
    struct blamed_links links;
    bool is_guess;
    double lost_s;
    double rate_bps; /* a mean, by time lost */
};

/* A zeroed one is empty. */
struct breakdown {
    uint64_t collectives;
    double solo_s;
    struct charge *charges;
    size_t charge_count;
    size_t charge_capacity;

    /* Scratch. */
    uint64_t visit;
    size_t next_charge; /* where a search begins: contenders come in the same order each time */
    struct pressure *pressures;
    size_t pressure_capacity;
};

/* Adds one of the pattern's spans to the breakdown. */
void breakdown_add_span(struct traffic *traffic, struct traffic_pattern *pattern,
                        const struct span *span, struct breakdown *breakdown);

void breakdown_clear(struct breakdown *breakdown);
