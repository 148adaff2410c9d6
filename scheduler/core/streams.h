/*
 * Follows collectives from their members' reports, and tells the engine.
 *
 * A collective is ready when its first member says so, and done when every member that said so is.
 * Nothing waits for a member that has not spoken. Its flows are the members' patterns, joined with
 * the hosts of their peers.
 */
#pragma once

#include "scheduler/core/cluster.h"

void streams_init(struct stream *stream, struct communicator *communicator,
                  struct cluster_member *sender);

/* Takes the communicator's streams out of the engine. They return to it if they are used again. */
void streams_close_all(struct cluster *cluster, struct communicator *communicator);

/* The communicator's ranks are not where they were. */
void streams_note_membership(struct cluster *cluster, struct communicator *communicator);

void streams_note_pattern(struct cluster *cluster, struct cluster_member *member,
                          const struct report_pattern *pattern);
void streams_note_event(struct cluster *cluster, struct cluster_member *member,
                        const struct report_event *event);

/* Call before the stream's order changes. */
void streams_count_hold(struct stream *stream, int64_t until_ns);

/* Its agent is silent, so no link may be kept for it. */
void streams_stall_member(struct cluster *cluster, struct cluster_member *member);

/* It has left or been orphaned: forgets its patterns and its own stream. */
void streams_drop_member(struct cluster *cluster, struct cluster_member *member);

/* Tells the engine what has changed since the last call. */
void streams_settle(struct cluster *cluster);
