/*
 * Serves /metrics and /healthz from a thread of its own. The scheduler's thread never waits for it:
 * it looks in on each round, and hands over a status when one is wanted, at most once a second.
 */
#pragma once

#include "common/base/log.h"
#include "common/wire/message.h"

struct monitor_options {
    const char *address; /* port 0 is any free one */
    size_t max_jobs;
    /* With either of these, only a client that shows the token is told of jobs and tenants. */
    const char *token_path; /* or NULL */
    bool hides_jobs;
    bool tells_users_apart; /* with neither, only our own user and root are told */
};

struct monitor;

/* Whether it has the form HOST:PORT, or [HOST]:PORT. */
bool monitor_check_address(const char *address, struct error *error);

/* The log says where it listens. */
struct monitor *monitor_start(const struct monitor_options *options, struct log *log,
                              struct error *error);
void monitor_stop(struct monitor *monitor);

/* Shows that the scheduler is alive. Returns whether to call monitor_give(). */
bool monitor_look_in(struct monitor *monitor);

/* Copies the message, which is a status. */
void monitor_give(struct monitor *monitor, const struct message *message);
