/*
 * Makes each collective's and transfer's order: asks the engine for speeds, turns them into a rate
 * for each member, and sends each agent all that is in force on its host.
 */
#pragma once

#include "scheduler/admin/settings_sync.h"

/* Set the pointers, and zero the rest. */
struct order_sender {
    struct scheduler_context *context;
    const struct registry *registry;
    struct settings_sync *sync;
    msgpack_zone *zone; /* for the lists of one message */
    uint64_t serial;
    int64_t lag_ns; /* the longest that messages have lately waited */
};

/* Asks the engine for its orders, and marks the sessions that they concern as due. */
void orders_decide(struct order_sender *sender);

/* Sends one message to each session that is due, and returns how many. */
size_t orders_send(struct order_sender *sender);

void orders_note_lag(struct order_sender *sender, int64_t lag_ns);

/* Call twice in a lease. Designates a reporter for each communicator of an uncontended job. */
void orders_sweep(struct order_sender *sender);
