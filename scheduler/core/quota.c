#include "scheduler/core/quota.h"

#include "common/base/name.h"

#include <stdlib.h>
#include <string.h>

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
static struct quota *find(struct quotas *quotas, const char *tenant)
{
    struct quota *quota = map_get(&quotas->by_tenant, tenant, strlen(tenant));

    if (quota || map_count(&quotas->by_tenant) >= MAX_TENANTS)
        return quota;
    quota = map_get_or_add(&quotas->by_tenant, tenant, strlen(tenant), sizeof *quota);
    if (quota)
        name_copy(quota->tenant, tenant);
    return quota;
}

bool quota_spend(struct quotas *quotas, const char *tenant, size_t entry_count, int64_t now_ns,
                 struct error *error)
{
    struct quota *quota = find(quotas, tenant);

    if (!quota)
        return error_no_memory(error);

    const int64_t paid_ns = clock_later(quota->paid_ns, now_ns) +
                            (int64_t)entry_count * (SECOND_NS / QUOTA_ENTRIES_PER_S);

    if (paid_ns - now_ns > BURST_NS)
        return error_set(error,
                         "tenant %s says more than a tenant may; a job so busy needs its hosts to "
                         "run `tactus agent`",
                         tenant);
    quota->paid_ns = paid_ns;
    return true;
}

bool quota_add_host(struct quotas *quotas, const char *tenant)
{
    struct quota *quota = find(quotas, tenant);

    if (!quota || quota->host_count == QUOTA_SESSIONS)
        return false;
    quota->host_count++;
    return true;
}

void quota_sweep(struct quotas *quotas, int64_t now_ns)
{
    struct quota *quota;

    MAP_FOR_EACH(quota, &quotas->by_tenant) {
        if (quota->paid_ns > now_ns || quota->host_count > 0)
            continue;
        map_remove(&quotas->by_tenant, quota->tenant, strlen(quota->tenant));
        free(quota);
    }
}

void quota_clear(struct quotas *quotas)
{
    map_free_values(&quotas->by_tenant);
}
