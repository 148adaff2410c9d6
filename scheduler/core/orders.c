#include "scheduler/core/orders.h"

#include "common/gate/page.h"
#include "scheduler/admin/settings_sync.h"
#include "scheduler/core/access.h"
#include "scheduler/core/streams.h"
#include "scheduler/core/transfers.h"

/* Far above the time of a round that keeps up. */
#define BEHIND_NS (5 * MILLISECOND_NS)

/* The mean wait for a host's next renewal. An order of its own would arrive no sooner. */
#define FAR_BEHIND_NS (GATE_LEASE_NS / 8)

static void touch_members(struct cluster *cluster, const struct communicator *communicator)
{
    const struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings) {
        if (member->session)
            cluster_touch_session(cluster, member->session);
    }
}

/*
 * Every member that sends at all takes part in each ring and all-to-all, so any one of them will
 * do.
 */
static uint32_t find_reporter(const struct communicator *communicator)
{
    const struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings) {
        if (member->rank_count > 0 && member->sends[communicator->stream.collective.kind].count > 0)
            return member->ranks[0].rank;
    }
    return NO_REPORTER;
}

static void review_reporters(struct cluster *cluster, struct cluster_job *job)
{
    const bool was_alone = job->is_alone;
    struct communicator *communicator;

    job->is_alone = job->handle && engine_is_uncontended(job->handle);
    if (!was_alone && !job->is_alone)
        return;
    MAP_FOR_EACH(communicator, &job->communicators) {
        const uint32_t reporter = job->is_alone ? find_reporter(communicator) : NO_REPORTER;

        if (reporter != communicator->reporter || was_alone != job->is_alone)
            touch_members(cluster, communicator);
        communicator->reporter = reporter;
    }
}

void orders_review_reporters(struct cluster *cluster)
{
    struct cluster_job *job;

    MAP_FOR_EACH(job, &cluster->jobs)
        review_reporters(cluster, job);
}

/*
 * An order for a host whose leases have lapsed would be dead on arrival. If its agent knows that it
 * has orders, it will ask when it needs them. A scheduler that is far behind waits to be asked too.
 */
static void notify(struct cluster *cluster, struct session *session)
{
    if (!session)
        return;

    const bool is_timely =
        cluster->now_ns - session->heard_ns < GATE_LEASE_NS && cluster->lag_ns < FAR_BEHIND_NS;

    if (is_timely || !session->has_leases)
        cluster_touch_session(cluster, session);
}

void orders_decide(struct cluster *cluster)
{
    const struct order *orders;
    const size_t count = engine_decide(cluster->engine, cluster->now_ns, &orders);

    for (size_t i = 0; i < count; i++) {
        struct stream *stream = orders[i].owner;
        struct cluster_job *job = stream->communicator->job;
        const struct cluster_member *member;

        streams_count_hold(stream, cluster->now_ns);
        stream->order = orders[i];
        job->order_count += job->mode != MODE_OBSERVE;
        if (stream->sender && stream->sender->transfer) {
            notify(cluster, stream->sender->session);
            continue;
        }
        if (job->is_alone)
            review_reporters(cluster, job);
        /* A scheduler that is behind lets a standing order wait for the next renewal. */
        if (job->mode != MODE_ACTIVE || (cluster->lag_ns > BEHIND_NS && stream->running_count == 0))
            continue;
        if (stream->sender) {
            notify(cluster, stream->sender->session);
            continue;
        }
        LIST_FOREACH(member, &stream->communicator->members, siblings)
            notify(cluster, member->session);
    }
}

static uint64_t rate_bps(const struct cluster_member *member, double speed)
{
    const struct stream *stream = member->last_stream;
    const struct engine_pattern *pattern = stream->patterns[stream->collective.kind].handle;

    if (speed == ORDER_FREE || !pattern || member->communicator->job->mode != MODE_ACTIVE)
        return GATE_FREE;

    const struct member_sends *sends = &member->sends[stream->collective.kind];
    const double bps = 8 * fmax(speed, ORDER_FLOOR_SPEED) * engine_solo_bytes_per_s(pattern) *
                       sends->share * sends->scale;

    /* A member with no known sends gets 0, which is GATE_FREE. */
    return bps < (double)INT64_MAX ? (uint64_t)ceil(bps) : GATE_FREE;
}

static enum reporting reporting_of(const struct cluster_member *member)
{
    const struct communicator *communicator = member->communicator;

    if (!communicator->job->is_alone)
        return REPORTING_FULL;
    if (communicator->reporter == NO_REPORTER || member->rank_count == 0 ||
        member->ranks[0].rank == communicator->reporter)
        return REPORTING_BRIEF;
    return REPORTING_DELEGATED;
}

/* The next collective is taken to be of the same kind as the last. */
static struct member_order order_for(const struct cluster_member *member)
{
    const struct stream *stream = member->last_stream;
    const struct order *order = &stream->order;
    const bool is_for_this_one = stream->is_in_engine && order->collective == stream->ready_count;

    return (struct member_order){
        .member = member->id,
        .reporting = reporting_of(member),
        .collective = stream->collective.id,
        .rate_bps = rate_bps(member, is_for_this_one ? order->speed : order->standing_speed),
        .standing_bps = rate_bps(member, order->standing_speed),
    };
}

/*
 * Room for the lists of one message, each of which has an entry for a member at most, and one more.
 */
struct lists {
    struct member_order *orders;
    struct job_limit *limits;
    struct member_policy_snapshot *policy_snapshots;
};

static bool make_room(msgpack_zone *zone, const struct session *session, struct lists *lists)
{
    const size_t count = map_count(&session->members) + 1;

    msgpack_zone_clear(zone);
    lists->orders = msgpack_zone_malloc(zone, count * sizeof *lists->orders);
    lists->limits = msgpack_zone_malloc(zone, count * sizeof *lists->limits);
    lists->policy_snapshots = msgpack_zone_malloc(zone, count * sizeof *lists->policy_snapshots);
    return lists->orders && lists->limits && lists->policy_snapshots;
}

/* What goes to a host once for each job, by way of the first of its members there. */
static void add_job(const struct cluster *cluster, const struct cluster_member *member,
                    const struct lists *lists, struct orders *orders)
{
    const struct cluster_job *job = member->communicator->job;
    struct policy_snapshot snapshot;

    if (job->limit_bps > 0)
        lists->limits[orders->limit_count++] =
            (struct job_limit){job->key.name, job->limit_bps,
                               access_agents_name_for(member->session, job->key.tenant)};
    if (member->session->wants_policy_snapshots && job->handle && !job->is_alone &&
        engine_save_snapshot(cluster->engine, job->handle, &snapshot))
        lists->policy_snapshots[orders->policy_snapshot_count++] = (struct member_policy_snapshot){
            member->id, snapshot.busy_s, snapshot.idle_s, snapshot.work_s, snapshot.debt_s};
}

static void gather(const struct cluster *cluster, struct session *session,
                   const struct lists *lists, struct orders *orders)
{
    const struct cluster_member *member;

    session->has_leases = false;
    MAP_FOR_EACH(member, &session->members) {
        struct cluster_job *job = member->communicator->job;
        const struct member_order order =
            member->transfer ? transfers_order(member) : order_for(member);
        const bool is_paced = order.rate_bps != GATE_FREE || order.standing_bps != GATE_FREE;

        if (is_paced || order.reporting != REPORTING_FULL)
            lists->orders[orders->order_count++] = order;
        if (job->sent_serial != orders->serial)
            add_job(cluster, member, lists, orders);
        job->sent_serial = orders->serial;
        session->has_leases |= is_paced || job->limit_bps > 0;
    }
    orders->orders = lists->orders;
    orders->limits = lists->limits;
    orders->policy_snapshots = lists->policy_snapshots;
}

static uint64_t bytes_in_flight(const struct cluster *cluster, const struct session *session)
{
    const struct fabric *fabric = cluster->fabric;

    if (session->node == FABRIC_NONE || fabric->nodes[session->node].link_count == 0)
        return 0;

    const double nic_bps = fabric->links[fabric->nodes[session->node].links[0]].capacity_bps;

    return page_bytes_in_flight(nic_bps,
                                cluster->options.engine.control_delay_ns + cluster->lag_ns);
}

static bool send_orders(struct cluster *cluster, struct session *session)
{
    const struct orders head = {
        .session = session->id,
        .stamp_ns = session->stamp_ns,
        .serial = ++cluster->orders_serial,
        .wants_snapshot = session->owes_snapshot,
        .wants_sample = session->wants_sample,
        .bytes_in_flight = bytes_in_flight(cluster, session),
    };
    struct message message = {MESSAGE_ORDERS, .as.orders = head};
    struct lists lists;

    if (!make_room(cluster->zone, session, &lists) ||
        !settings_sync_fill(cluster, session, cluster->zone, &message.as.orders))
        return false;
    gather(cluster, session, &lists, &message.as.orders);
    if (!cluster->options.send(cluster->options.context, &session->peer, &message))
        return false;
    session->lacks_settings &= !message.as.orders.has_settings;
    session->wants_sample = false;
    session->wants_policy_snapshots = false;
    return true;
}

size_t orders_send(struct cluster *cluster)
{
    size_t count = 0;

    for (struct session *session; (session = LIST_FIRST(&cluster->due_sessions)); count++) {
        LIST_REMOVE(session, due);
        session->is_due = false;
        cluster->dropped_messages += !send_orders(cluster, session);
    }
    return count;
}
