/*
 * Requests for status. One that bounds the age of its figures waits, beside all other work, for the
 * agents whose figures were too old when it came.
 */
#pragma once

#include "scheduler/admin/status.h"

/* As many as a word has bits. */
#define MAX_QUERIES 64

/* Set `admin`, and zero the rest. */
struct queries {
    const struct admin *admin;
    struct query items[MAX_QUERIES];
    uint64_t waiting; /* a bit for each that is in use */
};

/* Answers now, or in a later query_settle(). */
void query_begin(struct queries *queries, const struct peer *peer, const struct request *request);

/* The session's `measured_ns` may have moved on. */
void query_note_report(struct queries *queries, struct session *session);

/* Answers those that have all that they wait for, or have waited long enough. */
void query_settle(struct queries *queries);

int64_t query_deadline_ns(const struct queries *queries);
