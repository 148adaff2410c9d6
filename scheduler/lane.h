/*
 * Follows collectives from their members' reports, and tells the engine.
 *
 * A collective is ready when its first member says so, and done when every member that said so is.
 * Nothing waits for a member that has not spoken. Its flows are the members' patterns, joined with
 * the hosts of their peers.
 */
#pragma once

#include "scheduler/cluster.h"

void lane_init(struct lane *lane, struct communicator *communicator, struct cluster_member *sender);

/* Takes the communicator's lanes out of the engine. They return to it if they are used again. */
void lane_close_all(struct cluster *cluster, struct communicator *communicator);

/* The communicator's ranks are not where they were. */
void lane_note_membership(struct cluster *cluster, struct communicator *communicator);

void lane_note_pattern(struct cluster *cluster, struct cluster_member *member,
                       const struct report_pattern *pattern);
void lane_note_event(struct cluster *cluster, struct cluster_member *member,
                     const struct report_event *event);

/* Call before the lane's order changes. */
void lane_count_hold(struct lane *lane, int64_t until_ns);

/* Its agent is silent, so no link may be kept for it. */
void lane_stall_member(struct cluster *cluster, struct cluster_member *member);

/* It has left or been orphaned: forgets its patterns and its own lane. */
void lane_drop_member(struct cluster *cluster, struct cluster_member *member);

/* Tells the engine what has changed since the last call. */
void lane_settle(struct cluster *cluster);
