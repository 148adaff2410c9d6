/* One host's reads or writes of storage, one at a time: it opens files, then moves bytes. */
#pragma once

#include "sim/fluid/world.h"

/* Part of its owner, who sets the members up to `owner`, zeroes the rest, and may read them. */
struct stream {
    struct world *world;
    const struct access *access;
    uint32_t host;
    const struct routed_traffic *routed;
    size_t job;                                       /* or TRANSFER_OF_NO_JOB */
    bool (*on_end)(void *owner, struct error *error); /* of each transfer that is whole */
    void *owner;

    bool is_busy;
    uint64_t ended_count;
    int64_t due_ns;
    struct event opening;
    struct controlled controlled;
};

/* Call once, before the run. False when memory runs out. */
bool stream_set_up(struct stream *stream);

/* Begins the next transfer of a stream that is not busy. */
void stream_begin(struct stream *stream, int64_t due_ns);

/* Of the transfer in hand, from 0 to 1. */
double stream_part_done(const struct stream *stream);

/* Abandons the transfer in hand, if any. */
void stream_stop(struct stream *stream);
