/*
 * The fluid network: transmissions move at the speeds that max-min sharing gives them, each under a
 * limit of its own, and are done when their work runs out.
 *
 * Changes take effect together, at network_settle(). A transmission's progress is updated only when
 * its speed changes, so an event costs nothing where it changes nothing. One thread may use a
 * network.
 */
#pragma once

#include "sim/fluid/event_queue.h"
#include "sim/fluid/sharing.h"

/* What one kind of routed traffic has done in all, up to `since_ns`. */
struct meter {
    double bytes;     /* of its collectives' size */
    double sending_s; /* in which it moved at all */
    double speed;
    int64_t since_ns;
};

/* It borrows all of these. */
struct network {
    struct event_queue *events;
    struct sharing *sharing;
    const struct routed_traffic *metered;
    struct meter *meters; /* one for each of those; or NULL */
};

/* Part of its owner, who may read it, and zeroed at first. */
struct transmission {
    struct claim claim; /* first, so that the claim leads back here */
    struct event done;  /* the owner adds it to the event queue; the network sets it */
    /* Optional: told of each stretch at one speed as it ends, from `updated_ns` to now. */
    void (*observe)(void *owner);

    int64_t updated_ns;
    double speed;       /* since then, as a fraction of solo speed */
    double remaining_s; /* then, at solo speed */
    double held_s;      /* until then: the time lost while its limit was what held it back */
};

/* `solo_s` may be infinite. The routed traffic must have loads. */
void network_start(const struct network *network, struct transmission *transmission,
                   const struct routed_traffic *routed, double solo_s, double limit);
void network_limit(const struct network *network, struct transmission *transmission, double limit);
void network_stop(const struct network *network, struct transmission *transmission);

/* Works out the speeds, and when each transmission will be done. Call before the clock moves on. */
void network_settle(const struct network *network);

/* What is left of a running transmission now, in seconds at solo speed. */
double network_remaining_s(const struct network *network, const struct transmission *transmission);

const struct meter *network_read_meter(const struct network *network,
                                       const struct routed_traffic *routed);

/*
 * Adds to each link's entry the seconds, at the fabric's capacity, that it has carried since the
 * meters stood at `counted_bytes`. That has an entry for each of the map's, and is brought up to
 * date.
 */
void network_count_links(const struct network *network, const struct traffic_map *map,
                         double *counted_bytes, double *carried_s);

bool transmission_is_held(const struct transmission *transmission);
