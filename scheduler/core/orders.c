#include "scheduler/core/orders.h"

#include "common/gate/page.h"
#include "scheduler/core/access.h"
#include "scheduler/core/connections.h"
#include "scheduler/round.h"

/* Far above the time of a round that keeps up. */
#define BEHIND_NS (5 * MILLISECOND_NS)

/* The mean wait for a host's next renewal. An order of its own would arrive no sooner. */
#define FAR_BEHIND_NS (GATE_LEASE_NS / 8)

/* Lag fades over about a second, so that pacing does not come back at once and cause it again. */
#define LAG_MEMORY_SWEEPS 20

static void touch_members(struct order_sender *sender, const struct communicator *communicator)
{
    const struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings) {
        if (member->session)
            context_touch_session(sender->context, member->session);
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

static void review_reporters(struct order_sender *sender, struct cluster_job *job)
{
    const bool was_uncontended = job->is_uncontended;
    struct communicator *communicator;

    job->is_uncontended = job->handle && engine_is_uncontended(job->handle);
    if (!was_uncontended && !job->is_uncontended)
        return;
    MAP_FOR_EACH(communicator, &job->communicators) {
        const uint32_t reporter = job->is_uncontended ? find_reporter(communicator) : NO_REPORTER;

        if (reporter != communicator->reporter || was_uncontended != job->is_uncontended)
            touch_members(sender, communicator);
        communicator->reporter = reporter;
    }
}

void orders_note_lag(struct order_sender *sender, int64_t lag_ns)
{
    sender->lag_ns = clock_later(sender->lag_ns, clock_earlier(lag_ns, GATE_LEASE_NS));
}

void orders_sweep(struct order_sender *sender)
{
    struct cluster_job *job;

    MAP_FOR_EACH(job, &sender->registry->jobs)
        review_reporters(sender, job);
    sender->lag_ns -= sender->lag_ns / LAG_MEMORY_SWEEPS;
}

/*
 * An order for a host whose leases have lapsed would be dead on arrival. If its agent knows that it
 * has orders, it will ask when it needs them. A scheduler that is far behind waits to be asked too.
 */
static void notify(struct order_sender *sender, struct session *session, bool can_wait)
{
    if (!session)
        return;

    const bool is_timely = !can_wait &&
                           sender->context->now_ns - session->heard_ns < GATE_LEASE_NS &&
                           sender->lag_ns < FAR_BEHIND_NS;

    if (is_timely || !session->has_leases)
        context_touch_session(sender->context, session);
}

static bool are_many_messages(const struct order *orders, size_t count)
{
    size_t message_count = 0;

    for (size_t i = 0; i < count && message_count <= ROUND_FEW_MESSAGES; i++) {
        const struct stream *stream = orders[i].owner;
        const struct cluster_member *member;

        if (stream->sender) {
            message_count++;
            continue;
        }
        LIST_FOREACH(member, &stream->communicator->members, siblings)
            message_count++;
    }
    return message_count > ROUND_FEW_MESSAGES;
}

void orders_decide(struct order_sender *sender)
{
    const struct order *orders;
    const size_t count = engine_decide(sender->context->engine, sender->context->now_ns, &orders);
    /* A busy scheduler lets the standing order of an idle stream wait for the next renewal. */
    const bool is_busy = sender->lag_ns > BEHIND_NS || are_many_messages(orders, count);

    for (size_t i = 0; i < count; i++) {
        struct stream *stream = orders[i].owner;
        struct cluster_job *job = stream->job;
        const bool can_wait = is_busy && stream->running_count == 0;
        const struct cluster_member *member;

        streams_take_order(stream, &orders[i], sender->context->now_ns);
        job->order_count += job->mode != MODE_OBSERVE;
        if (job->is_uncontended)
            review_reporters(sender, job);
        if (job->mode != MODE_ACTIVE)
            continue;
        if (stream->sender) {
            notify(sender, stream->sender->session, can_wait);
            continue;
        }
        LIST_FOREACH(member, &stream->communicator->members, siblings)
            notify(sender, member->session, can_wait);
    }
}

static uint64_t rate_bps(const struct cluster_member *member, double speed)
{
    if (speed == ORDER_FREE || member->job->mode != MODE_ACTIVE)
        return GATE_FREE;

    const double bps = fmax(speed, ORDER_FLOOR_SPEED) * streams_solo_bps(member);

    /* A member with no known sends gets 0, which is GATE_FREE. */
    return bps < (double)INT64_MAX ? (uint64_t)ceil(bps) : GATE_FREE;
}

static struct member_order order_for(const struct cluster_member *member)
{
    const struct stream *stream = member->last_stream;
    const struct order *order = &stream->order;
    const bool is_for_this_one = stream->is_in_engine && order->collective == stream->ready_count;

    return (struct member_order){
        .member = member->id,
        .reporting = cluster_member_reporting(member),
        .collective = stream->collective.id,
        .rate_bps = rate_bps(member, is_for_this_one ? order->speed : order->standing_speed),
        .standing_bps = rate_bps(member, order->standing_speed),
        .wanted_details = member->wanted_details,
        .wanted_launches = member->wanted_launches,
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
static void add_job(const struct order_sender *sender, const struct cluster_member *member,
                    const struct lists *lists, struct orders *orders)
{
    const struct cluster_job *job = member->job;
    struct policy_snapshot snapshot;

    if (job->limit_bps > 0)
        lists->limits[orders->limit_count++] =
            (struct job_limit){job->key.name, job->limit_bps,
                               access_agents_name_for(member->session, job->key.tenant)};
    if (member->session->wants_policy_snapshots && job->handle && !job->is_uncontended &&
        engine_save_snapshot(sender->context->engine, job->handle, &snapshot))
        lists->policy_snapshots[orders->policy_snapshot_count++] = (struct member_policy_snapshot){
            member->id, snapshot.busy_s, snapshot.idle_s, snapshot.work_s, snapshot.debt_s};
}

static void gather(const struct order_sender *sender, struct session *session,
                   const struct lists *lists, struct orders *orders)
{
    struct cluster_member *member;

    session->has_leases = false;
    MAP_FOR_EACH(member, &session->members) {
        struct cluster_job *job = member->job;
        const struct member_order order = order_for(member);
        const bool is_paced = order.rate_bps != GATE_FREE || order.standing_bps != GATE_FREE;

        if (is_paced || order.reporting != REPORTING_FULL || order.wanted_details ||
            order.wanted_launches)
            lists->orders[orders->order_count++] = order;
        member->wanted_details = 0;
        member->wanted_launches = 0;
        if (job->sent_serial != orders->serial)
            add_job(sender, member, lists, orders);
        job->sent_serial = orders->serial;
        session->has_leases |= is_paced || job->limit_bps > 0;
    }
    orders->orders = lists->orders;
    orders->limits = lists->limits;
    orders->policy_snapshots = lists->policy_snapshots;
}

static uint64_t bytes_in_flight(const struct order_sender *sender, const struct session *session)
{
    const struct fabric *fabric = sender->context->fabric;

    if (session->node == FABRIC_NONE || fabric->nodes[session->node].link_count == 0)
        return 0;

    const double nic_bps = fabric->links[fabric->nodes[session->node].links[0]].capacity_bps;

    return page_bytes_in_flight(nic_bps,
                                sender->context->options.engine.control_delay_ns + sender->lag_ns);
}

static void send_orders(struct order_sender *sender, struct session *session)
{
    const struct orders head = {
        .session = session->id,
        .stamp_ns = session->stamp_ns,
        .serial = ++sender->serial,
        .wants_snapshot = session->owes_snapshot,
        .is_unsteady = sender->context->stalls.is_unsteady,
        .wants_sample = session->wants_sample,
        .bytes_in_flight = bytes_in_flight(sender, session),
    };
    struct message message = {MESSAGE_ORDERS, .as.orders = head};
    struct lists lists;

    if (!make_room(sender->zone, session, &lists) ||
        !settings_sync_fill(sender->sync, session, sender->zone, &message.as.orders) ||
        !connections_fill_orders(sender->context, session,
                                 settings_mode(&sender->sync->settings, NULL), sender->zone,
                                 &message.as.orders)) {
        sender->context->drops.messages++;
        return;
    }
    gather(sender, session, &lists, &message.as.orders);
    if (!context_send(sender->context, &session->peer, &message))
        return;
    session->lacks_settings &= !message.as.orders.has_settings;
    session->wants_sample = false;
    session->wants_policy_snapshots = false;
}

size_t orders_send(struct order_sender *sender)
{
    size_t count = 0;

    for (struct session *session; (session = LIST_FIRST(&sender->context->due_sessions)); count++) {
        LIST_REMOVE(session, due);
        session->is_due = false;
        send_orders(sender, session);
    }
    return count;
}
