/*
 * Max-min sharing that is kept up to date, rather than worked out afresh at every event.
 *
 * A claim's level is its speed over its weight. The sharing is max-min when each claim is at its
 * limit or has a bottleneck: a full link on which no claim has a higher level. A change at one
 * level can disturb only higher ones, so the links that it touches are put right from the lowest
 * level up, and the work done is in proportion to the speeds that really change. One thread may use
 * a sharing.
 */
#pragma once

#include "sim/fluid/traffic_map.h"

struct sharing;

/* Part of its owner, who may read it, and zeroed at first. Speeds are fractions of solo speed. */
struct claim {
    double speed; /* final after sharing_settle() */
    double limit;
    double weight;
    double level_per_speed;              /* 1 over that */
    struct shared_link *bottleneck;      /* NULL where it is at its limit */
    const struct routed_traffic *routed; /* NULL while it claims nothing */
    bool has_changed;
};

/* There may be so many claims, and no two may have the same routed traffic at once. */
struct sharing *sharing_create(const struct traffic_map *map, size_t link_count, size_t max_claims);
void sharing_destroy(struct sharing *sharing);

/* Call these two before and after the loads of routed traffic change. The second may lack memory.
 */
void sharing_withdraw(struct sharing *sharing, const struct routed_traffic *routed);
bool sharing_admit(struct sharing *sharing, const struct routed_traffic *routed);

void sharing_add(struct sharing *sharing, struct claim *claim, const struct routed_traffic *routed,
                 double limit);
void sharing_limit(struct sharing *sharing, struct claim *claim, double limit);
void sharing_remove(struct sharing *sharing, struct claim *claim);

/* Leaves a link with this fraction of its capacity. */
void sharing_scale_link(struct sharing *sharing, uint32_t link, double fraction);
double sharing_link_scale(const struct sharing *sharing, uint32_t link);

/*
 * Gives the claims whose speeds may have changed since the last call, valid until the next change.
 */
size_t sharing_settle(struct sharing *sharing, struct claim *const **changed);
