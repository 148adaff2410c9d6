/* Makes and removes steering and its jobs. */
#include "common/base/array.h"
#include "engine/steering/state.h"

#include <stdlib.h>

struct steering *steering_create(const struct fabric *fabric, uint64_t seed)
{
    struct steering *steering = calloc(1, sizeof *steering);

    if (!steering)
        return NULL;
    /* Room for all that the fabric has, since to move them later would keep orders waiting. */
    steering->link_capacity = 1 + fabric->link_count + 2 * fabric->node_count;
    steering->links = array_create(steering->link_capacity, sizeof *steering->links);
    steering->nic_links = array_create(fabric->link_count, sizeof *steering->nic_links);
    steering->nic_shares = array_create(fabric->link_count, sizeof *steering->nic_shares);
    steering->pools = array_create(fabric->node_count, sizeof *steering->pools);
    if (!steering->links || !steering->nic_links || !steering->nic_shares || !steering->pools) {
        steering_destroy(steering);
        return NULL;
    }
    steering->links[steering->link_count++].bound = FABRIC_NONE;
    steering->fabric = fabric;
    steering->random.state = seed;
    TAILQ_INIT(&steering->moved);
    TAILQ_INIT(&steering->rerouted);
    return steering;
}

void steering_destroy(struct steering *steering)
{
    if (!steering)
        return;
    balancer_clear(&steering->plan.balancer);
    timers_clear(&steering->reviews);
    map_clear(&steering->link_by_key);
    map_clear(&steering->switch_by_hop);
    free(steering->links);
    free(steering->nic_links);
    free(steering->pools);
    free(steering->tiers);
    free(steering->is_bound);
    free(steering->is_named);
    free(steering->nic_shares);
    free(steering);
}

struct steering_job *steering_add_job(struct steering *steering)
{
    struct steering_job *job = calloc(1, sizeof *job);

    if (job)
        *job = (struct steering_job){.serial = ++steering->serial, .gpus = 1, .wait_factor = 1};
    return job;
}

void steering_update_job(struct steering_job *job, uint32_t gpus, bool may_move)
{
    job->gpus = gpus > 0 ? gpus : 1;
    job->may_move = may_move;
}

void steering_remove_job(struct steering *steering, struct steering_job *job)
{
    for (struct steering_pattern *each = LIST_FIRST(&job->patterns), *next; each; each = next) {
        next = LIST_NEXT(each, in_job);
        steering_remove_pattern(steering, each);
    }
    free(job);
}
