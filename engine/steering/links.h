/*
 * The links that probes have shown. A switch answers either from one address of its own, or from
 * that of the port by which the probe came in. In the first case a link is known by the switches at
 * its two ends, and in the second by that port. Each function gives NO_LINK where there is no room.
 */
#pragma once

#include "engine/steering/state.h"

/* Of a link of the fabric that joins a host to its leaf, in either direction. */
uint32_t links_find_nic(struct steering *steering, uint32_t link);

/* Stands for all of a leaf's links up, or down. It carries the subflows whose paths are unknown. */
uint32_t links_find_pool(struct steering *steering, uint32_t leaf, bool is_down);

/* From a leaf to the switch at `hop`, or with a hop of 0 the pool of them. It adds none. */
uint32_t links_look_up_uplink(const struct steering *steering, uint32_t leaf, uint64_t hop);

/* From its choices, which must not be empty. `link` is the fabric's, by which it leaves its host.
 */
struct path_namer links_prepare(struct steering *steering, uint32_t link,
                                const struct probed_path *choices, size_t count);

/* The result has no links where the path is unknown. */
struct steered_path links_name(struct steering *steering, const struct path_namer *namer,
                               const struct probed_path *path);

/* Whether a link of the fabric leads away from the hosts. Call links_prepare() first. */
static inline bool links_leads_up(const struct steering *steering, uint32_t link)
{
    const struct fabric_link *cable = &steering->fabric->links[link];

    return steering->tiers[cable->to] > steering->tiers[cable->from];
}
