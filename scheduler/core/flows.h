/*
 * Joins "I send to rank 5" with "rank 5 is here" to give connections between NICs of the fabric.
 * Each channel's send stays a connection of its own, because ECMP hashes each on its own.
 */
#pragma once

#include "scheduler/recording/journal.h"

/* Set the first two fields and zero the rest. Release it with flows_clear(). */
struct flows {
    const struct scheduler_context *context;
    struct journal *journal;
    struct connection *items; /* those that were gathered last */
    size_t capacity;
    struct steered_connection **handles; /* for each of those, or NULL */
    size_t handle_capacity;
    struct connection *parts; /* those that were split last */
    size_t part_capacity;
};

void flows_clear(struct flows *flows);

enum flows_measure {
    FLOWS_OF_PAYLOAD,
    FLOWS_ON_THE_WIRE,
};

/*
 * Puts the connections of a stream's kind of collective in `items`, and returns how many
 * there are. Sends whose either end is out of sight are left out. Where the fabric is being made
 * up, gives each host the NICs that it turns out to have.
 */
size_t flows_gather(struct flows *flows, const struct stream *stream, enum collective_kind kind,
                    enum flows_measure measure);

/* The same for one member. */
size_t flows_of_member(struct flows *flows, const struct cluster_member *member,
                       enum collective_kind kind, enum flows_measure measure);

/* Cuts so many of `items` into their subflows, with the paths that are known, and counts those.
 * Unless it `gives_paths`, it only copies them. */
size_t flows_split(struct flows *flows, size_t count, bool gives_paths);

/* Fails where a send cannot be paced, or the link that it leaves by is unknown. */
bool flows_check(const struct flows *flows, const struct stream *stream, enum collective_kind kind,
                 struct bypass_cause *cause);
