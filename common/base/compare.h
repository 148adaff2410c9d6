/* Three-way comparisons of numbers, for the functions that qsort() takes. */
#pragma once

#include <stdint.h>

static inline int compare_signed(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline int compare_unsigned(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
