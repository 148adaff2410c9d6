/*
 * Carries settings between the agent's scheduler and a standby, so that neither keeps what was
 * lifted at the other. It works only while the agent is one of the few that keep all settings, and
 * sends just their digest until the standby finds that its own differ.
 */
#pragma once

#include "agent/host.h"
#include "common/base/log.h"
#include "common/rpc/channel.h"

/* Set `endpoint` and the channel's key, which must outlive it, and zero the rest. */
struct courier {
    struct channel channel;
    const char *endpoint;
    int64_t due_ns;
    int64_t sent_ns; /* the stamp of its latest visit */
    uint64_t sent_digest;
};

/* When courier_serve() is next worth a call of its own, or NEVER_NS. */
int64_t courier_deadline_ns(const struct courier *courier);

void courier_serve(struct courier *courier, struct host *host, struct log *log, int64_t now_ns);

/* Makes it idle at once. Its threads stay until its channel is closed. */
void courier_stop(struct courier *courier);
