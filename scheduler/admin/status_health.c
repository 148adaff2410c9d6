#include "scheduler/admin/status_health.h"

#include "scheduler/core/access.h"

struct health status_health_of_job(const struct admin *admin, const struct peer *peer,
                                   const struct cluster_job *job)
{
    struct health health = health_watch_describe(admin->health, job);

    if (!access_sees_all(peer))
        health.link_count = 0;
    return health;
}

static bool is_shown(const struct peer *peer, const struct health_suspect *suspect)
{
    const struct identity *identity = &peer->identity;

    return access_sees_all(peer) ||
           (identity->role == ROLE_AGENT && suspect->kind == SUSPECT_HOST &&
            (!identity->name[0] || strcmp(identity->name, suspect->name) == 0));
}

bool status_health_add_suspects(const struct admin *admin, const struct peer *peer,
                                msgpack_zone *zone, struct status *status)
{
    const size_t count = suspects_count(&admin->health->suspects);
    struct health_suspect *suspects = msgpack_zone_malloc(zone, count * sizeof *suspects);

    if (!suspects)
        return false;
    suspects_list(&admin->health->suspects, suspects, admin->context->now_ns);
    for (size_t i = 0; i < count; i++) {
        if (is_shown(peer, &suspects[i]))
            suspects[status->suspect_count++] = suspects[i];
    }
    status->suspects = suspects;
    return true;
}
