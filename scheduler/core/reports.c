#include "scheduler/core/reports.h"

#include "common/gate/gate.h"
#include "scheduler/core/access.h"
#include "scheduler/core/connections.h"
#include "scheduler/core/nics.h"

/* An agent has gone when the heartbeat that it promised is this late. */
#define OVERDUE_NS (1500 * MILLISECOND_NS)
#define MIN_HEARTBEAT_NS (500 * MILLISECOND_NS)
#define MAX_HEARTBEAT_NS (10 * SECOND_NS)

/* For so long after an agent has started, running jobs may still be finding it. */
#define REJOIN_NS (10 * SECOND_NS)

static void take_member(const struct report_handler *handler, struct session *session,
                        const struct report *report, const struct report_member *description)
{
    struct error reason;

    if (access_admit_member(handler->context, session, report, description, &reason)) {
        const struct cluster_member *member =
            registry_describe(handler->registry, session, description);

        if (member)
            settings_sync_note_job(handler->sync, session, member->job);
    } else if (!session->has_refused_members) {
        session->has_refused_members = true;
        access_refuse(handler->context, &session->peer, &reason);
    }
}

/* An unknown number means that the scheduler has missed a report, or refused the member. */
static struct cluster_member *find_member(struct session *session, uint64_t id,
                                          const struct report *report)
{
    struct cluster_member *member = map_get(&session->members, &id, sizeof id);

    session->owes_snapshot |= !member && !report->is_snapshot && !session->has_refused_members;
    return member;
}

/* The same, but NULL also for a member of another kind. */
static struct cluster_member *find_sender(struct session *session, uint64_t id,
                                          enum stream_kind kind, const struct report *report)
{
    struct cluster_member *member = find_member(session, id, report);

    return member && member->own_stream.kind == kind ? member : NULL;
}

static void take_progress(const struct report_handler *handler, struct session *session,
                          const struct report *report)
{
    const struct cluster_member *member;

    for (size_t i = 0; i < report->position_count; i++) {
        member = find_sender(session, report->positions[i].member, STREAM_COLLECTIVES, report);
        if (member)
            health_watch_take_position(handler->health, member, &report->positions[i]);
    }
    for (size_t i = 0; i < report->worker_count; i++) {
        member = find_sender(session, report->workers[i].member, STREAM_COLLECTIVES, report);
        if (member)
            health_watch_take_worker(handler->health, member, &report->workers[i]);
    }
}

static void take_lists(const struct report_handler *handler, struct session *session,
                       const struct report *report)
{
    struct cluster_member *member;

    for (size_t i = 0; i < report->member_count; i++)
        take_member(handler, session, report, &report->members[i]);
    connections_take_report(handler->context, session, report);
    if (session->has_new_connections) {
        session->has_new_connections = false;
        MAP_FOR_EACH(member, &session->members)
            streams_note_connections(member);
    }
    for (size_t i = 0; i < report->pattern_count; i++) {
        member = find_sender(session, report->patterns[i].member, STREAM_COLLECTIVES, report);
        if (member)
            streams_note_pattern(handler->streams, member, &report->patterns[i]);
    }
    for (size_t i = 0; i < report->event_count; i++) {
        member = find_sender(session, report->events[i].member, STREAM_COLLECTIVES, report);
        if (member)
            streams_note_collective(handler->streams, member, &report->events[i]);
    }
    for (size_t i = 0; i < report->policy_snapshot_count; i++) {
        member = find_member(session, report->policy_snapshots[i].member, report);
        if (member)
            registry_note_policy_snapshot(member->job, &report->policy_snapshots[i]);
    }
    take_progress(handler, session, report);
    for (size_t i = 0; i < report->totals_count; i++) {
        member = find_member(session, report->totals[i].member, report);
        if (member)
            registry_note_totals(handler->registry, member, &report->totals[i]);
    }
    for (size_t i = 0; i < report->transfer_count; i++) {
        member = find_sender(session, report->transfers[i].member, STREAM_TRANSFER, report);
        if (member)
            streams_note_transfer(handler->streams, member, &report->transfers[i]);
    }
}

/* A full snapshot says again which members exist, and which of them are sending. */
static void take_snapshot(const struct report_handler *handler, struct session *session,
                          const struct report *report)
{
    struct cluster_member *member;

    session->lacks_settings = true; /* the agent may hold a standby's in place of ours */
    MAP_FOR_EACH(member, &session->members)
        streams_stall_member(handler->streams, member);
    take_lists(handler, session, report);
    MAP_FOR_EACH(member, &session->members) {
        if (member->described_serial != session->serial)
            registry_remove_member(handler->registry, member);
    }
}

/*
 * Marks the jobs whose traffic has lately been reported late or never. That excuses what the
 * counters showed, so it goes only by what no tenant can bring about.
 */
static void note_gaps(const struct scheduler_context *context, const struct session *session,
                      const struct report *report)
{
    const bool is_late =
        context->now_ns - report->stamp_ns - session->clock_offset_ns > GATE_LEASE_NS;
    const bool is_rejoin =
        report->member_count > 0 && report->stamp_ns - session->first_stamp_ns < REJOIN_NS;
    const struct cluster_member *member;

    if (session->peer.identity.role == ROLE_TENANT ||
        !(is_late || is_rejoin || report->is_snapshot))
        return;
    MAP_FOR_EACH(member, &session->members)
        member->job->has_gap |= is_late || (member->described_serial == session->serial &&
                                            member->totals.collectives > 1);
}

static void add_increase(uint64_t *sum, uint64_t *last, uint64_t now)
{
    *sum += now > *last ? now - *last : 0;
    *last = now;
}

static void take_head(struct scheduler_context *context, struct session *session,
                      const struct report *report)
{
    session->owes_snapshot =
        !report->is_snapshot && (session->owes_snapshot || report->serial != session->serial + 1);
    session->wants_policy_snapshots |= report->wants_answer;
    session->serial = report->serial;
    session->stamp_ns = report->stamp_ns;
    session->heard_ns = context->now_ns;
    session->timeout_ns =
        OVERDUE_NS +
        clock_earlier(clock_later(report->heartbeat_ns, MIN_HEARTBEAT_NS), MAX_HEARTBEAT_NS);
    add_increase(&context->drops.page_garbage, &session->garbage, report->garbage);
    add_increase(&context->drops.events, &session->dropped_events, report->dropped_events);
    if (report->is_snapshot)
        nics_take_list(session, report);
}

struct session *reports_take(const struct report_handler *handler, const struct peer *peer,
                             const struct report *report)
{
    struct session *session = registry_find_session(handler->registry, peer, report);

    if (!session || report->serial <= session->serial) {
        handler->context->drops.messages++;
        return NULL;
    }
    session->peer = *peer;
    take_head(handler->context, session, report);
    links_take_report(handler->links, session, report);
    registry_note_release(handler->registry, session, report->is_released);
    settings_sync_adopt(handler->sync, report);
    if (report->is_snapshot)
        take_snapshot(handler, session, report);
    else
        take_lists(handler, session, report);
    note_gaps(handler->context, session, report);
    registry_review_session(handler->registry, session);
    if (report->wants_answer || report->is_snapshot || session->owes_snapshot ||
        session->has_leases)
        context_touch_session(handler->context, session);
    return session;
}
