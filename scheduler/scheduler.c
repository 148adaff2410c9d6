#include "scheduler/scheduler.h"

#include "common/gate/gate.h"
#include "scheduler/admin/query.h"
#include "scheduler/admin/request.h"
#include "scheduler/admin/settings_sync.h"
#include "scheduler/admin/status.h"
#include "scheduler/core/access.h"
#include "scheduler/core/links.h"
#include "scheduler/core/nics.h"
#include "scheduler/core/orders.h"
#include "scheduler/core/quota.h"
#include "scheduler/core/registry.h"
#include "scheduler/core/streams.h"
#include "scheduler/core/transfers.h"
#include "scheduler/recording/journal.h"

/* How often sessions are checked for silence. */
#define SWEEP_NS (GATE_LEASE_NS / 2)

/* An agent has gone when the heartbeat that it promised is this late. */
#define OVERDUE_NS (1500 * MILLISECOND_NS)
#define SHORTEST_HEARTBEAT_NS (500 * MILLISECOND_NS)
#define LONGEST_HEARTBEAT_NS (10 * SECOND_NS)

/*
 * Lag is forgotten over about a second, so that pacing does not come back at once and cause it
 * again.
 */
#define LAG_MEMORY_SWEEPS 20

/* The window over which link loads are measured. */
#define SAMPLE_NS SECOND_NS

/* How long `status` remembers a job that has ended, or a member whose agent has gone. */
#define MEMORY_NS (600 * SECOND_NS)

static bool start(struct cluster *cluster, struct error *error)
{
    /* The parentheses keep the name clear of any host's. */
    if (cluster->fabric->node_count == 0 &&
        !fabric_add_node(cluster->fabric, "(switch)", false, &cluster->sole_switch, error))
        return false;
    if (!settings_sync_start(cluster, error))
        return false;
    cluster->engine = engine_create(cluster->fabric, &cluster->options.engine);
    cluster->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (!cluster->engine || !cluster->zone)
        return error_no_memory(error);
    journal_fabric(cluster);
    return true;
}

struct cluster *scheduler_create(const struct scheduler_options *options, int64_t now_ns,
                                 int64_t unix_ns, struct error *error)
{
    struct cluster *cluster = malloc(sizeof *cluster);

    if (!cluster) {
        (void)error_no_memory(error);
        return NULL;
    }
    *cluster = (struct cluster){
        .options = *options,
        .fabric = options->fabric,
        .sole_switch = FABRIC_NONE,
        .session_shares = {.capacity = QUOTA_ALL_SESSIONS, .tenant_capacity = QUOTA_SESSIONS},
        .job_shares = {.capacity = QUOTA_ALL_JOBS, .tenant_capacity = QUOTA_JOBS},
        .settings.started_mode = options->mode,
        .journal = {.started_ns = now_ns, .started_unix_ns = unix_ns},
        .now_ns = now_ns,
        .swept_ns = now_ns,
        .sampled_ns = now_ns};
    TAILQ_INIT(&cluster->due_jobs);
    TAILQ_INIT(&cluster->due_streams);
    if (start(cluster, error))
        return cluster;
    scheduler_destroy(cluster);
    return NULL;
}

void scheduler_destroy(struct cluster *cluster)
{
    struct session *session;

    if (!cluster)
        return;
    cluster->options.log = NULL;
    MAP_FOR_EACH(session, &cluster->sessions)
        registry_close_session(cluster, session);
    registry_forget(cluster, NEVER_NS);
    quota_clear(cluster);
    settings_clear(&cluster->settings);
    settings_clear(&cluster->told_alone);
    engine_destroy(cluster->engine);
    links_clear(cluster);
    free(cluster->kept);
    free(cluster->flows);
    msgpack_zone_free(cluster->zone);
    free(cluster);
}

static void refuse(struct cluster *cluster, const struct peer *peer, const struct error *reason)
{
    cluster->dropped_messages++;
    log_warning(cluster->options.log, "refused a message: %s", reason->text);
    cluster->options.send(cluster->options.context, peer,
                          &(struct message){MESSAGE_REPLY, .as.reply = {true, reason->text}});
}

static void take_member(struct cluster *cluster, struct session *session,
                        const struct report *report, const struct report_member *description)
{
    struct error reason;

    if (access_admit_member(cluster, session, report, description, &reason)) {
        registry_describe(cluster, session, description);
    } else if (!session->has_refused_members) {
        session->has_refused_members = true;
        refuse(cluster, &session->peer, &reason);
    }
}

/* A number that we do not know means that we have missed something, or refused it. */
static struct cluster_member *find_member(struct session *session, uint64_t id,
                                          const struct report *report)
{
    struct cluster_member *member = map_get(&session->members, &id, sizeof id);

    session->owes_snapshot |= !member && !report->is_snapshot && !session->has_refused_members;
    return member;
}

static void take_lists(struct cluster *cluster, struct session *session,
                       const struct report *report)
{
    struct cluster_member *member;

    for (size_t i = 0; i < report->member_count; i++)
        take_member(cluster, session, report, &report->members[i]);
    for (size_t i = 0; i < report->pattern_count; i++) {
        member = find_member(session, report->patterns[i].member, report);
        if (member)
            streams_note_pattern(cluster, member, &report->patterns[i]);
    }
    for (size_t i = 0; i < report->event_count; i++) {
        member = find_member(session, report->events[i].member, report);
        if (member)
            streams_note_event(cluster, member, &report->events[i]);
    }
    for (size_t i = 0; i < report->policy_snapshot_count; i++) {
        member = find_member(session, report->policy_snapshots[i].member, report);
        if (member)
            registry_note_policy_snapshot(member->communicator->job, &report->policy_snapshots[i]);
    }
    for (size_t i = 0; i < report->totals_count; i++) {
        member = find_member(session, report->totals[i].member, report);
        if (member)
            member->totals = report->totals[i];
        if (member && member->totals.left)
            registry_remove_member(cluster, member);
    }
    for (size_t i = 0; i < report->transfer_count; i++) {
        member = find_member(session, report->transfers[i].member, report);
        if (member)
            transfers_note(cluster, member, &report->transfers[i]);
    }
}

/* Clears the way for a whole report, which says again which members are sending. */
static void stall_members(struct cluster *cluster, const struct session *session)
{
    struct cluster_member *member;

    MAP_FOR_EACH(member, &session->members)
        streams_stall_member(cluster, member);
}

static void remove_unmentioned(struct cluster *cluster, const struct session *session)
{
    struct cluster_member *member;

    MAP_FOR_EACH(member, &session->members) {
        if (member->described_serial != session->serial)
            registry_remove_member(cluster, member);
    }
}

static void add_increase(uint64_t *sum, uint64_t *last, uint64_t now)
{
    *sum += now > *last ? now - *last : 0;
    *last = now;
}

static void take_report(struct cluster *cluster, const struct peer *peer,
                        const struct report *report)
{
    struct session *session = registry_find_session(cluster, peer, report);

    if (!session || report->serial <= session->serial) {
        cluster->dropped_messages++;
        return;
    }
    session->owes_snapshot =
        !report->is_snapshot && (session->owes_snapshot || report->serial != session->serial + 1);
    session->peer = *peer;
    session->serial = report->serial;
    session->stamp_ns = report->stamp_ns;
    session->heard_ns = cluster->now_ns;
    session->timeout_ns =
        OVERDUE_NS + clock_earlier(clock_later(report->heartbeat_ns, SHORTEST_HEARTBEAT_NS),
                                   LONGEST_HEARTBEAT_NS);
    if (report->is_snapshot)
        nics_take_list(session, report);
    links_take_report(cluster, session, report);
    add_increase(&cluster->page_garbage, &session->garbage, report->garbage);
    add_increase(&cluster->dropped_events, &session->dropped_events, report->dropped_events);
    session->wants_policy_snapshots |= report->wants_answer;
    session->lacks_settings |= report->is_snapshot; /* it may hold a standby's in place of ours */
    registry_note_release(cluster, session, report->is_released);
    settings_sync_adopt(cluster, report);
    if (report->is_snapshot)
        stall_members(cluster, session);
    take_lists(cluster, session, report);
    if (report->is_snapshot)
        remove_unmentioned(cluster, session);
    registry_review_nics(cluster, session);
    fair_table_set_ended(&session->share, map_count(&session->members) == 0);
    if (report->wants_answer || report->is_snapshot || session->owes_snapshot ||
        session->has_leases)
        cluster_touch_session(cluster, session);
}

void scheduler_take(struct cluster *cluster, const struct peer *peer, const struct message *message,
                    int64_t now_ns)
{
    struct message admitted;
    struct error reason;

    cluster->now_ns = now_ns;
    if (!access_admit(cluster, peer, message, &admitted, &reason)) {
        refuse(cluster, peer, &reason);
    } else if (admitted.type == MESSAGE_REPORT && admitted.as.report.is_visit) {
        settings_sync_take_visit(cluster, peer, &admitted.as.report);
    } else if (admitted.type == MESSAGE_REPORT) {
        take_report(cluster, peer, &admitted.as.report);
    } else if (admitted.type == MESSAGE_REQUEST) {
        registry_settle(cluster);
        request_answer(cluster, peer, &admitted.as.request);
    } else {
        scheduler_count_malformed(cluster, &(struct error){"it is not meant for a scheduler"});
    }
}

void scheduler_count_malformed(struct cluster *cluster, const struct error *fault)
{
    cluster->malformed_messages++;
    log_warning(cluster->options.log, "dropped a message: %s", fault->text);
}

/* A member whose job is alone says nothing in the course of a collective. */
static void stall_unheard(struct cluster *cluster, const struct session *session)
{
    struct cluster_member *member;

    MAP_FOR_EACH(member, &session->members) {
        transfers_withdraw(cluster, member);
        if (!member->communicator->job->is_alone)
            streams_stall_member(cluster, member);
    }
}

enum mode scheduler_mode(const struct cluster *cluster)
{
    return settings_mode(&cluster->settings, NULL);
}

void scheduler_note_time_of_day(struct cluster *cluster, int64_t unix_ns, int64_t now_ns)
{
    cluster->now_ns = now_ns;
    journal_time_of_day(cluster, unix_ns);
}

void scheduler_note_lag(struct cluster *cluster, int64_t lag_ns)
{
    cluster->lag_ns = clock_later(cluster->lag_ns, clock_earlier(lag_ns, GATE_LEASE_NS));
}

static void sweep(struct cluster *cluster)
{
    struct session *session;

    MAP_FOR_EACH(session, &cluster->sessions) {
        const int64_t silence_ns = cluster->now_ns - session->heard_ns;

        if (silence_ns > session->timeout_ns) {
            log_info(cluster->options.log, "the agent of %s has gone", session->host);
            registry_close_session(cluster, session);
        } else if (silence_ns > GATE_LEASE_NS) {
            stall_unheard(cluster, session);
        }
    }
    request_expire_ab_test(cluster);
    orders_review_reporters(cluster);
    cluster->lag_ns -= cluster->lag_ns / LAG_MEMORY_SWEEPS;
    cluster->swept_ns = cluster->now_ns;
    if (cluster->now_ns - cluster->sampled_ns >= SAMPLE_NS) {
        status_sample(cluster);
        journal_clock(cluster);
        settings_sync_sweep(cluster);
        quota_sweep(cluster);
        registry_forget(cluster, cluster->now_ns - MEMORY_NS);
    }
}

size_t scheduler_settle(struct cluster *cluster, int64_t now_ns)
{
    cluster->now_ns = now_ns;
    if (now_ns - cluster->swept_ns >= SWEEP_NS)
        sweep(cluster);
    registry_settle(cluster);
    streams_settle(cluster);
    /* Again, for jobs whose flows have just been found to have no route. */
    registry_settle(cluster);
    orders_decide(cluster);

    const size_t sent_count = orders_send(cluster);

    query_settle(cluster);
    return sent_count;
}

int64_t scheduler_deadline_ns(const struct cluster *cluster)
{
    const bool is_awaited = map_count(&cluster->sessions) > 0 || cluster->options.monitor;
    const int64_t sweep_ns = clock_earlier(cluster->swept_ns + (is_awaited ? SWEEP_NS : SAMPLE_NS),
                                           query_deadline_ns(cluster));

    return clock_earlier(sweep_ns, engine_deadline_ns(cluster->engine));
}
