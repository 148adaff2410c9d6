/* The report that an agent is gathering. Its entries borrow from the members that wrote them. */
#pragma once

#include "common/wire/message.h"

/*
 * Events that may wait for one report. It is sent as soon as there is one, so this is seldom met.
 */
#define OUTBOX_MAX_EVENTS 16384

/* Each member's first few get in even then, so that another tenant's flood costs it none. */
#define OUTBOX_ASSURED_EVENTS 8

struct outbox_list {
    void *items;
    size_t count;
    size_t capacity;
};

/* A zeroed outbox is empty. */
struct outbox {
    struct outbox_list members;
    struct outbox_list patterns;
    struct outbox_list events;
    struct outbox_list transfers;
    struct outbox_list totals;
    struct outbox_list policy_snapshots;
    bool is_incomplete; /* something did not fit, so the next report is a full snapshot */
    uint64_t dropped_events;
};

void outbox_add_member(struct outbox *outbox, const struct report_member *member);
void outbox_add_pattern(struct outbox *outbox, const struct report_pattern *pattern);
void outbox_add_transfer(struct outbox *outbox, const struct report_transfer *transfer);
void outbox_add_totals(struct outbox *outbox, const struct report_totals *totals);
void outbox_add_policy_snapshot(struct outbox *outbox,
                                const struct member_policy_snapshot *snapshot);

/* The event's age is set by outbox_fill(). Its member has added `earlier_count` to this report. */
void outbox_add_event(struct outbox *outbox, const struct report_event *event, int64_t time_ns,
                      size_t earlier_count);

/* Lends the lists to a report whose stamp is set. Follow it with outbox_empty(). */
void outbox_fill(struct outbox *outbox, struct report *report);

void outbox_empty(struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
