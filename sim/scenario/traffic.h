/* The flows that a kind of collective makes on a group (docs/scenarios.md, "Steps"). */
#pragma once

#include "sim/scenario/scenario.h"

/* For traffic whose sets differ. Zero the traffic's flows first; the caller frees them. */
struct traffic_builder {
    const struct scenario *scenario;
    const struct scenario_job *job;
    struct traffic *traffic;
    size_t capacity;
};

/* Adds the flows of a collective on one set, whose size is `scale` times the step's. */
bool traffic_add_set(struct traffic_builder *builder, enum collective_kind kind,
                     const uint32_t *set, uint32_t size, double scale, struct error *error);

/* Ends the building: sets that share NICs give flows between the same two. */
void traffic_merge_flows(struct traffic *traffic);

/* Fills in flows and latency steps, given kind and group. The caller frees the flows. */
bool traffic_build(struct traffic *traffic, const struct scenario *scenario,
                   const struct scenario_job *job, struct error *error);

/* What each rank of a ring or chain sends the next, for each byte of the collective's size. */
double traffic_ring_share(enum collective_kind kind, uint32_t size);

/* Whether the scenario has room for so many more flows. */
bool traffic_check_fits(const struct scenario *scenario, double flow_count, struct error *error);
