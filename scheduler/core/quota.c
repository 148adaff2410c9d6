#include "scheduler/core/quota.h"

/* A bound on memory, far above any cluster. */
#define MAX_TENANTS 100000

/* So much may be spent at once, as when all of a large job reports to a new scheduler. */
#define BURST_NS (2 * SECOND_NS)

struct quota {
    char tenant[NAME_BYTES];
    int64_t paid_ns; /* when all that it has sent will have been paid for */
    size_t host_count;
};

/* NULL where there is no room. */
static struct quota *find(struct cluster *cluster, const char *tenant)
{
    struct quota *quota = map_get(&cluster->quotas, tenant, strlen(tenant));

    if (quota || map_count(&cluster->quotas) >= MAX_TENANTS)
        return quota;
    quota = calloc(1, sizeof *quota);
    if (!quota || !map_put(&cluster->quotas, tenant, strlen(tenant), quota)) {
        free(quota);
        return NULL;
    }
    name_copy(quota->tenant, tenant);
    return quota;
}

bool quota_spend(struct cluster *cluster, const char *tenant, size_t entry_count,
                 struct error *error)
{
    struct quota *quota = find(cluster, tenant);

    if (!quota)
        return error_no_memory(error);

    const int64_t paid_ns = clock_later(quota->paid_ns, cluster->now_ns) +
                            (int64_t)entry_count * (SECOND_NS / QUOTA_ENTRIES_PER_S);

    if (paid_ns - cluster->now_ns > BURST_NS)
        return error_set(error,
                         "tenant %s says more than a tenant may; a job so busy needs its hosts to "
                         "run `tactus agent`",
                         tenant);
    quota->paid_ns = paid_ns;
    return true;
}

bool quota_add_host(struct cluster *cluster, const char *tenant, const char *host)
{
    if (cluster->sole_switch == FABRIC_NONE || fabric_find(cluster->fabric, host) != FABRIC_NONE)
        return true;

    struct quota *quota = find(cluster, tenant);

    if (!quota || quota->host_count == QUOTA_SESSIONS)
        return false;
    quota->host_count++;
    return true;
}

void quota_sweep(struct cluster *cluster)
{
    struct quota *quota;

    MAP_FOR_EACH(quota, &cluster->quotas) {
        if (quota->paid_ns > cluster->now_ns || quota->host_count > 0)
            continue;
        map_remove(&cluster->quotas, quota->tenant, strlen(quota->tenant));
        free(quota);
    }
}

void quota_clear(struct cluster *cluster)
{
    map_free_values(&cluster->quotas);
}
