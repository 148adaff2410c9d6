/*
 * Turns a collective's connections into loads on links. The engine, the status report, the
 * attribution, the replay and the simulator all get their loads here.
 *
 * Loads are bytes on a link for each byte of the collective's size. They differ from each other
 * only on an ECMP fabric, where a connection whose path is unknown may or may not cross a link.
 */
#pragma once

#include "model/traffic/router.h"

struct loaded_link {
    uint32_t link;
    uint32_t uncertain_count; /* of the connections that may or may not cross it */
    double mean;              /* with each of those spread over all its paths; above 0 */
    double known;             /* if none of those crosses it */
    double worst;             /* if all of them do */
    double largest;           /* the most that one connection can put on it */
};

/* A zeroed one is empty. It holds an entry for each link of the fabric, so keep one and reuse it.
 */
struct link_loads {
    struct loaded_link *links; /* each once, in the order first met; none within a host */
    size_t count;
    double largest_share; /* of one connection that leaves its host */
    double total_share;   /* of all those */

    size_t capacity;
    uint32_t *places; /* by link of the fabric: an index into `links` plus 1, or 0 */
    size_t place_capacity;
};

/*
 * Replaces the loads with those of these connections. Fails where a connection has no route, where
 * its share is negative or not finite, and when memory runs out.
 */
bool link_loads_compute(struct link_loads *loads, struct router *router,
                        const struct connection *connections, size_t count, struct error *error);

/*
 * How many bytes of its size the collective moves in a second with the fabric to itself, by the
 * mean loads; INFINITY where there are none. Fails where a link's capacity is unknown.
 */
bool link_loads_solo_speed(const struct link_loads *loads, const struct fabric *fabric,
                           double *bytes_per_s, struct error *error);

void link_loads_clear(struct link_loads *loads);
