/* Arithmetic on sizes, signed because a rank's part of a short buffer can lie past its end. */
#pragma once

#include <stdint.h>

/* What NCCL sends at most at once, which it does from a registered buffer. */
#define MAX_NET_BYTES (INT64_C(1) << 30)

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t size, int64_t unit)
{
    return (size + unit - 1) / unit;
}

static inline int64_t round_up(int64_t size, int64_t unit)
{
    return divide_up(size, unit) * unit;
}
