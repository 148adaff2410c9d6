/* Describes the cluster for `tactus status`. */
#pragma once

#include "scheduler/admin/admin.h"

/* A request for status. */
struct query {
    char job[NAME_BYTES]; /* whose paths are wanted, or "" */
    struct peer peer;
    int64_t asked_ns;
    int64_t oldest_ns;    /* figures of links from before then are left out */
    uint32_t asked_count; /* of agents */
    uint32_t awaited_count;
};

/* The status borrows from the scheduler and the zone. It is a refusal where memory runs out. */
struct message status_describe(const struct admin *admin, const struct query *query,
                               msgpack_zone *zone);
