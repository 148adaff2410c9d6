/*
 * Follows each stream from its members' reports, and tells the engine.
 *
 * A collective is ready when its first member says so, and done when every member that said so is.
 * Nothing waits for a member that has not reported. Its flows are the members' patterns, joined
 * with the hosts of their peers. What is peculiar to a transfer is in transfers.c.
 */
#pragma once

#include "scheduler/core/flows.h"

struct streams {
    struct scheduler_context *context;
    struct journal *journal;
    struct flows *flows;
    TAILQ_HEAD(, stream) due; /* each is settled once, however often it has changed */
};

void streams_init(struct streams *streams, struct scheduler_context *context,
                  struct journal *journal, struct flows *flows);

/* Gives a new communicator its shared stream. */
void streams_open_communicator(struct communicator *communicator, struct cluster_job *job);

/* Gives a new member its own. False when memory runs out. Free its `transfer` with the member. */
bool streams_open_member(struct cluster_member *member, const struct report_member *description);

/* These take streams out of the engine. A stream returns to it if it is used again. */
void streams_close_member(struct streams *streams, struct cluster_member *member);
void streams_close_communicator(struct streams *streams, struct communicator *communicator);

/* The member is about to lose its session: closes its own stream, and forgets its patterns. */
void streams_drop_member(struct streams *streams, struct cluster_member *member);

/* The communicator's ranks are not where they were. */
void streams_note_membership(struct streams *streams, struct communicator *communicator);

/* Connections have come to light that its patterns may name. */
void streams_note_connections(struct cluster_member *member);

/* These take the entries of a report, for a member of their kind. */
void streams_note_pattern(struct streams *streams, struct cluster_member *member,
                          const struct report_pattern *pattern);
void streams_note_collective(struct streams *streams, struct cluster_member *member,
                             const struct report_event *event);

/* The member's totals must be those of the same report. */
void streams_note_transfer(struct streams *streams, struct cluster_member *member,
                           const struct report_transfer *report);

/* The member is not known to be sending, so no link may be kept for it. */
void streams_stall_member(struct streams *streams, struct cluster_member *member);

/* Tells the engine what has changed since the last call. Settle the registry first. */
void streams_settle(struct streams *streams);

/* Puts an order of the engine in force. */
void streams_take_order(struct stream *stream, const struct order *order, int64_t now_ns);

/* The payload that the member would send on idle links. 0 or infinite where it cannot be paced. */
double streams_solo_bps(const struct cluster_member *member);
