#include "common/base/map.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Inlined, since this library may need nothing but the C runtime. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#define MIN_SLOTS 8

struct map_entry {
    struct map_entry *next;
    struct map_entry *prev;
    void *value;
    unsigned char key[];
};

/*
 * With the hash at hand, neither a search nor growth waits for the memory of other entries. A
 * chained table such as uthash's takes twice as long over a fabric of a million nodes.
 */
struct map_slot {
    uint32_t hash;
    uint32_t key_bytes;
    struct map_entry *entry; /* NULL where the slot is free */
};

uint32_t map_hash(const void *key, size_t key_bytes)
{
    return (uint32_t)XXH3_64bits(key, key_bytes);
}

static size_t wrap(const struct map *map, size_t index)
{
    return index & (map->slot_count - 1);
}

static struct map_slot *find(const struct map *map, const void *key, size_t key_bytes)
{
    const uint32_t hash = map_hash(key, key_bytes);

    for (size_t i = wrap(map, hash); map->slots && map->slots[i].entry; i = wrap(map, i + 1)) {
        struct map_slot *slot = &map->slots[i];

        if (slot->hash == hash && slot->key_bytes == key_bytes &&
            memcmp(slot->entry->key, key, key_bytes) == 0)
            return slot;
    }
    return NULL;
}

/* In the first free slot from its hash on. */
static void place(struct map *map, struct map_slot slot)
{
    size_t i = wrap(map, slot.hash);

    while (map->slots[i].entry)
        i = wrap(map, i + 1);
    map->slots[i] = slot;
}

/* A quarter of the slots stay free, which keeps searches short. */
static bool make_room(struct map *map)
{
    if (map->count < map->slot_count / 4 * 3)
        return true;

    const struct map old = *map;
    const size_t slot_count = old.slot_count > 0 ? 2 * old.slot_count : MIN_SLOTS;
    struct map_slot *slots = calloc(slot_count, sizeof *slots);

    if (!slots)
        return false;
    map->slots = slots;
    map->slot_count = slot_count;
    for (size_t i = 0; i < old.slot_count; i++) {
        if (old.slots[i].entry)
            place(map, old.slots[i]);
    }
    free(old.slots);
    return true;
}

void *map_get(const struct map *map, const void *key, size_t key_bytes)
{
    const struct map_slot *slot = find(map, key, key_bytes);

    return slot ? slot->entry->value : NULL;
}

bool map_put(struct map *map, const void *key, size_t key_bytes, void *value)
{
    struct map_entry *entry = malloc(sizeof *entry + key_bytes);

    if (!entry || !make_room(map)) {
        free(entry);
        return false;
    }
    entry->value = value;
    memcpy(entry->key, key, key_bytes);
    DL_APPEND(map->entries, entry);
    place(map, (struct map_slot){map_hash(key, key_bytes), (uint32_t)key_bytes, entry});
    map->count++;
    return true;
}

bool map_set(struct map *map, const void *key, size_t key_bytes, void *value)
{
    const struct map_slot *slot = find(map, key, key_bytes);

    if (slot)
        slot->entry->value = value;
    return slot || map_put(map, key, key_bytes, value);
}

/* A value cannot be NULL, so it is one more than the index. */
bool map_get_index(const struct map *map, const void *key, size_t key_bytes, uint32_t *index)
{
    const uintptr_t number = (uintptr_t)map_get(map, key, key_bytes);

    if (number > 0)
        *index = (uint32_t)(number - 1);
    return number > 0;
}

bool map_set_index(struct map *map, const void *key, size_t key_bytes, size_t index)
{
    return map_set(map, key, key_bytes, (void *)(index + 1));
}

void *map_get_or_add(struct map *map, const void *key, size_t key_bytes, size_t value_bytes)
{
    void *value = map_get(map, key, key_bytes);

    if (value)
        return value;
    value = calloc(1, value_bytes);
    if (value && map_put(map, key, key_bytes, value))
        return value;
    free(value);
    return NULL;
}

void map_remove(struct map *map, const void *key, size_t key_bytes)
{
    struct map_slot *slot = find(map, key, key_bytes);

    if (!slot)
        return;
    DL_DELETE(map->entries, slot->entry);
    free(slot->entry);
    slot->entry = NULL;
    /* A search stops at a free slot, so those that follow it are placed again. */
    for (size_t i = (size_t)(slot - map->slots); map->slots[i = wrap(map, i + 1)].entry;) {
        const struct map_slot follower = map->slots[i];

        map->slots[i].entry = NULL;
        place(map, follower);
    }
    if (--map->count == 0)
        map_clear(map);
}

void map_clear(struct map *map)
{
    for (struct map_entry *entry = map->entries, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    free(map->slots);
    *map = (struct map){0};
}

void map_free_values(struct map *map)
{
    for (const struct map_entry *entry = map->entries; entry; entry = entry->next)
        free(entry->value);
    map_clear(map);
}

size_t map_count(const struct map *map)
{
    return map->count;
}

void *map_next(struct map_entry **cursor)
{
    const struct map_entry *entry = *cursor;

    if (!entry)
        return NULL;
    *cursor = entry->next;
    return entry->value;
}
