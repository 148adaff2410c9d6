#include "common/base/fair_table.h"

#include "common/base/name.h"

#include <stdlib.h>
#include <string.h>

TAILQ_HEAD(fair_entries, fair_entry);

struct fair_tenant {
    char name[NAME_BYTES];
    size_t used;
    struct fair_entries live; /* both with the oldest first */
    struct fair_entries ended;
};

static struct fair_tenant *find(const struct fair_table *table, const char *tenant)
{
    return map_get(&table->tenants, tenant, strnlen(tenant, NAME_BYTES - 1));
}

static size_t used_by(const struct fair_tenant *tenant)
{
    return tenant ? tenant->used : 0;
}

/* `asker` is NULL for a tenant that holds nothing yet, which counts too. */
static size_t equal_share(const struct fair_table *table, const struct fair_tenant *asker)
{
    return table->capacity / (map_count(&table->tenants) + !asker);
}

static bool is_at_own_limit(const struct fair_table *table, const struct fair_tenant *tenant,
                            size_t size)
{
    return table->tenant_capacity > 0 && used_by(tenant) + size > table->tenant_capacity;
}

bool fair_table_has_room(const struct fair_table *table, const char *tenant, size_t size)
{
    return table->used + size <= table->capacity &&
           !is_at_own_limit(table, find(table, tenant), size);
}

bool fair_table_allows(const struct fair_table *table, const char *tenant, size_t size)
{
    const struct fair_tenant *asker = find(table, tenant);

    return fair_table_has_room(table, tenant, size) ||
           (used_by(asker) + size <= equal_share(table, asker) &&
            table->used + size <= 2 * table->capacity);
}

static void *longest_ended(const struct fair_tenant *tenant)
{
    return tenant && !TAILQ_EMPTY(&tenant->ended) ? TAILQ_FIRST(&tenant->ended)->item : NULL;
}

void *fair_table_victim(const struct fair_table *table, const char *tenant, size_t size)
{
    const struct fair_tenant *asker = find(table, tenant);
    const struct fair_tenant *largest = NULL;
    const struct fair_tenant *largest_with_ended = NULL;
    const struct fair_tenant *each;

    if (is_at_own_limit(table, asker, size))
        return longest_ended(asker);
    if (table->used + size <= table->capacity || size > table->capacity)
        return NULL;
    MAP_FOR_EACH(each, &table->tenants) {
        if (each->used > used_by(largest))
            largest = each;
        if (longest_ended(each) && each->used > used_by(largest_with_ended))
            largest_with_ended = each;
    }
    if (used_by(largest_with_ended) > (equal_share(table, asker) + 1) / 2)
        return longest_ended(largest_with_ended);
    if (!largest || largest->used <= used_by(asker) + size)
        return longest_ended(asker);
    /* Of live entries the newest goes, as it would not have come in had the asker been first. */
    return longest_ended(largest) ? longest_ended(largest)
                                  : TAILQ_LAST(&largest->live, fair_entries)->item;
}

static struct fair_tenant *add_tenant(struct fair_table *table, const char *name)
{
    const size_t length = strnlen(name, NAME_BYTES - 1);
    struct fair_tenant *tenant = map_get_or_add(&table->tenants, name, length, sizeof *tenant);

    if (!tenant)
        return NULL;
    memcpy(tenant->name, name, length);
    TAILQ_INIT(&tenant->live);
    TAILQ_INIT(&tenant->ended);
    return tenant;
}

static struct fair_entries *list_of(const struct fair_entry *entry)
{
    return entry->has_ended ? &entry->tenant->ended : &entry->tenant->live;
}

bool fair_table_add(struct fair_table *table, const char *tenant, struct fair_entry *entry,
                    void *item, size_t size)
{
    struct fair_tenant *holder = find(table, tenant);

    *entry =
        (struct fair_entry){.tenant = holder ? holder : add_tenant(table, tenant), .item = item};
    if (!entry->tenant)
        return false;
    TAILQ_INSERT_TAIL(&entry->tenant->live, entry, siblings);
    fair_table_grow(table, entry, size);
    return true;
}

void fair_table_remove(struct fair_table *table, struct fair_entry *entry)
{
    struct fair_tenant *tenant = entry->tenant;

    if (!tenant)
        return;
    TAILQ_REMOVE(list_of(entry), entry, siblings);
    tenant->used -= entry->size;
    table->used -= entry->size;
    *entry = (struct fair_entry){0};
    if (!TAILQ_EMPTY(&tenant->live) || !TAILQ_EMPTY(&tenant->ended))
        return;
    map_remove(&table->tenants, tenant->name, strlen(tenant->name));
    free(tenant);
}

void fair_table_grow(struct fair_table *table, struct fair_entry *entry, size_t size)
{
    if (!entry->tenant)
        return;
    entry->size += size;
    entry->tenant->used += size;
    table->used += size;
}

void fair_table_set_ended(struct fair_entry *entry, bool has_ended)
{
    if (!entry->tenant || entry->has_ended == has_ended)
        return;
    TAILQ_REMOVE(list_of(entry), entry, siblings);
    entry->has_ended = has_ended;
    TAILQ_INSERT_TAIL(list_of(entry), entry, siblings);
}
