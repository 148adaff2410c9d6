/*
 * Finds out when a scheduler that an agent has left is fit to return to. A connection proves too
 * little: without keys, ZeroMQ's thread accepts one for a scheduler that hangs. So it must answer
 * a ping. After each answer the probe rests for longer, until it is closed.
 */
#pragma once

#include "common/base/log.h"
#include "common/rpc/channel.h"

/* Zero it. It is idle until started. */
struct probe {
    struct channel channel;
    const char *endpoint;
    int64_t next_ping_ns;
    int64_t answer_due_ns;
    int64_t answered_ns;
    int64_t rest_ns;    /* from then until it may ping again */
    int64_t checked_ns; /* when we last looked whether it had been turned away */
};

/* The endpoint and the key, which may be NULL, must outlive it. */
bool probe_start(struct probe *probe, const char *endpoint, const struct key *key,
                 struct error *error);

/* Makes it idle at once. Its threads stay, since one may be waiting for a name to resolve. */
void probe_stop(struct probe *probe);

/* For when the return has worked. Ends its threads too, and may wait. It can be started again. */
void probe_close(struct probe *probe);

/* When probe_has_answer() is next worth a call of its own, or NEVER_NS. */
int64_t probe_deadline_ns(const struct probe *probe);

/* Pings, if that is due, and takes what has come back. */
bool probe_has_answer(struct probe *probe, struct log *log, int64_t now_ns);
