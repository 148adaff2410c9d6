/*
 * Requests for a job's timeline (common/wire/timeline.h). Hosts are asked a few at a time, and what
 * they say is passed on in small parts, so the largest job delays no other's orders.
 */
#pragma once

#include "scheduler/admin/admin.h"

#include <sys/queue.h>

/* Set `admin`, and zero the rest. */
struct timelines {
    const struct admin *admin;
    LIST_HEAD(, pending_timeline) waiting;
    int64_t next_step_ns; /* no host is asked before */
};

/* Sends a refusal or the first part. The other parts follow from the calls below. */
void timelines_begin(struct timelines *timelines, const struct peer *peer,
                     const struct request *request);

void timelines_note_report(struct timelines *timelines, const struct session *session,
                           const struct report *report);

/* Call before orders are sent. */
void timelines_settle(struct timelines *timelines);

int64_t timelines_deadline_ns(const struct timelines *timelines);

void timelines_clear(struct timelines *timelines);
