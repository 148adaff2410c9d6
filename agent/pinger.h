/*
 * Finds out whether a scheduler that the agent is not using would answer it. A connection proves
 * too little: without keys, ZeroMQ's thread accepts one for a scheduler that hangs.
 */
#pragma once

#include "agent/line.h"
#include "common/base/log.h"

/* Set `line` and `endpoint`, which must outlive it, and zero the rest. */
struct pinger {
    struct line *line;
    const char *endpoint;
    bool is_started;
    int64_t next_ping_ns;
    int64_t due_ns;
    int64_t failed_until_ns;
    int64_t checked_ns; /* when we last looked whether it had been turned away */
};

enum ping_answer {
    PING_UNANSWERED,
    PING_UNSTEADY, /* the scheduler keeps stalling */
    PING_STEADY,
};

/* Starts the pinger if need be, pings if that is due, and takes what has come back. */
enum ping_answer pinger_serve(struct pinger *pinger, struct log *log, int64_t now_ns);

/* Makes it idle at once. Its threads stay until its line is closed. */
void pinger_stop(struct pinger *pinger);

/* When pinger_serve() is next due, or NEVER_NS. */
int64_t pinger_deadline_ns(const struct pinger *pinger);
