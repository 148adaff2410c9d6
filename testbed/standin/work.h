/*
 * One rank's part in one collective. The main thread plans and announces it, and then hands it
 * to the proxy thread, which starts and advances it.
 */
#pragma once

#include "testbed/standin/connector.h"
#include "testbed/standin/kernel.h"

/* One rank's state in one communicator. */
struct member {
    struct session session;
    uint32_t size;
    uint32_t channels;
    struct connector *connectors;
    size_t connector_count;
    uint64_t enqueued[COLLECTIVE_KINDS];
};

/* One channel of a ring, or one send or receive. */
struct work_part {
    struct kernel kernel;
    struct connector *input; /* either may be NULL */
    struct connector *output;
    void *event; /* the collective's, the send's or the receive's */
    struct proxy_op receive;
    struct proxy_op send;
};

struct work {
    enum collective_kind kind;
    uint64_t words; /* of one rank's whole buffer */
    uint64_t sequence;
    struct work_part *parts;
    size_t part_count;
    size_t first_part; /* of the next round, modulo the count */
    void *group_event;
    void *self_events[2]; /* an all-to-all also sends to, and receives from, its own rank */
};

/* False when memory runs out. Release the work with work_clear(). */
bool work_plan(struct work *work, struct member *member, enum collective_kind kind, uint64_t bytes);
void work_clear(struct work *work);

/* NCCL hands a collective to its proxy between these two. */
void work_start_events(struct work *work, const struct member *member);
void work_stop_events(const struct work *work, const struct member *member);

void work_start_proxy_ops(struct work *work);

/* Call only once earlier work on the communicator is done. Sets `*moved` if anything happened. */
bool work_advance(struct work *work, bool *moved, struct error *error);
bool work_is_done(const struct work *work);
