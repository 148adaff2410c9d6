/*
 * The ids of a communicator's latest collectives, by their place in its order. An id says nothing
 * of order, so this tells a late report of an old collective from the first report of a new one.
 */
#pragma once

#include <stdint.h>

/* Nobody lags by this many collectives. */
#define RECENT_IDS 64

/* Places count from 1. */
struct recent_ids {
    uint64_t ids[RECENT_IDS];
};

static inline void recent_put(struct recent_ids *recent, uint64_t place, uint64_t id)
{
    recent->ids[place % RECENT_IDS] = id;
}

/* The latest place from `first` to `last` that has the id, or 0. `last` is the latest put. */
static inline uint64_t recent_find(const struct recent_ids *recent, uint64_t id, uint64_t first,
                                   uint64_t last)
{
    for (uint64_t place = last; place > 0 && place >= first && last - place < RECENT_IDS; place--) {
        if (recent->ids[place % RECENT_IDS] == id)
            return place;
    }
    return 0;
}
