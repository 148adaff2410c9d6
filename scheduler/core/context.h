/* What all the parts of one scheduler share: its surroundings, the time, and its way to agents. */
#pragma once

#include "scheduler/core/cluster.h"
#include "scheduler/core/stalls.h"
#include "scheduler/options.h"

struct drop_counts {
    uint64_t malformed_messages;
    uint64_t messages; /* that were refused, found no room, or could not be sent */
    uint64_t page_garbage;
    uint64_t events;
};

struct scheduler_context {
    /* Set by scheduler.c alone. */
    struct scheduler_options options;
    struct log *log;
    struct fabric *fabric;
    uint32_t sole_switch; /* where no fabric was given; else FABRIC_NONE */
    struct engine *engine;
    int64_t now_ns;
    struct stalls stalls;

    struct drop_counts drops;
    LIST_HEAD(, session) due_sessions; /* each gets one message of orders after this batch */
};

/* False, and counted, when the message was dropped. */
static inline bool context_send(struct scheduler_context *context, const struct peer *peer,
                                const struct message *message)
{
    const bool is_sent = context->options.send(context->options.context, peer, message);

    context->drops.messages += !is_sent;
    return is_sent;
}

/* Has the session's orders sent again. */
static inline void context_touch_session(struct scheduler_context *context, struct session *session)
{
    if (!session->is_due)
        LIST_INSERT_HEAD(&context->due_sessions, session, due);
    session->is_due = true;
}
