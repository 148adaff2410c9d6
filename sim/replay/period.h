/* The period of one stream's collectives. */
#pragma once

#include "sim/replay/history.h"

struct period {
    size_t length; /* in collectives; 0 where nothing recurs */
    /* The longest stretch of the stream over which it holds. */
    size_t first;
    size_t count;
};

/* `stream` holds `count` collectives, by the time that they were ready. */
struct period period_find(const struct history_collective *const *stream, size_t count);
