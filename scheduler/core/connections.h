/* Passes what agents report of connections on to steering, and its moves back to them. */
#pragma once

#include "scheduler/core/context.h"

/* Call once the report's members have been taken, and before its patterns. */
void connections_take_report(struct scheduler_context *context, struct session *session,
                             const struct report *report);

/* NULL for one that is not steered. */
struct steered_connection *connections_handle(const struct session *session, uint64_t id);

/* The session of the owner that steering gives for a connection. */
const struct session *connections_session(const void *owner);

void connections_forget(const struct scheduler_context *context, struct session *session);

/* Has steering do what is due, and the sessions that it has moves for sent their orders. */
void connections_steer(struct scheduler_context *context);

/* Sets what the orders say of steering, under the cluster's mode. False when memory runs out. */
bool connections_fill_orders(const struct scheduler_context *context, struct session *session,
                             enum mode mode, msgpack_zone *zone, struct orders *orders);
