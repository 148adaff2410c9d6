/*
 * Follows transfers from their agents' reports, and tells the engine.
 *
 * A transfer is the sole member of a communicator of its own, so its counts, mode and limit are its
 * job's, and its orders arrive in its own stream. It is in the engine only while it moves, has a
 * route and would obey. Whatever keeps it out leaves the rest of its job coordinated.
 */
#pragma once

#include "scheduler/core/cluster.h"

/* The member's totals must be that of the same report. */
void transfers_note(struct cluster *cluster, struct cluster_member *member,
                    const struct report_transfer *report);

/* Takes the member's transfer, if it has one, out of the engine until it is next reported. */
void transfers_withdraw(struct cluster *cluster, struct cluster_member *member);

/* What the member, which is a transfer, is to be told. */
struct member_order transfers_order(const struct cluster_member *member);

/*
 * Whether the job is nothing but transfers. If so, `*reason` is why one of them gets no orders, or
 * NULL where all do.
 */
bool transfers_make_up(const struct cluster_job *job, const char **reason);
