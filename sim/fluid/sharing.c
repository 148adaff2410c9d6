#include "sim/fluid/sharing.h"

#include "common/base/array.h"
#include "common/base/timers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A link is overloaded only by more than this part of it. */
#define OVERLOAD 1e-11

/* A speed that would change by less than this part of itself stays, and the change stops there. */
#define SAME_SPEED 1e-12

struct crossing {
    struct claim *claim;
    double share;
};

struct shared_link {
    double load;       /* the sum of its claims' speeds times their shares */
    double capacity;   /* as a fraction of the fabric's */
    double level;      /* of the claims whose bottleneck it is; INFINITY where there are none */
    double next_level; /* while it is overloaded and waits in the queue */
    bool is_touched;
    uint32_t crossing_count;
    struct crossing *crossings;
    size_t crossing_capacity;
    size_t route_count; /* of the routed traffic that crosses it, running or not */
    struct timer entry; /* set while it is unsettled */
};

struct sharing {
    struct shared_link *links;
    size_t link_count;
    struct shared_link **touched; /* whose place in the queue has yet to be worked out */
    size_t touched_count;
    struct timers queue;
    struct claim **changed;
    size_t changed_count;
};

void sharing_withdraw(struct sharing *sharing, const struct routed_traffic *routed)
{
    for (size_t i = 0; i < routed->contended_count; i++)
        sharing->links[routed->loads[i].link].route_count--;
}

bool sharing_admit(struct sharing *sharing, const struct routed_traffic *routed)
{
    for (size_t i = 0; i < routed->contended_count; i++) {
        struct shared_link *link = &sharing->links[routed->loads[i].link];

        link->route_count++;
        if (!ARRAY_RESERVE(link->crossings, link->crossing_capacity, link->route_count))
            return false;
    }
    return true;
}

static bool lay_out_links(struct sharing *sharing, const struct traffic_map *map, size_t link_count)
{
    sharing->link_count = link_count;
    for (struct shared_link *link = sharing->links; link < sharing->links + link_count; link++)
        *link = (struct shared_link){.capacity = 1, .level = INFINITY, .entry.owner = link};
    for (size_t i = 0; i < map->count; i++) {
        if (!sharing_admit(sharing, &map->all[i]))
            return false;
    }
    return true;
}

struct sharing *sharing_create(const struct traffic_map *map, size_t link_count, size_t max_claims)
{
    struct sharing *sharing = calloc(1, sizeof *sharing);

    if (!sharing)
        return NULL;
    sharing->links = array_create(link_count, sizeof *sharing->links);
    sharing->touched = array_create(link_count, sizeof *sharing->touched);
    sharing->changed = array_create(max_claims, sizeof *sharing->changed);
    if (!sharing->links || !sharing->touched || !sharing->changed ||
        !timers_reserve(&sharing->queue, link_count) || !lay_out_links(sharing, map, link_count)) {
        sharing_destroy(sharing);
        return NULL;
    }
    return sharing;
}

void sharing_destroy(struct sharing *sharing)
{
    if (!sharing)
        return;
    timers_clear(&sharing->queue);
    for (size_t i = 0; i < sharing->link_count; i++)
        free(sharing->links[i].crossings);
    free(sharing->links);
    free(sharing->touched);
    free(sharing->changed);
    free(sharing);
}

static bool is_overloaded(const struct shared_link *link)
{
    return link->load > link->capacity + OVERLOAD;
}

/* A link that has room, and is no claim's bottleneck, has nothing to put right. */
static void touch(struct sharing *sharing, struct shared_link *link)
{
    if (link->is_touched || (link->level == INFINITY && !is_overloaded(link)))
        return;
    link->is_touched = true;
    sharing->touched[sharing->touched_count++] = link;
}

static void set_speed(struct sharing *sharing, struct claim *claim, double speed)
{
    const struct routed_traffic *routed = claim->routed;
    const double change = speed - claim->speed;

    claim->speed = speed;
    for (size_t i = 0; i < routed->contended_count; i++) {
        struct shared_link *link = &sharing->links[routed->loads[i].link];

        link->load += change * routed->loads[i].share;
        if (link != claim->bottleneck)
            touch(sharing, link);
    }
    if (!claim->has_changed)
        sharing->changed[sharing->changed_count++] = claim;
    claim->has_changed = true;
}

void sharing_add(struct sharing *sharing, struct claim *claim, const struct routed_traffic *routed,
                 double limit)
{
    claim->routed = routed;
    claim->weight = 1 / routed->connection_bytes_per_s;
    claim->level_per_speed = routed->connection_bytes_per_s;
    claim->limit = limit;
    for (size_t i = 0; i < routed->contended_count; i++) {
        struct shared_link *link = &sharing->links[routed->loads[i].link];

        link->crossings[link->crossing_count++] = (struct crossing){claim, routed->loads[i].share};
    }
    set_speed(sharing, claim, limit);
}

void sharing_limit(struct sharing *sharing, struct claim *claim, double limit)
{
    claim->limit = limit;
    if (claim->bottleneck && limit >= claim->speed)
        return;
    claim->bottleneck = NULL;
    set_speed(sharing, claim, limit);
}

void sharing_remove(struct sharing *sharing, struct claim *claim)
{
    const struct routed_traffic *routed = claim->routed;

    claim->bottleneck = NULL;
    set_speed(sharing, claim, 0);
    claim->routed = NULL;
    for (size_t i = 0; i < routed->contended_count; i++) {
        struct shared_link *link = &sharing->links[routed->loads[i].link];
        struct crossing *crossing = link->crossings;

        while (crossing->claim != claim)
            crossing++;
        *crossing = link->crossings[--link->crossing_count];
    }
}

void sharing_scale_link(struct sharing *sharing, uint32_t link, double fraction)
{
    sharing->links[link].capacity = fraction;
    touch(sharing, &sharing->links[link]);
}

double sharing_link_scale(const struct sharing *sharing, uint32_t link)
{
    return sharing->links[link].capacity;
}

/* A link's load is concave in the level, and made of straight pieces. This is one of them. */
struct piece {
    double spare;  /* what is left by the claims that want no higher level */
    double growth; /* the load of the others at a level of 1 */
    double from_level;
    double to_level;
};

static struct piece piece_at(const struct shared_link *link, double level)
{
    struct piece piece = {.spare = link->capacity, .to_level = INFINITY};

    for (uint32_t i = 0; i < link->crossing_count; i++) {
        const struct crossing *crossing = &link->crossings[i];
        const struct claim *claim = crossing->claim;
        /* What it would take if this link did not hold it back. */
        const double wanted = claim->bottleneck == link ? claim->limit : claim->speed;
        const double wanted_level = wanted * claim->level_per_speed;

        if (wanted_level <= level) {
            piece.spare -= crossing->share * wanted;
            piece.from_level = wanted_level > piece.from_level ? wanted_level : piece.from_level;
        } else {
            piece.growth += crossing->share * claim->weight;
            piece.to_level = wanted_level < piece.to_level ? wanted_level : piece.to_level;
        }
    }
    return piece;
}

/*
 * The level at which the link fills, or INFINITY. Newton's method, after at most one step down,
 * climbs to the right piece.
 */
static double filling_level(const struct shared_link *link)
{
    double level = link->level < INFINITY ? link->level : 0;

    for (bool is_first = true;; is_first = false) {
        const struct piece piece = piece_at(link, level);

        if (piece.growth == 0 && piece.spare >= -OVERLOAD)
            return INFINITY;
        if (piece.growth == 0 && !is_first)
            return level;
        level = piece.spare > 0 ? piece.spare / piece.growth : 0;
        if (level <= piece.to_level && (level >= piece.from_level || !is_first))
            return level;
    }
}

/* Moves the claims that the link holds back to its new level. */
static void put_right(struct sharing *sharing, struct shared_link *link)
{
    const double level = is_overloaded(link) ? link->next_level : filling_level(link);
    double load = 0;

    link->is_touched = true;
    for (uint32_t i = 0; i < link->crossing_count; i++) {
        struct claim *claim = link->crossings[i].claim;
        const double allowed = level * claim->weight;

        if (claim->bottleneck == link || allowed < claim->speed * (1 - SAME_SPEED)) {
            const double speed = allowed < claim->limit ? allowed : claim->limit;

            claim->bottleneck = allowed < claim->limit ? link : NULL;
            if (fabs(speed - claim->speed) > SAME_SPEED * speed)
                set_speed(sharing, claim, speed);
        }
        load += link->crossings[i].share * claim->speed;
    }
    link->is_touched = false;
    link->level = level;
    link->load = load; /* which sheds the rounding that changes have left in it */
}

/* The queue is a heap of timers: doubles that are not negative sort as their bits do. */
static void queue_touched(struct sharing *sharing)
{
    for (size_t i = 0; i < sharing->touched_count; i++) {
        struct shared_link *link = sharing->touched[i];
        const double level = is_overloaded(link) ? filling_level(link) : INFINITY;
        const double lowest = level < link->level ? level : link->level;
        int64_t bits;

        link->next_level = level;
        memcpy(&bits, &lowest, sizeof bits);
        timers_set(&sharing->queue, &link->entry, lowest < INFINITY ? bits : NEVER_NS);
        link->is_touched = false;
    }
    sharing->touched_count = 0;
}

size_t sharing_settle(struct sharing *sharing, struct claim *const **changed)
{
    queue_touched(sharing);
    while (sharing->queue.count > 0) {
        put_right(sharing, timers_take_due(&sharing->queue, NEVER_NS));
        queue_touched(sharing);
    }

    const size_t count = sharing->changed_count;

    for (size_t i = 0; i < count; i++)
        sharing->changed[i]->has_changed = false;
    sharing->changed_count = 0;
    *changed = sharing->changed;
    return count;
}
