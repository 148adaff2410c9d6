/*
 * The agent's line to a scheduler: sends the host's reports and hands it the orders. When the
 * scheduler falls silent it connects afresh, to the next one if it has a list, and it returns to
 * the first as soon as that answers again. One thread.
 */
#pragma once

#include "agent/host.h"
#include "common/base/log.h"
#include "common/rpc/key.h"

struct uplink;

/* `endpoints` is separated by commas. The host and the key, which may be NULL, must outlive it. */
struct uplink *uplink_create(const char *endpoints, const struct key *key, struct host *host,
                             struct log *log, int64_t now_ns, struct error *error);
void uplink_destroy(struct uplink *uplink);

/*
 * For a host's agent that has just started. It calls on each standby before the first scheduler,
 * and so carries over what `ctl` set or lifted there.
 */
void uplink_visit_standbys(struct uplink *uplink, int64_t now_ns);

/* Sleeps until uplink_serve() has work or `fd` is readable, and returns whether it is. */
bool uplink_wait(struct uplink *uplink, int fd);

void uplink_serve(struct uplink *uplink, int64_t now_ns);

/* Reports at once, and waits until the scheduler has answered that report or the deadline comes. */
void uplink_flush(struct uplink *uplink, int64_t deadline_ns);
