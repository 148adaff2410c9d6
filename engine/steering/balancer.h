/*
 * Chooses a path for each subflow of one collective. A collective goes at the speed of its fullest
 * link, and all its subflows send at once, so the first aim is to spread them evenly. Within that,
 * the aim is to meet as little of others' traffic as it can. It leaves alone what cannot overload.
 *
 * It starts from where the subflows are, and moves one only for a clear gain. It works in slices,
 * so that a large job keeps no order waiting. A zeroed balancer is empty.
 */
#pragma once

#include "common/base/random.h"
#include "common/wire/path.h"

#define NO_LINK 0

/* Its first link leaves the sender's leaf, and its second enters the receiver's. */
struct steered_path {
    uint32_t links[PATH_HOPS]; /* up to the first NO_LINK */
    uint16_t port;
};

#define FOR_EACH_LINK(name, path)                \
    for (const uint32_t *(name) = (path)->links; \
         (name) != (path)->links + PATH_HOPS && *(name) != NO_LINK; (name)++)

/* What the collective finds on a link. Loads are shares of `capacity_bps`. */
struct link_terms {
    double nominal_bps;
    double capacity_bps; /* less, where it is slow */
    double others;       /* their mean load, weighted by what they and it have at stake */
    double others_peak;
    bool is_barred; /* nothing may move onto it */
};

struct balanced_link {
    uint64_t round; /* the rest is stale unless this is the balancer's */
    double own;     /* shares of the collective's size */
    double scale;   /* from those to a load */
    uint32_t first_crossing;
    struct link_terms terms;
    double even; /* `own`, if each subflow were spread over all its choices */
};

struct balanced_subflow {
    const struct steered_path *choices; /* borrowed; there may be none */
    uint32_t choice_count;
    bool is_fixed;
    uint8_t siblings_before; /* of the subflows just before it, which may not have its port */
    uint8_t siblings_after;  /* and just after */
    double share;
    struct steered_path path; /* without links where it is unknown */
    uint32_t next_crossings[PATH_HOPS];
    uint64_t chain; /* the last that moved it */
};

struct balancer {
    struct balanced_link *links;
    size_t link_capacity;
    uint32_t *used_links;
    size_t used_count;
    size_t used_capacity;
    struct balanced_subflow *subflows;
    size_t subflow_count;
    size_t subflow_capacity;

    uint64_t round;
    uint64_t chain;
    double solo_bps;
    uint32_t pass;
    size_t next;
    bool has_moved; /* anything, in this pass */
};

void balancer_clear(struct balancer *balancer);

/* Empties it, for links with numbers below the count. These three fail for lack of memory. */
bool balancer_begin(struct balancer *balancer, size_t link_count);
bool balancer_add_link(struct balancer *balancer, uint32_t link, const struct link_terms *terms);
bool balancer_add_subflow(struct balancer *balancer, const struct balanced_subflow *subflow);

static inline bool balancer_has_link(const struct balancer *balancer, uint32_t link)
{
    return link < balancer->link_capacity && balancer->links[link].round == balancer->round;
}

/* Call once all is added. Returns the collective's solo speed, which is at most the bound. */
double balancer_start(struct balancer *balancer, double bound_bps);

/* Returns whether it has finished. It takes from `*budget` about one for each link weighed. */
bool balancer_work(struct balancer *balancer, int64_t *budget);

/* The collective's time alone over that on an even spread: on its paths, and on random ones. */
double balancer_peak(const struct balancer *balancer);
double balancer_random_peak(struct balancer *balancer, struct random *random);
