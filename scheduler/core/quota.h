/*
 * What one tenant may take of the scheduler's memory and time, so that its flood leaves room for
 * the others. What is beyond a quota runs uncoordinated. A full table is divided as
 * common/base/fair_table.h says.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/map.h"

/* Entries of reports in each second, from a tenant itself. A host's agent has no such bound. */
#define QUOTA_ENTRIES_PER_S 50000

/* Of a tenant itself: at once, and of hosts that it adds to a fabric of one switch. */
#define QUOTA_SESSIONS 4096

/* Running, or ended and still listed. */
#define QUOTA_JOBS 10000

/* Bounds on memory for all tenants together, far above any cluster. */
#define QUOTA_ALL_SESSIONS 100000
#define QUOTA_ALL_JOBS 100000
#define QUOTA_ALL_MEMBERS_OF_A_SESSION 8192

/* A zeroed one is empty. */
struct quotas {
    struct map by_tenant;
};

/* These count what they allow. */
bool quota_spend(struct quotas *quotas, const char *tenant, size_t entry_count, int64_t now_ns,
                 struct error *error);
bool quota_add_host(struct quotas *quotas, const char *tenant);

/* Forgets the tenants against which nothing counts any more. */
void quota_sweep(struct quotas *quotas, int64_t now_ns);

void quota_clear(struct quotas *quotas);
