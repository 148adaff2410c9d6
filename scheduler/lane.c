#include "scheduler/lane.h"

#include "common/base/clock.h"
#include "scheduler/flows.h"
#include "scheduler/journal.h"

/* A smaller change in one host's buffer, beside the others', is not worth new routes. */
#define SCALE_TOLERANCE 0.05

void lane_init(struct lane *lane, struct communicator *communicator, struct cluster_member *sender)
{
    *lane = (struct lane){.communicator = communicator,
                          .sender = sender,
                          .last_node = FABRIC_NONE,
                          .order = {.speed = ORDER_FREE, .standing_speed = ORDER_FREE}};
}

static void touch(struct cluster *cluster, struct lane *lane)
{
    if (!lane->is_due)
        TAILQ_INSERT_TAIL(&cluster->due_lanes, lane, due);
    lane->is_due = true;
}

void lane_count_hold(struct lane *lane, int64_t until_ns)
{
    const struct order *order = &lane->order;
    const bool is_for_this_one =
        lane->told_turn == lane->turn && order->collective == lane->ready_count;
    const double speed = is_for_this_one ? order->speed : order->standing_speed;

    if (until_ns <= lane->held_until_ns)
        return;
    if (speed < 1 && lane->communicator->job->mode == MODE_ACTIVE)
        lane->held_ns += (1 - speed) * (double)(until_ns - lane->held_until_ns);
    lane->held_until_ns = until_ns;
}

static void finish(struct cluster *cluster, struct lane *lane)
{
    lane_count_hold(lane, lane->done_ns);
    if (lane->is_open)
        journal_collective(cluster, lane);
    lane->is_open = false;
}

static void set_doubtful(struct cluster *cluster, struct lane *lane, bool is_doubtful)
{
    struct cluster_job *job = lane->communicator->job;

    if (is_doubtful == lane->is_doubtful)
        return;
    lane->is_doubtful = is_doubtful;
    job->doubtful_lanes = is_doubtful ? job->doubtful_lanes + 1 : job->doubtful_lanes - 1;
    cluster_touch_job(cluster, job);
}

static void close_lane(struct cluster *cluster, struct lane *lane)
{
    set_doubtful(cluster, lane, false);
    if (lane->is_due)
        TAILQ_REMOVE(&cluster->due_lanes, lane, due);
    if (lane->handle)
        engine_remove_communicator(cluster->engine, lane->handle, cluster->now_ns);
    lane_init(lane, lane->communicator, lane->sender);
}

void lane_close_all(struct cluster *cluster, struct communicator *communicator)
{
    struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings) {
        close_lane(cluster, &member->own_lane);
        member->running_turn = 0;
        member->joined_turn = 0;
    }
    close_lane(cluster, &communicator->lane);
}

static void outdate(struct cluster *cluster, struct lane *lane, enum collective_kind kind)
{
    lane->patterns[kind].is_current = false;
    lane->patterns[kind].record_id = 0;
    if (lane->running_count > 0)
        touch(cluster, lane);
}

void lane_note_membership(struct cluster *cluster, struct communicator *communicator)
{
    struct cluster_member *member;

    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++)
        outdate(cluster, &communicator->lane, kind);
    LIST_FOREACH(member, &communicator->members, siblings)
        outdate(cluster, &member->own_lane, COLLECTIVE_SENDRECV);
}

static struct lane *lane_of(struct cluster_member *member, enum collective_kind kind)
{
    return kind == COLLECTIVE_SENDRECV ? &member->own_lane : &member->communicator->lane;
}

void lane_note_pattern(struct cluster *cluster, struct cluster_member *member,
                       const struct report_pattern *pattern)
{
    struct member_sends *sends = &member->sends[pattern->kind];
    const uint64_t sending_nics = member->sending_nics;

    free(sends->items);
    *sends = (struct member_sends){.items = calloc(pattern->send_count + 1, sizeof *sends->items),
                                   .scale = sends->scale > 0 ? sends->scale : 1,
                                   .bypass = pattern->bypass};
    for (size_t i = 0; sends->items && i < pattern->send_count; i++) {
        sends->items[sends->count++] = pattern->sends[i];
        sends->share += pattern->sends[i].share;
        member->sending_nics |= (uint64_t)!pattern->sends[i].is_nic_unknown
                                << pattern->sends[i].nic;
    }
    member->session->needs_nic_review |= member->sending_nics != sending_nics;
    outdate(cluster, lane_of(member, pattern->kind), pattern->kind);
    /* Its rate follows its share. */
    cluster_touch_session(cluster, member->session);
}

static bool is_running(const struct cluster_member *member)
{
    return member->running_turn != 0 && member->running_turn == member->last_lane->turn;
}

void lane_stall_member(struct cluster *cluster, struct cluster_member *member)
{
    if (is_running(member) && --member->last_lane->running_count == 0)
        touch(cluster, member->last_lane);
    member->running_turn = 0;
}

/* Whether the member's word that it is running begins another turn. */
static bool begins_another(const struct lane *lane, struct cluster_member *member,
                           const struct report_event *event)
{
    if (lane->sender)
        return !lane->is_open || event->id != lane->collective.id;

    const uint64_t turn =
        recent_find(&lane->communicator->recent, event->id, member->joined_turn, lane->turn);

    if (turn == 0 || turn == lane->turn)
        return turn == 0;
    /*
     * A first word on an earlier one is merely late. But a member that is still in it after the
     * others have ended must not be left at the standing rate.
     */
    if (turn == member->joined_turn)
        return lane->running_count == 0;
    member->joined_turn = turn;
    return false;
}

static void begin(struct cluster *cluster, struct lane *lane, const struct report_event *event,
                  int64_t time_ns)
{
    /* Its last members are a moment behind this one. */
    if (lane->running_count > 0)
        lane->done_ns = clock_later(lane->done_ns, time_ns);
    finish(cluster, lane);
    lane->turn++;
    if (!lane->sender)
        recent_put(&lane->communicator->recent, lane->turn, event->id);
    lane->collective = *event;
    lane->running_count = 0;
    lane->ready_ns = time_ns;
    lane->done_ns = time_ns;
    lane->is_open = true;
    lane->joined_ns = time_ns;
    lane->held_ns = 0;
    lane->held_until_ns = time_ns;
}

/* A member that first speaks in the course of a collective has not said when it was ready. */
static void note_arrival(struct cluster_member *member, struct lane *lane,
                         const struct report_event *event, int64_t time_ns)
{
    if (lane->sender || member->joined_turn == lane->turn)
        return;
    member->joined_turn = lane->turn;
    if (event->progress > 0 || time_ns < lane->joined_ns)
        return;
    lane->joined_ns = time_ns;
    lane->last_node = member->session->node;
}

/* The hosts of an all-to-all may have very unlike amounts to send. */
static void note_size(struct cluster *cluster, struct cluster_member *member, struct lane *lane,
                      const struct report_event *event)
{
    struct member_sends *sends = &member->sends[lane->collective.kind];
    const double scale = (double)event->bytes / (double)lane->collective.bytes;

    if (fabs(scale - sends->scale) <= SCALE_TOLERANCE * scale)
        return;
    sends->scale = scale;
    outdate(cluster, lane, lane->collective.kind);
    cluster_touch_session(cluster, member->session);
}

static void join(struct cluster *cluster, struct cluster_member *member, struct lane *lane)
{
    if (member->last_lane == lane && is_running(member))
        return;
    lane_stall_member(cluster, member);
    if (member->last_lane != lane)
        cluster_touch_session(cluster, member->session);
    member->last_lane = lane;
    member->running_turn = lane->turn;
    lane->running_count++;
}

void lane_note_event(struct cluster *cluster, struct cluster_member *member,
                     const struct report_event *event)
{
    struct lane *lane = lane_of(member, event->kind);
    const int64_t time_ns = cluster->now_ns - event->age_ns;

    if (event->state == REPORT_RUNNING && begins_another(lane, member, event))
        begin(cluster, lane, event, time_ns);
    if (!lane->sender && event->id != lane->collective.id)
        return;
    if (event->state == REPORT_RUNNING) {
        join(cluster, member, lane);
        note_arrival(member, lane, event, time_ns);
        note_size(cluster, member, lane, event);
        lane->ready_ns = clock_earlier(lane->ready_ns, time_ns);
        lane->collective.progress = fmax(lane->collective.progress, event->progress);
        touch(cluster, lane);
        return;
    }
    if (member->last_lane == lane)
        lane_stall_member(cluster, member);
    lane->done_ns = clock_later(lane->done_ns, time_ns);
    if (event->state == REPORT_DONE && lane->running_count == 0)
        finish(cluster, lane);
}

void lane_drop_member(struct cluster *cluster, struct cluster_member *member)
{
    lane_stall_member(cluster, member);
    close_lane(cluster, &member->own_lane);
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        free(member->sends[kind].items);
        member->sends[kind] = (struct member_sends){0};
    }
}

static void renew_pattern(struct cluster *cluster, struct lane *lane, enum collective_kind kind)
{
    struct lane_pattern *pattern = &lane->patterns[kind];
    struct cluster_job *job = lane->communicator->job;
    const size_t flow_count = flows_gather(cluster, lane, kind, FLOWS_ON_THE_WIRE);
    struct error error = {""};
    struct engine_pattern *outdated = pattern->handle;

    pattern->handle = NULL;
    pattern->is_current = true;
    if (flow_count > 0)
        pattern->handle =
            engine_add_pattern(cluster->engine, lane->handle, cluster->flows, flow_count, &error);
    if (outdated && pattern->handle)
        engine_inherit_pattern(cluster->engine, pattern->handle, outdated);
    if (outdated)
        engine_remove_pattern(cluster->engine, outdated, cluster->now_ns);
    /* It stays in the engine with a guessed NIC, so that the jobs that it meets stand down too. */
    pattern->is_doubtful =
        flow_count > 0 && (!pattern->handle || !flows_check(cluster, lane, kind, &error));
    if (!pattern->is_doubtful || strcmp(error.text, job->route_fault.text) == 0)
        return;
    log_warning(cluster->options.log, "job %s is left alone: %s", job->key.name, error.text);
    job->route_fault = error;
    cluster_touch_job(cluster, job);
}

static void settle(struct cluster *cluster, struct lane *lane)
{
    const struct report_event *collective = &lane->collective;
    const struct lane_pattern *pattern = &lane->patterns[collective->kind];
    struct engine_job *job = lane->communicator->job->handle;

    if (!lane->handle && job)
        lane->handle = engine_add_communicator(cluster->engine, job, lane);
    if (!lane->handle)
        return;
    if (lane->is_in_engine &&
        (lane->running_count == 0 || lane->told_turn != lane->turn || !pattern->is_current)) {
        engine_done(cluster->engine, lane->handle, cluster->now_ns);
        lane->is_in_engine = false;
    }
    if (lane->running_count == 0)
        return;
    if (!pattern->is_current)
        renew_pattern(cluster, lane, collective->kind);
    set_doubtful(cluster, lane, pattern->is_doubtful);
    if (!lane->is_in_engine && pattern->handle) {
        engine_ready(cluster->engine, pattern->handle, (double)collective->bytes, cluster->now_ns);
        lane->is_in_engine = true;
        lane->ready_count++;
        lane->told_turn = lane->turn;
        lane->told_progress = 0;
    }
    if (lane->is_in_engine && collective->progress > lane->told_progress) {
        engine_progress(cluster->engine, lane->handle, collective->progress, cluster->now_ns);
        lane->told_progress = collective->progress;
    }
}

void lane_settle(struct cluster *cluster)
{
    for (struct lane *lane; (lane = TAILQ_FIRST(&cluster->due_lanes));) {
        TAILQ_REMOVE(&cluster->due_lanes, lane, due);
        lane->is_due = false;
        settle(cluster, lane);
    }
}
