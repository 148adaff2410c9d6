/*
 * The agent's link to its schedulers: sends the host's reports, hands it the orders, and fails
 * over.
 *
 * A job whose hosts are with different schedulers runs free, so every agent makes the same choice:
 * the first in the list that answers and is steady, or else the first that answers. A scheduler
 * says itself that it is unsteady (scheduler/core/stalls.h), so that all agents hear the same.
 *
 * An uplink has no sockets or clock of its own. One thread may use it.
 */
#pragma once

#include "agent/host.h"
#include "agent/line.h"
#include "common/base/log.h"
#include "common/rpc/endpoints.h"

/* The first carries reports and orders. For each scheduler, one pings and one relays settings. */
#define UPLINK_LINES (1 + 2 * ENDPOINTS_MAX)

/* All that these point to must outlive the uplink, but for `endpoints`. */
struct uplink_options {
    const char *endpoints; /* separated by commas */
    struct host *host;
    struct line *lines[UPLINK_LINES];
    struct log *log; /* or NULL */
    uint64_t seed;   /* for the ids of its sessions, which no other agent may share */
    /* Calls on each standby before the first scheduler, to carry over what `ctl` set there. */
    bool visits_standbys;
};

struct uplink;

struct uplink *uplink_create(const struct uplink_options *options, int64_t now_ns,
                             struct error *error);

/* Closes the lines. */
void uplink_destroy(struct uplink *uplink);

/* Call at the deadline, when the first line has a message, and when a blocked one can send. */
void uplink_serve(struct uplink *uplink, int64_t now_ns);

int64_t uplink_deadline_ns(const struct uplink *uplink);

/* Whether the last report could not be sent. */
bool uplink_is_blocked(const struct uplink *uplink);

/* Reports at once, and asks for an answer. */
void uplink_report_now(struct uplink *uplink, int64_t now_ns);

/* The time of the latest report that has been answered. */
int64_t uplink_answered_ns(const struct uplink *uplink);
