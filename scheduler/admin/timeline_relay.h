/* Gathers the tracks of one timeline into numbered parts, and sends each when it is full. */
#pragma once

#include "common/base/arena.h"
#include "scheduler/core/context.h"

/*
 * Tracks and launches. A part takes about a millisecond to send, and all of a timeline's parts fit
 * into a channel's queue.
 */
#define TIMELINE_PART_ITEMS 8192

/* Set the first two, and zero the rest. */
struct timeline_relay {
    struct scheduler_context *context;
    struct peer peer;
    uint32_t number; /* of the part that is being gathered */
    struct timeline_track *tracks;
    size_t track_count;
    size_t track_capacity;
    size_t item_count;
    struct arena arena; /* for their texts and launches */
};

/* Copies the track. Where memory runs out, the peer finds a part missing. */
void timeline_relay_add(struct timeline_relay *relay, struct timeline_track track);

/* Sends this with its number, and with the tracks that have been gathered. */
void timeline_relay_send(struct timeline_relay *relay, struct timeline_part part);

void timeline_relay_clear(struct timeline_relay *relay);
