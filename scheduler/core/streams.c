#include "scheduler/core/streams.h"

#include "common/base/clock.h"
#include "scheduler/core/flows.h"
#include "scheduler/recording/journal.h"

/* A smaller change in one host's buffer, beside the others', is not worth new routes. */
#define SCALE_TOLERANCE 0.05

void streams_init(struct stream *stream, struct communicator *communicator,
                  struct cluster_member *sender)
{
    *stream = (struct stream){.communicator = communicator,
                              .sender = sender,
                              .last_node = FABRIC_NONE,
                              .order = {.speed = ORDER_FREE, .standing_speed = ORDER_FREE}};
}

static void touch(struct cluster *cluster, struct stream *stream)
{
    if (!stream->is_due)
        TAILQ_INSERT_TAIL(&cluster->due_streams, stream, due);
    stream->is_due = true;
}

void streams_count_hold(struct stream *stream, int64_t until_ns)
{
    const struct order *order = &stream->order;
    const bool is_for_this_one =
        stream->told_sequence == stream->sequence && order->collective == stream->ready_count;
    const double speed = is_for_this_one ? order->speed : order->standing_speed;

    if (until_ns <= stream->held_until_ns)
        return;
    if (speed < 1 && stream->communicator->job->mode == MODE_ACTIVE)
        stream->held_ns += (1 - speed) * (double)(until_ns - stream->held_until_ns);
    stream->held_until_ns = until_ns;
}

static void finish(struct cluster *cluster, struct stream *stream)
{
    streams_count_hold(stream, stream->done_ns);
    if (stream->is_open)
        journal_collective(cluster, stream);
    stream->is_open = false;
}

static void set_doubtful(struct cluster *cluster, struct stream *stream, bool is_doubtful)
{
    struct cluster_job *job = stream->communicator->job;

    if (is_doubtful == stream->is_doubtful)
        return;
    stream->is_doubtful = is_doubtful;
    job->doubtful_streams = is_doubtful ? job->doubtful_streams + 1 : job->doubtful_streams - 1;
    cluster_touch_job(cluster, job);
}

static void close_stream(struct cluster *cluster, struct stream *stream)
{
    set_doubtful(cluster, stream, false);
    if (stream->is_due)
        TAILQ_REMOVE(&cluster->due_streams, stream, due);
    if (stream->handle)
        engine_remove_communicator(cluster->engine, stream->handle, cluster->now_ns);
    streams_init(stream, stream->communicator, stream->sender);
}

void streams_close_all(struct cluster *cluster, struct communicator *communicator)
{
    struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings) {
        close_stream(cluster, &member->own_stream);
        member->running_sequence = 0;
        member->joined_sequence = 0;
    }
    close_stream(cluster, &communicator->stream);
}

static void outdate(struct cluster *cluster, struct stream *stream, enum collective_kind kind)
{
    stream->patterns[kind].is_current = false;
    stream->patterns[kind].record_id = 0;
    if (stream->running_count > 0)
        touch(cluster, stream);
}

void streams_note_membership(struct cluster *cluster, struct communicator *communicator)
{
    struct cluster_member *member;

    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++)
        outdate(cluster, &communicator->stream, kind);
    LIST_FOREACH(member, &communicator->members, siblings)
        outdate(cluster, &member->own_stream, COLLECTIVE_SENDRECV);
}

static struct stream *stream_of(struct cluster_member *member, enum collective_kind kind)
{
    return kind == COLLECTIVE_SENDRECV ? &member->own_stream : &member->communicator->stream;
}

void streams_note_pattern(struct cluster *cluster, struct cluster_member *member,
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
    outdate(cluster, stream_of(member, pattern->kind), pattern->kind);
    /* Its rate follows its share. */
    cluster_touch_session(cluster, member->session);
}

static bool is_running(const struct cluster_member *member)
{
    return member->running_sequence != 0 &&
           member->running_sequence == member->last_stream->sequence;
}

void streams_stall_member(struct cluster *cluster, struct cluster_member *member)
{
    if (is_running(member) && --member->last_stream->running_count == 0)
        touch(cluster, member->last_stream);
    member->running_sequence = 0;
}

/* Whether the member's word that it is running begins another sequence. */
static bool begins_another(const struct stream *stream, struct cluster_member *member,
                           const struct report_event *event)
{
    if (stream->sender)
        return !stream->is_open || event->id != stream->collective.id;

    const uint64_t sequence = recent_find(&stream->communicator->recent, event->id,
                                          member->joined_sequence, stream->sequence);

    if (sequence == 0 || sequence == stream->sequence)
        return sequence == 0;
    /*
     * A first word on an earlier one is merely late. But a member that is still in it after the
     * others have ended must not be left at the standing rate.
     */
    if (sequence == member->joined_sequence)
        return stream->running_count == 0;
    member->joined_sequence = sequence;
    return false;
}

static void begin(struct cluster *cluster, struct stream *stream, const struct report_event *event,
                  int64_t time_ns)
{
    /* Its last members are a moment behind this one. */
    if (stream->running_count > 0)
        stream->done_ns = clock_later(stream->done_ns, time_ns);
    finish(cluster, stream);
    stream->sequence++;
    if (!stream->sender)
        recent_put(&stream->communicator->recent, stream->sequence, event->id);
    stream->collective = *event;
    stream->running_count = 0;
    stream->ready_ns = time_ns;
    stream->done_ns = time_ns;
    stream->is_open = true;
    stream->joined_ns = time_ns;
    stream->held_ns = 0;
    stream->held_until_ns = time_ns;
}

/* A member that first speaks in the course of a collective has not said when it was ready. */
static void note_arrival(struct cluster_member *member, struct stream *stream,
                         const struct report_event *event, int64_t time_ns)
{
    if (stream->sender || member->joined_sequence == stream->sequence)
        return;
    member->joined_sequence = stream->sequence;
    if (event->progress > 0 || time_ns < stream->joined_ns)
        return;
    stream->joined_ns = time_ns;
    stream->last_node = member->session->node;
}

/* The hosts of an all-to-all may have very unlike amounts to send. */
static void note_size(struct cluster *cluster, struct cluster_member *member, struct stream *stream,
                      const struct report_event *event)
{
    struct member_sends *sends = &member->sends[stream->collective.kind];
    const double scale = (double)event->bytes / (double)stream->collective.bytes;

    if (fabs(scale - sends->scale) <= SCALE_TOLERANCE * scale)
        return;
    sends->scale = scale;
    outdate(cluster, stream, stream->collective.kind);
    cluster_touch_session(cluster, member->session);
}

static void join(struct cluster *cluster, struct cluster_member *member, struct stream *stream)
{
    if (member->last_stream == stream && is_running(member))
        return;
    streams_stall_member(cluster, member);
    if (member->last_stream != stream)
        cluster_touch_session(cluster, member->session);
    member->last_stream = stream;
    member->running_sequence = stream->sequence;
    stream->running_count++;
}

void streams_note_event(struct cluster *cluster, struct cluster_member *member,
                        const struct report_event *event)
{
    struct stream *stream = stream_of(member, event->kind);
    const int64_t time_ns = cluster->now_ns - event->age_ns;

    if (event->state == REPORT_RUNNING && begins_another(stream, member, event))
        begin(cluster, stream, event, time_ns);
    if (!stream->sender && event->id != stream->collective.id)
        return;
    if (event->state == REPORT_RUNNING) {
        join(cluster, member, stream);
        note_arrival(member, stream, event, time_ns);
        note_size(cluster, member, stream, event);
        stream->ready_ns = clock_earlier(stream->ready_ns, time_ns);
        stream->collective.progress = fmax(stream->collective.progress, event->progress);
        touch(cluster, stream);
        return;
    }
    if (member->last_stream == stream)
        streams_stall_member(cluster, member);
    stream->done_ns = clock_later(stream->done_ns, time_ns);
    if (event->state == REPORT_DONE && stream->running_count == 0)
        finish(cluster, stream);
}

void streams_drop_member(struct cluster *cluster, struct cluster_member *member)
{
    streams_stall_member(cluster, member);
    close_stream(cluster, &member->own_stream);
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        free(member->sends[kind].items);
        member->sends[kind] = (struct member_sends){0};
    }
}

static void renew_pattern(struct cluster *cluster, struct stream *stream, enum collective_kind kind)
{
    struct stream_pattern *pattern = &stream->patterns[kind];
    struct cluster_job *job = stream->communicator->job;
    const size_t flow_count = flows_gather(cluster, stream, kind, FLOWS_ON_THE_WIRE);
    struct error error = {""};
    struct engine_pattern *outdated = pattern->handle;

    pattern->handle = NULL;
    pattern->is_current = true;
    if (flow_count > 0)
        pattern->handle =
            engine_add_pattern(cluster->engine, stream->handle, cluster->flows, flow_count, &error);
    if (outdated && pattern->handle)
        engine_inherit_pattern(cluster->engine, pattern->handle, outdated);
    if (outdated)
        engine_remove_pattern(cluster->engine, outdated, cluster->now_ns);
    /* It stays in the engine with a guessed NIC, so that the jobs that it meets stand down too. */
    pattern->is_doubtful =
        flow_count > 0 && (!pattern->handle || !flows_check(cluster, stream, kind, &error));
    if (!pattern->is_doubtful || strcmp(error.text, job->route_fault.text) == 0)
        return;
    log_warning(cluster->options.log, "job %s is left alone: %s", job->key.name, error.text);
    job->route_fault = error;
    cluster_touch_job(cluster, job);
}

static void settle(struct cluster *cluster, struct stream *stream)
{
    const struct report_event *collective = &stream->collective;
    const struct stream_pattern *pattern = &stream->patterns[collective->kind];
    struct engine_job *job = stream->communicator->job->handle;

    if (!stream->handle && job)
        stream->handle = engine_add_communicator(cluster->engine, job, stream);
    if (!stream->handle)
        return;
    if (stream->is_in_engine &&
        (stream->running_count == 0 || stream->told_sequence != stream->sequence ||
         !pattern->is_current)) {
        engine_done(cluster->engine, stream->handle, cluster->now_ns);
        stream->is_in_engine = false;
    }
    if (stream->running_count == 0)
        return;
    if (!pattern->is_current)
        renew_pattern(cluster, stream, collective->kind);
    set_doubtful(cluster, stream, pattern->is_doubtful);
    if (!stream->is_in_engine && pattern->handle) {
        engine_ready(cluster->engine, pattern->handle, (double)collective->bytes, cluster->now_ns);
        stream->is_in_engine = true;
        stream->ready_count++;
        stream->told_sequence = stream->sequence;
        stream->told_progress = 0;
    }
    if (stream->is_in_engine && collective->progress > stream->told_progress) {
        engine_progress(cluster->engine, stream->handle, collective->progress, cluster->now_ns);
        stream->told_progress = collective->progress;
    }
}

void streams_settle(struct cluster *cluster)
{
    for (struct stream *stream; (stream = TAILQ_FIRST(&cluster->due_streams));) {
        TAILQ_REMOVE(&cluster->due_streams, stream, due);
        stream->is_due = false;
        settle(cluster, stream);
    }
}
