/*
 * Divides the room of a bounded table among tenants. While there is room, any tenant may take it.
 * Once the table is full, ended entries go first, from the tenant that holds the most. They are
 * spared only where their tenant is within half of an equal share, so that no flood wipes out its
 * recent past. Then the tenant that holds the most gives up live entries to one that holds less.
 *
 * This only keeps the counts. The table's owner embeds a `struct fair_entry` in each of its items,
 * and removes the items that fair_table_victim() names. One thread may use a table.
 */
#pragma once

#include "common/base/map.h"

#include <sys/queue.h>

/* A zeroed one is in no table. */
struct fair_entry {
    struct fair_tenant *tenant;
    void *item;
    size_t size;
    bool has_ended;
    TAILQ_ENTRY(fair_entry) siblings;
};

/* Set the capacities and zero the rest. It holds no memory once every entry has been removed. */
struct fair_table {
    size_t capacity;
    size_t tenant_capacity; /* 0 where one tenant may fill the table */
    size_t used;
    struct map tenants;
};

bool fair_table_has_room(const struct fair_table *table, const char *tenant, size_t size);

/*
 * The next item to remove so that the tenant can add `size`. NULL where there is room already, or
 * the tenant has no claim to more.
 */
void *fair_table_victim(const struct fair_table *table, const char *tenant, size_t size);

/*
 * For items that cannot be removed to make room: whether the tenant may add `size` all the same.
 * Tenants within an equal share may overdraw a full table, to twice its capacity.
 */
bool fair_table_allows(const struct fair_table *table, const char *tenant, size_t size);

/* Adds a live entry, whether or not there is room. False when memory runs out. */
bool fair_table_add(struct fair_table *table, const char *tenant, struct fair_entry *entry,
                    void *item, size_t size);

/* These do nothing to an entry that is in no table. */
void fair_table_remove(struct fair_table *table, struct fair_entry *entry);
void fair_table_grow(struct fair_table *table, struct fair_entry *entry, size_t size);
void fair_table_set_ended(struct fair_entry *entry, bool has_ended);
