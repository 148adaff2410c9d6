/* Lists of ranks, hosts and other small numbers, for the readers of traces and of scenarios. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>

/* As many as the ranks of a whole scenario. */
#define NUMBER_LIST_MAX 64000000

/* A zeroed list is empty. Release `items` with free(). */
struct number_list {
    uint32_t *items;
    size_t count;
    size_t capacity;
};

bool number_list_add(struct number_list *list, uint32_t number, struct error *error);

/* Replaces the list by the numbers that lead text such as "[4, 6, 8, ...]". */
bool number_list_parse(struct number_list *list, const char *text, struct error *error);

void numbers_sort(uint32_t *numbers, size_t count);

/* NULL for lack of memory. Sets `repeated` to a number that is there twice, or else UINT32_MAX. */
uint32_t *numbers_copy(const uint32_t *numbers, size_t count, uint32_t *repeated);
