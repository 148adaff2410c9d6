#include "common/base/array.h"

#include <stdlib.h>
#include <string.h>

/* From here on realloc() moves pages without copying, and zeroing a spare half would cost more. */
#define LARGE_BYTES (32u << 20)

bool array_grow(void *items_address, size_t *capacity, size_t count, size_t element_bytes)
{
    const size_t step = *capacity * element_bytes < LARGE_BYTES ? *capacity : *capacity / 8;
    const size_t wanted = count > *capacity + step ? count : *capacity + step;
    char *items;

    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, wanted, element_bytes);
    if (!items)
        return false;
    memset(items + *capacity * element_bytes, 0, (wanted - *capacity) * element_bytes);
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

void *array_create(size_t count, size_t element_bytes)
{
    return calloc(count > 0 ? count : 1, element_bytes);
}

int array_compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
