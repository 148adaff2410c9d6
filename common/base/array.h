/* Arrays that grow: a pointer, a count and a capacity, all zero at first. Release with free(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Makes room for `count` elements, zeroing the new ones. False leaves the array as it was. */
#define ARRAY_RESERVE(items, capacity, count) \
    ((count) <= (capacity) || array_grow(&(items), &(capacity), count, sizeof *(items)))

/* Adds the value at the end, and counts it. It is worked out only once there is room. */
#define ARRAY_APPEND(items, capacity, count, ...)              \
    (ARRAY_RESERVE(items, capacity, (count) + 1) && (items) && \
     ((items)[count] = (__VA_ARGS__), ++(count) > 0))

bool array_grow(void *items_address, size_t *capacity, size_t count, size_t element_bytes);

/* Zeroed elements. Unlike calloc(), NULL always means that memory ran out, even for none. */
void *array_create(size_t count, size_t element_bytes);

/* For qsort(), to put them in rising order. */
int array_compare_doubles(const void *a, const void *b);
