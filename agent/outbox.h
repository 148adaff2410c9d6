/* The report that an agent is gathering. Its entries borrow from the members that wrote them. */
#pragma once

#include "common/base/arena.h"
#include "common/base/array.h"
#include "common/base/map.h"
#include "common/wire/message.h"

/*
 * Events that may wait for one report. It is sent as soon as there is one, so this is seldom met.
 */
#define OUTBOX_MAX_EVENTS 16384

/* Each member's first few get in even then, so that another tenant's flood costs it none. */
#define OUTBOX_ASSURED_EVENTS 8

/* The launches and peers that one tenant's positions may list in a report, lest it grow too large.
 */
#define OUTBOX_DETAILS_OF_A_TENANT 16384

#define OUTBOX_LIST(type)   \
    struct {                \
        struct type *items; \
        size_t count;       \
        size_t capacity;    \
    }

/* A zeroed outbox is empty. */
struct outbox {
    OUTBOX_LIST(report_member) members;
    OUTBOX_LIST(report_pattern) patterns;
    OUTBOX_LIST(report_event) events;
    OUTBOX_LIST(report_transfer) transfers;
    OUTBOX_LIST(report_totals) totals;
    OUTBOX_LIST(member_policy_snapshot) policy_snapshots;
    OUTBOX_LIST(report_position) positions;
    OUTBOX_LIST(report_worker) workers;
    OUTBOX_LIST(report_track) tracks;
    struct arena arena;       /* for the lists of those three */
    struct map detail_counts; /* by tenant */
    bool is_incomplete;       /* something did not fit, so the next report is a full snapshot */
    uint64_t dropped_events;
};

/* Adds an entry to one of the lists other than the events. */
#define OUTBOX_ADD(outbox, list, ...)                                                        \
    ((outbox)->is_incomplete |= !ARRAY_APPEND((outbox)->list.items, (outbox)->list.capacity, \
                                              (outbox)->list.count, __VA_ARGS__))

/* The event's age is set by outbox_fill(). Its member has added `earlier_count` to this report. */
void outbox_add_event(struct outbox *outbox, const struct report_event *event, int64_t time_ns,
                      size_t earlier_count);

/* Counts so many details against the tenant, unless that would take it over its share. */
bool outbox_take_details(struct outbox *outbox, const char *tenant, size_t count);

/* Lends the lists to a report whose stamp is set. Follow it with outbox_empty(). */
void outbox_fill(struct outbox *outbox, struct report *report);

void outbox_empty(struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
