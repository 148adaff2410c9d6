/*
 * Finds what repeats in a sequence, such as the iterations among a job's collectives. These
 * searches are exact and take linear time. fit.h has the one for measurements, which never repeat
 * exactly.
 *
 * Each takes `scratch` with room for one more than the sequence's count.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct period_sequence {
    const void *items;
    size_t count;
    bool (*are_alike)(const void *items, size_t a, size_t b); /* an equivalence, by places */
};

struct period {
    size_t length; /* in items; 0 where nothing repeats */
    /* The stretch of the sequence over which it holds. It may end with part of a repeat. */
    size_t first;
    size_t count;
};

/* The period that repeats over the longest stretch that reaches the sequence's second half. */
struct period period_find(struct period_sequence sequence, size_t *scratch);

/* The shortest that holds from end to end, which is the whole length where nothing repeats. */
size_t period_of_whole(struct period_sequence sequence, size_t *scratch);

/*
 * Counts the places, anywhere in the sequence, at which the period's first repeat comes without
 * overlap. They are listed from `scratch + period.length` on.
 */
size_t period_list_repeats(struct period_sequence sequence, struct period period, size_t *scratch);
