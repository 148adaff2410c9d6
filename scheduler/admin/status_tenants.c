#include "scheduler/admin/status_tenants.h"

#include "common/base/clock.h"
#include "scheduler/core/access.h"

static bool describe_tenants(const struct admin *admin, const struct peer *peer, msgpack_zone *zone,
                             struct status *status)
{
    struct status_tenant *tenants = msgpack_zone_malloc(
        zone, map_count(&admin->registry->job_shares.tenants) * sizeof *tenants);
    const struct cluster_job *job;
    struct map by_name = {0};
    bool has_room = tenants != NULL;

    MAP_FOR_EACH(job, &admin->registry->jobs) {
        const char *name = job->key.tenant;
        struct status_tenant *tenant = map_get(&by_name, name, strlen(name));

        if (!has_room || !access_sees_tenant(peer, name))
            continue;
        if (!tenant) {
            tenant = &tenants[status->tenant_count++];
            *tenant = (struct status_tenant){.name = name, .weight = job->weight};
            has_room = map_put(&by_name, name, strlen(name), tenant);
        }
        tenant->running_jobs += job->is_running;
        tenant->ended_jobs += !job->is_running;
    }
    map_clear(&by_name);
    status->tenants = tenants;
    return has_room;
}

static uint32_t count_jobs(const struct session *session)
{
    const struct cluster_member *member;
    struct map jobs = {0};

    MAP_FOR_EACH(member, &session->members)
        map_set(&jobs, &member->job->key, sizeof member->job->key, member->job);

    const size_t count = map_count(&jobs);

    map_clear(&jobs);
    return (uint32_t)count;
}

static bool describe_agents(const struct admin *admin, const struct peer *peer, msgpack_zone *zone,
                            struct status *status)
{
    struct status_agent *agents =
        msgpack_zone_malloc(zone, map_count(&admin->registry->sessions) * sizeof *agents);
    const struct session *session;

    if (!agents)
        return false;
    MAP_FOR_EACH(session, &admin->registry->sessions) {
        const char *tenant = access_tenant(session, "");

        if (access_sees_tenant(peer, tenant))
            agents[status->listed_agent_count++] = (struct status_agent){
                .host = session->host,
                .tenant = tenant,
                .jobs = count_jobs(session),
                .silent_s =
                    clock_seconds(clock_later(admin->context->now_ns - session->heard_ns, 0)),
                .is_released = session->is_released,
                .probes = session->probes,
                .is_in_fabric = session->node != FABRIC_NONE,
            };
    }
    status->listed_agents = agents;
    return true;
}

static bool describe_settings(const struct admin *admin, const struct peer *peer,
                              msgpack_zone *zone, struct status *status)
{
    struct status_setting *settings =
        msgpack_zone_malloc(zone, map_count(&admin->sync->settings.entries) * sizeof *settings);
    const struct settings_entry *entry;

    if (!settings)
        return false;
    MAP_FOR_EACH(entry, &admin->sync->settings.entries) {
        const struct ctl_setting own = settings_own(&admin->sync->settings, &entry->key);
        const struct cluster_job *job =
            map_get(&admin->registry->jobs, &entry->key, sizeof entry->key);
        const bool is_waiting =
            entry->key.name[0] && settings_is_set(&own) && !(job && job->is_running);

        if (is_waiting && access_sees_tenant(peer, entry->key.tenant))
            settings[status->waiting_setting_count++] = (struct status_setting){
                .job = entry->key.name,
                .tenant = entry->key.tenant,
                .mode = own.mode,
                .limit_bps = own.limit_bps,
            };
    }
    status->waiting_settings = settings;
    return true;
}

bool status_tenants_describe(const struct admin *admin, const struct peer *peer, msgpack_zone *zone,
                             struct status *status)
{
    status->only_tenant = peer->identity.role == ROLE_TENANT ? peer->identity.name : NULL;
    return describe_tenants(admin, peer, zone, status) &&
           describe_agents(admin, peer, zone, status) &&
           describe_settings(admin, peer, zone, status);
}
