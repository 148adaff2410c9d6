#include "analysis/placement/placer.h"

#include "common/base/compare.h"
#include "common/base/random.h"

#include <stdlib.h>

const char *const placement_names[PLACEMENTS] = {"packed", "spread", "random"};

struct placed_host {
    uint32_t node;
    uint32_t leaf;
    uint64_t priority; /* the lowest are handed out first, and equal ones leaf by leaf */
    int64_t free_ns;   /* when its last job stops */
};

/* That of its first NIC. */
static uint32_t leaf_of(const struct fabric *fabric, uint32_t host)
{
    const struct fabric_node *node = &fabric->nodes[host];

    return node->link_count > 0 ? fabric->links[node->links[0]].to : host;
}

static int compare_hosts(const void *a, const void *b)
{
    const struct placed_host *left = a;
    const struct placed_host *right = b;

    if (left->priority != right->priority)
        return compare_unsigned(left->priority, right->priority);
    if (left->leaf != right->leaf)
        return compare_unsigned(left->leaf, right->leaf);
    return compare_unsigned(left->node, right->node);
}

static int compare_leaves(const void *a, const void *b, void *fabric)
{
    const uint32_t left = *(const uint32_t *)a;
    const uint32_t right = *(const uint32_t *)b;

    return compare_hosts(&(struct placed_host){left, .leaf = leaf_of(fabric, left)},
                         &(struct placed_host){right, .leaf = leaf_of(fabric, right)});
}

/* Hosts with fewer NICs come last: in a cluster of GPU hosts they serve storage or logins. */
static void prioritise(struct placer *placer, struct random random)
{
    struct placed_host *hosts = placer->hosts;

    for (size_t i = 0, place_in_leaf = 0; i < placer->host_count; i++) {
        const uint64_t shortfall = UINT32_MAX - placer->fabric->nodes[hosts[i].node].link_count;

        place_in_leaf = i > 0 && hosts[i].leaf == hosts[i - 1].leaf ? place_in_leaf + 1 : 0;
        hosts[i].priority = shortfall << 32;
        if (placer->placement != PLACEMENT_PACKED)
            hosts[i].priority |=
                placer->placement == PLACEMENT_SPREAD ? place_in_leaf : random_next(&random) >> 32;
    }
    qsort(hosts, placer->host_count, sizeof *hosts, compare_hosts);
}

bool placer_start(struct placer *placer, const struct fabric *fabric, const bool *is_offered,
                  enum placement placement, uint64_t seed)
{
    *placer = (struct placer){fabric, placement,
                              calloc(fabric->host_count + 1, sizeof *placer->hosts), 0};
    if (!placer->hosts)
        return false;
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        if (fabric->nodes[i].is_host &&
            (is_offered ? is_offered[i] : fabric->nodes[i].link_count > 0))
            placer->hosts[placer->host_count++] =
                (struct placed_host){i, .leaf = leaf_of(fabric, i)};
    }
    qsort(placer->hosts, placer->host_count, sizeof *placer->hosts, compare_hosts);
    if (placement != PLACEMENT_BEST_FIT)
        prioritise(placer, (struct random){seed});
    return true;
}

size_t placer_count_free(const struct placer *placer, int64_t now_ns)
{
    size_t count = 0;

    for (size_t i = 0; i < placer->host_count; i++)
        count += placer->hosts[i].free_ns <= now_ns;
    return count;
}

/* The first host of the leaf that fits best. `*room` is how many of that leaf's hosts are free. */
static struct placed_host *choose_leaf(const struct placer *placer, size_t wanted, int64_t now_ns,
                                       size_t *room)
{
    struct placed_host *const end = placer->hosts + placer->host_count;
    struct placed_host *best = placer->hosts;

    *room = 0;
    for (struct placed_host *first = best, *host = best; first < end; first = host) {
        size_t free_count = 0;

        for (; host < end && host->leaf == first->leaf; host++)
            free_count += host->free_ns <= now_ns;
        if (*room < wanted ? free_count > *room : free_count >= wanted && free_count < *room) {
            best = first;
            *room = free_count;
        }
    }
    return best;
}

void placer_take(struct placer *placer, size_t count, int64_t from_ns, int64_t to_ns,
                 uint32_t *hosts)
{
    const bool fits = placer->placement == PLACEMENT_BEST_FIT;

    for (size_t taken = 0, room = count; taken < count;) {
        struct placed_host *host =
            fits ? choose_leaf(placer, count - taken, from_ns, &room) : placer->hosts;

        for (; room > 0 && taken < count; host++) {
            if (host->free_ns > from_ns)
                continue;
            host->free_ns = to_ns > from_ns ? to_ns : from_ns + 1;
            hosts[taken++] = host->node;
            room--;
        }
    }
    if (!fits)
        qsort_r(hosts, count, sizeof *hosts, compare_leaves, (void *)placer->fabric);
}

void placer_clear(struct placer *placer)
{
    free(placer->hosts);
    *placer = (struct placer){0};
}
