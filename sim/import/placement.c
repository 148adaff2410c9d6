#include "sim/import/placement.h"

#include "common/base/compare.h"
#include "common/base/random.h"

#include <stdlib.h>

const char *const placement_names[PLACEMENTS] = {"packed", "spread", "random"};

struct placed_host {
    uint32_t node;
    uint32_t leaf; /* that of its first NIC */
    uint64_t turn; /* hosts are handed out by this, and then leaf by leaf */
};

static int compare_leaves(const void *a, const void *b)
{
    const struct placed_host *left = a;
    const struct placed_host *right = b;

    if (left->leaf != right->leaf)
        return compare_unsigned(left->leaf, right->leaf);
    return compare_unsigned(left->node, right->node);
}

static int compare_turns(const void *a, const void *b)
{
    const struct placed_host *left = a;
    const struct placed_host *right = b;

    if (left->turn != right->turn)
        return compare_unsigned(left->turn, right->turn);
    return compare_leaves(a, b);
}

bool placer_start(struct placer *placer, const struct fabric *fabric, enum placement placement,
                  uint64_t seed)
{
    struct placed_host *hosts = calloc(fabric->host_count + 1, sizeof *hosts);
    struct random random = {seed};
    size_t count = 0;

    *placer = (struct placer){.hosts = hosts};
    if (!hosts)
        return false;
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        if (fabric->nodes[i].is_host && fabric->nodes[i].link_count > 0)
            hosts[count++] =
                (struct placed_host){i, fabric->links[fabric->nodes[i].links[0]].to, 0};
    }
    qsort(hosts, count, sizeof *hosts, compare_leaves);
    for (size_t i = 0, place_in_leaf = 0; i < count; i++) {
        /*
         * Those with fewer NICs come last: in a cluster of GPU hosts they serve storage or logins.
         */
        const uint64_t shortfall = UINT32_MAX - fabric->nodes[hosts[i].node].link_count;

        place_in_leaf = i > 0 && hosts[i].leaf == hosts[i - 1].leaf ? place_in_leaf + 1 : 0;
        hosts[i].turn = shortfall << 32;
        if (placement != PLACEMENT_PACKED)
            hosts[i].turn |=
                placement == PLACEMENT_SPREAD ? place_in_leaf : random_next(&random) >> 32;
    }
    qsort(hosts, count, sizeof *hosts, compare_turns);
    placer->free_count = count;
    return true;
}

void placer_take(struct placer *placer, size_t count, uint32_t *hosts)
{
    struct placed_host *taken = placer->hosts + placer->taken_count;

    qsort(taken, count, sizeof *taken, compare_leaves);
    for (size_t i = 0; i < count; i++)
        hosts[i] = taken[i].node;
    placer->taken_count += count;
    placer->free_count -= count;
}

void placer_clear(struct placer *placer)
{
    free(placer->hosts);
    *placer = (struct placer){0};
}
