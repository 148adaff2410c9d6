/*
 * A hash table from byte strings to pointers. It copies keys and does not own values.
 * Iteration follows insertion, so it is the same on every run. A zeroed map is empty, and an empty
 * one holds no memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry *entries;
    size_t count;
    struct map_slot *slots;
    size_t slot_count; /* a power of two */
};

uint32_t map_hash(const void *key, size_t key_bytes);

/* NULL where the key is absent. */
void *map_get(const struct map *map, const void *key, size_t key_bytes);

/* The key must be absent and the value not NULL. False when memory runs out. */
bool map_put(struct map *map, const void *key, size_t key_bytes, void *value);

/* The same for a key that may be there, and then keeps its place in the iteration. */
bool map_set(struct map *map, const void *key, size_t key_bytes, void *value);

/* For a map whose values are indices into an array. An absent key leaves `*index` alone. */
bool map_get_index(const struct map *map, const void *key, size_t key_bytes, uint32_t *index);
bool map_set_index(struct map *map, const void *key, size_t key_bytes, size_t index);

/* The key's value, or else a new one of zeros, from calloc(). NULL when memory runs out. */
void *map_get_or_add(struct map *map, const void *key, size_t key_bytes, size_t value_bytes);

/* As map_clear(), and frees each value. */
void map_free_values(struct map *map);

void map_remove(struct map *map, const void *key, size_t key_bytes);
void map_clear(struct map *map);
size_t map_count(const struct map *map);

/* Returns the value at the cursor and moves past it; NULL at the end. */
void *map_next(struct map_entry **cursor);

/* Sets `value` to each value in turn. The body may remove that value's entry, and no other. */
#define MAP_FOR_EACH(value, map) \
    for (struct map_entry *value##_cursor = (map)->entries; ((value) = map_next(&value##_cursor));)
