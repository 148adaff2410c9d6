/*
 * Requests for status. One that bounds the age of its figures waits, beside all other work, for the
 * agents whose figures were too old when it came.
 */
#pragma once

#include "scheduler/core/cluster.h"

/* Answers now, or in a later query_settle(). */
void query_begin(struct cluster *cluster, const struct peer *peer, const struct request *request);

/* The session's `measured_ns` has moved on. */
void query_note_sample(struct cluster *cluster, struct session *session);

/* Answers those that have all that they wait for, or have waited long enough, and the monitor. */
void query_settle(struct cluster *cluster);

int64_t query_deadline_ns(const struct cluster *cluster);
