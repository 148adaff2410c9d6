#include "sim/trace/numbers.h"

#include "common/base/array.h"
#include "common/base/compare.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool number_list_add(struct number_list *list, uint32_t number, struct error *error)
{
    if (list->count == NUMBER_LIST_MAX)
        return error_set(error, "a list of over %d is too long", NUMBER_LIST_MAX);
    return ARRAY_APPEND(list->items, list->capacity, list->count, number) || error_no_memory(error);
}

bool number_list_parse(struct number_list *list, const char *text, struct error *error)
{
    list->count = 0;
    for (char *end; isdigit((unsigned char)*(text += strspn(text, "[, "))); text = end) {
        const unsigned long number = strtoul(text, &end, 10);

        if (!number_list_add(list, number < UINT32_MAX ? (uint32_t)number : UINT32_MAX, error))
            return false;
    }
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_unsigned(*(const uint32_t *)a, *(const uint32_t *)b);
}

void numbers_sort(uint32_t *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
}

uint32_t *numbers_copy(const uint32_t *numbers, size_t count, uint32_t *repeated)
{
    uint32_t *copy = array_create(count, sizeof *copy);

    if (!copy)
        return NULL;
    numbers_sort(memcpy(copy, numbers, count * sizeof *copy), count);
    *repeated = UINT32_MAX;
    for (size_t i = 1; i < count; i++) {
        if (copy[i] == copy[i - 1])
            *repeated = copy[i];
    }
    return memcpy(copy, numbers, count * sizeof *copy);
}
