/*
 * Carries settings between the agent's scheduler and a standby, so that neither keeps what was
 * lifted at the other. It works only while the agent is one of the few that keep all settings, and
 * sends just their digest until the standby finds that its own differ.
 */
#pragma once

#include "agent/host.h"
#include "agent/line.h"
#include "common/base/log.h"

/* Set `line` and `endpoint`, which must outlive it, and zero the rest. */
struct settings_relay {
    struct line *line;
    const char *endpoint;
    bool is_started;
    int64_t due_ns;
    int64_t sent_ns; /* the stamp of its latest visit */
    uint64_t sent_digest;
};

/* When settings_relay_serve() is next worth a call of its own, or NEVER_NS. */
int64_t settings_relay_deadline_ns(const struct settings_relay *relay);

void settings_relay_serve(struct settings_relay *relay, struct host *host, struct log *log,
                          int64_t now_ns);

/* Makes it idle at once. Its threads stay until its line is closed. */
void settings_relay_stop(struct settings_relay *relay);
