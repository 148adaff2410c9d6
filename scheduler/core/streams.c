#include "scheduler/core/streams.h"

#include "common/base/clock.h"
#include "scheduler/core/transfers.h"

/*
 * Orders wait while the engine takes in a pattern's new paths, for about a millisecond if it has
 * this many links. A larger pattern is steered, but its paths stay unknown to pacing.
 */
#define MAX_REROUTED_LINKS 2000

/* A smaller change in one host's buffer, beside the others', is not worth new routes. */
#define SCALE_TOLERANCE 0.05

void streams_init(struct streams *streams, struct scheduler_context *context,
                  struct journal *journal, struct flows *flows)
{
    *streams = (struct streams){.context = context, .journal = journal, .flows = flows};
    TAILQ_INIT(&streams->due);
}

/* Keeps only whose stream it is. */
static void reset(struct stream *stream)
{
    *stream = (struct stream){.kind = stream->kind,
                              .job = stream->job,
                              .sender = stream->sender,
                              .transfer = stream->transfer,
                              .communicator = stream->communicator,
                              .last_node = FABRIC_NONE,
                              .order = {.speed = ORDER_FREE, .standing_speed = ORDER_FREE}};
}

void streams_open_communicator(struct communicator *communicator, struct cluster_job *job)
{
    communicator->stream =
        (struct stream){.kind = STREAM_COLLECTIVES, .job = job, .communicator = communicator};
    reset(&communicator->stream);
}

bool streams_open_member(struct cluster_member *member, const struct report_member *description)
{
    struct stream *own = &member->own_stream;

    *own = (struct stream){.kind = description->kind,
                           .job = member->job,
                           .sender = member,
                           .communicator = member->communicator};
    reset(own);
    if (own->kind == STREAM_COLLECTIVES) {
        member->last_stream = &member->communicator->stream;
        return true;
    }
    member->last_stream = own;
    own->transfer = calloc(1, sizeof *own->transfer);
    if (own->transfer)
        own->transfer->id = description->stream_id;
    return own->transfer != NULL;
}

static void touch(struct streams *streams, struct stream *stream)
{
    if (!stream->is_due)
        TAILQ_INSERT_TAIL(&streams->due, stream, due);
    stream->is_due = true;
}

static void count_hold(struct stream *stream, int64_t until_ns)
{
    const struct order *order = &stream->order;
    const bool is_for_this_one =
        stream->told_sequence == stream->sequence && order->collective == stream->ready_count;
    const double speed = is_for_this_one ? order->speed : order->standing_speed;

    if (until_ns <= stream->held_until_ns)
        return;
    if (speed < 1 && stream->job->mode == MODE_ACTIVE)
        stream->held_ns += (1 - speed) * (double)(until_ns - stream->held_until_ns);
    stream->held_until_ns = until_ns;
}

static void record(struct streams *streams, struct stream *stream)
{
    if (journal_lacks_pattern(streams->journal, stream)) {
        const size_t count = flows_split(
            streams->flows,
            flows_gather(streams->flows, stream, stream->collective.kind, FLOWS_OF_PAYLOAD),
            stream->patterns[stream->collective.kind].has_paths);

        journal_pattern(streams->journal, stream, streams->flows->parts, count);
    }
    journal_collective(streams->journal, stream);
}

static void finish(struct streams *streams, struct stream *stream)
{
    count_hold(stream, stream->done_ns);
    if (stream->is_open)
        record(streams, stream);
    stream->is_open = false;
}

/* Tells the engine at once, because the registry has been settled by the time that a route fails.
 */
static void set_faulty(const struct scheduler_context *context, struct stream *stream,
                       bool is_faulty)
{
    struct cluster_job *job = stream->job;

    if (is_faulty == stream->is_faulty)
        return;
    stream->is_faulty = is_faulty;
    job->faulty_streams = is_faulty ? job->faulty_streams + 1 : job->faulty_streams - 1;

    const struct engine_job_info info = cluster_job_info(job);

    engine_update_job(context->engine, job->handle, &info, context->now_ns);
}

static void close_stream(struct streams *streams, struct stream *stream)
{
    struct scheduler_context *context = streams->context;

    if (stream->kind == STREAM_TRANSFER) {
        journal_transfer_end(streams->journal, stream);
        transfers_withdraw(context, stream);
    } else if (stream->handle) {
        set_faulty(context, stream, false);
        for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
            if (stream->patterns[kind].steered)
                steering_remove_pattern(engine_steering(context->engine),
                                        stream->patterns[kind].steered);
        }
        engine_remove_communicator(context->engine, stream->handle, context->now_ns);
    }
    if (stream->is_due)
        TAILQ_REMOVE(&streams->due, stream, due);
    reset(stream);
}

void streams_close_member(struct streams *streams, struct cluster_member *member)
{
    close_stream(streams, &member->own_stream);
    member->running_sequence = 0;
    member->joined_sequence = 0;
}

void streams_close_communicator(struct streams *streams, struct communicator *communicator)
{
    struct cluster_member *member;

    LIST_FOREACH(member, &communicator->members, siblings)
        streams_close_member(streams, member);
    close_stream(streams, &communicator->stream);
}

static void outdate(struct streams *streams, struct stream *stream, enum collective_kind kind)
{
    stream->patterns[kind].is_current = false;
    stream->patterns[kind].record_id = 0;
    if (stream->running_count > 0)
        touch(streams, stream);
}

void streams_note_membership(struct streams *streams, struct communicator *communicator)
{
    struct cluster_member *member;

    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++)
        outdate(streams, &communicator->stream, kind);
    LIST_FOREACH(member, &communicator->members, siblings)
        outdate(streams, &member->own_stream, COLLECTIVE_SENDRECV);
}

static struct stream *stream_of(struct cluster_member *member, enum collective_kind kind)
{
    return kind == COLLECTIVE_SENDRECV ? &member->own_stream : &member->communicator->stream;
}

void streams_note_connections(struct cluster_member *member)
{
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (member->sends[kind].count > 0)
            stream_of(member, kind)->patterns[kind].has_new_connections = true;
    }
}

void streams_note_pattern(struct streams *streams, struct cluster_member *member,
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
    outdate(streams, stream_of(member, pattern->kind), pattern->kind);
    /* Its rate follows its share. */
    context_touch_session(streams->context, member->session);
}

static bool is_running(const struct cluster_member *member)
{
    return member->running_sequence != 0 &&
           member->running_sequence == member->last_stream->sequence;
}

void streams_stall_member(struct streams *streams, struct cluster_member *member)
{
    if (is_running(member) && --member->last_stream->running_count == 0)
        touch(streams, member->last_stream);
    member->running_sequence = 0;
}

/* Whether the member's report that it is running begins another collective. */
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
     * A first report of an earlier one is merely late. But a member that is still in it after the
     * others have ended must not be left at the standing rate.
     */
    if (sequence == member->joined_sequence)
        return stream->running_count == 0;
    member->joined_sequence = sequence;
    return false;
}

static void begin(struct streams *streams, struct stream *stream, const struct report_event *event,
                  int64_t time_ns)
{
    /* Its last members are a moment behind this one. */
    if (stream->running_count > 0)
        stream->done_ns = clock_later(stream->done_ns, time_ns);
    finish(streams, stream);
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

/* A member that first reports in the course of a collective has not said when it was ready. */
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
static void note_size(struct streams *streams, struct cluster_member *member, struct stream *stream,
                      const struct report_event *event)
{
    struct member_sends *sends = &member->sends[stream->collective.kind];
    const double scale = (double)event->bytes / (double)stream->collective.bytes;

    if (fabs(scale - sends->scale) <= SCALE_TOLERANCE * scale)
        return;
    sends->scale = scale;
    outdate(streams, stream, stream->collective.kind);
    context_touch_session(streams->context, member->session);
}

static void join(struct streams *streams, struct cluster_member *member, struct stream *stream)
{
    if (member->last_stream == stream && is_running(member))
        return;
    streams_stall_member(streams, member);
    if (member->last_stream != stream)
        context_touch_session(streams->context, member->session);
    member->last_stream = stream;
    member->running_sequence = stream->sequence;
    stream->running_count++;
}

void streams_note_collective(struct streams *streams, struct cluster_member *member,
                             const struct report_event *event)
{
    struct stream *stream = stream_of(member, event->kind);
    const int64_t time_ns = streams->context->now_ns - event->age_ns;

    if (event->state == REPORT_RUNNING && begins_another(stream, member, event))
        begin(streams, stream, event, time_ns);
    if (!stream->sender && event->id != stream->collective.id)
        return;
    if (event->state == REPORT_RUNNING) {
        join(streams, member, stream);
        note_arrival(member, stream, event, time_ns);
        note_size(streams, member, stream, event);
        stream->ready_ns = clock_earlier(stream->ready_ns, time_ns);
        stream->collective.progress = fmax(stream->collective.progress, event->progress);
        touch(streams, stream);
        return;
    }
    if (member->last_stream == stream)
        streams_stall_member(streams, member);
    stream->done_ns = clock_later(stream->done_ns, time_ns);
    if (event->state == REPORT_DONE && stream->running_count == 0)
        finish(streams, stream);
}

void streams_note_transfer(struct streams *streams, struct cluster_member *member,
                           const struct report_transfer *report)
{
    struct stream *stream = &member->own_stream;
    struct stream_transfer *transfer = stream->transfer;

    name_copy(transfer->peer, report->peer);
    transfer->is_write = report->is_write;
    transfer->size_bytes = report->size_bytes;
    transfer->deadline_ns =
        report->has_deadline ? streams->context->now_ns + report->left_ns : NEVER_NS;
    stream->sequence = 1;
    if (report->is_stalled)
        streams_stall_member(streams, member);
    else
        join(streams, member, stream);
    journal_transfer(streams->journal, stream, report->is_stalled);
    touch(streams, stream);
}

void streams_drop_member(struct streams *streams, struct cluster_member *member)
{
    streams_stall_member(streams, member);
    streams_close_member(streams, member);
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        free(member->sends[kind].items);
        member->sends[kind] = (struct member_sends){0};
    }
}

/* Logs a cause unless it is much the same as the job's last. */
static void note_bypass(struct log *log, struct cluster_job *job, const struct bypass_cause *cause)
{
    if (cause->reason != job->stream_bypass.reason ||
        strcmp(cause->host, job->stream_bypass.host) != 0)
        log_warning(log, "job %s is not paced: %s", job->key.name,
                    bypass_cause_sentence(cause).text);
    job->stream_bypass = *cause;
}

/* Its flows have just been gathered. */
static void steer_pattern(const struct streams *streams, const struct stream *stream,
                          struct stream_pattern *pattern, size_t flow_count)
{
    struct steering *steering = engine_steering(streams->context->engine);

    pattern->has_new_connections = false;
    if (steering && !pattern->steered)
        pattern->steered =
            steering_add_pattern(steering, engine_steering_job(stream->job->handle), pattern);
    if (pattern->steered)
        steering_update_pattern(steering, pattern->steered, streams->flows->items,
                                streams->flows->handles, flow_count, streams->context->now_ns);
}

/* Each connection on a known path adds three links at most, and knowing paths adds none in all. */
static bool is_quick_to_describe(const struct stream_pattern *pattern, size_t flow_count)
{
    const size_t known = pattern->handle ? engine_link_count(pattern->handle) : SIZE_MAX;

    return (known < 3 * flow_count ? known : 3 * flow_count) + flow_count / 2 <= MAX_REROUTED_LINKS;
}

static void renew_pattern(struct streams *streams, struct stream *stream, enum collective_kind kind)
{
    const struct scheduler_context *context = streams->context;
    struct stream_pattern *pattern = &stream->patterns[kind];
    const size_t flow_count = flows_gather(streams->flows, stream, kind, FLOWS_ON_THE_WIRE);
    struct bypass_cause cause = {.reason = BYPASS_NO_ROUTE};
    struct engine_pattern *outdated = pattern->handle;

    if (!pattern->is_current)
        steer_pattern(streams, stream, pattern, flow_count);

    pattern->has_paths = is_quick_to_describe(pattern, flow_count);

    const size_t part_count = flows_split(streams->flows, flow_count, pattern->has_paths);

    pattern->handle = NULL;
    pattern->is_current = true;
    pattern->record_id = pattern->has_new_paths ? 0 : pattern->record_id;
    if (part_count > 0)
        pattern->handle = engine_add_pattern(context->engine, stream->handle, streams->flows->parts,
                                             part_count, &cause.error);
    if (outdated && pattern->handle)
        engine_inherit_pattern(context->engine, pattern->handle, outdated);
    if (outdated)
        engine_remove_pattern(context->engine, outdated, context->now_ns);
    pattern->takes_paths = pattern->has_paths || is_quick_to_describe(pattern, flow_count);
    pattern->has_new_paths = pattern->steered && pattern->takes_paths && !pattern->has_paths;
    /* It stays in the engine with a guessed NIC, so that the jobs that it meets are not paced
     * either. */
    pattern->is_faulty =
        flow_count > 0 && (!pattern->handle || !flows_check(streams->flows, stream, kind, &cause));
    if (pattern->is_faulty)
        note_bypass(context->log, stream->job, &cause);
}

static void end_collective(const struct scheduler_context *context, struct stream *stream)
{
    if (stream->is_in_engine &&
        (stream->running_count == 0 || stream->told_sequence != stream->sequence ||
         !stream->patterns[stream->collective.kind].is_current)) {
        engine_done(context->engine, stream->handle, context->now_ns);
        stream->is_in_engine = false;
    }
}

static void settle_pattern(struct streams *streams, struct stream *stream)
{
    const struct scheduler_context *context = streams->context;
    const struct report_event *collective = &stream->collective;
    struct stream_pattern *pattern = &stream->patterns[collective->kind];

    if (!stream->handle && stream->job->handle)
        stream->handle = engine_add_communicator(context->engine, stream->job->handle, stream);
    if (!stream->handle || stream->running_count == 0)
        return;
    if (pattern->is_current && pattern->has_new_connections && !stream->is_in_engine)
        steer_pattern(streams, stream, pattern,
                      flows_gather(streams->flows, stream, collective->kind, FLOWS_ON_THE_WIRE));
    if (!pattern->is_current || (pattern->has_new_paths && !stream->is_in_engine))
        renew_pattern(streams, stream, collective->kind);
    set_faulty(context, stream, pattern->is_faulty);
}

static void settle_collective(const struct scheduler_context *context, struct stream *stream)
{
    const struct report_event *collective = &stream->collective;
    const struct stream_pattern *pattern = &stream->patterns[collective->kind];

    if (!stream->handle || stream->running_count == 0)
        return;
    if (!stream->is_in_engine && pattern->handle) {
        engine_ready(context->engine, pattern->handle, (double)collective->bytes, context->now_ns);
        stream->is_in_engine = true;
        stream->ready_count++;
        stream->told_sequence = stream->sequence;
        stream->told_progress = 0;
    }
    /* It waits until now, because a new scheduler has only just learned the pattern. */
    if (stream->job->has_gap)
        engine_note_gap(context->engine, stream->job->handle, context->now_ns);
    stream->job->has_gap = false;
    if (stream->is_in_engine && collective->progress > stream->told_progress) {
        engine_progress(context->engine, stream->handle, collective->progress, context->now_ns);
        stream->told_progress = collective->progress;
    }
}

/*
 * The engine regroups a whole job at the first event after a change of pattern, and each stage of a
 * pipeline changes its own at every send. So all changes are made between the ends and the starts.
 */
void streams_settle(struct streams *streams)
{
    struct stream *stream;

    TAILQ_FOREACH(stream, &streams->due, due) {
        if (stream->kind == STREAM_COLLECTIVES)
            end_collective(streams->context, stream);
    }
    TAILQ_FOREACH(stream, &streams->due, due) {
        if (stream->kind == STREAM_COLLECTIVES)
            settle_pattern(streams, stream);
    }
    while ((stream = TAILQ_FIRST(&streams->due))) {
        TAILQ_REMOVE(&streams->due, stream, due);
        stream->is_due = false;
        if (stream->kind == STREAM_TRANSFER)
            transfers_settle(streams->context, stream);
        else
            settle_collective(streams->context, stream);
    }
}

void streams_take_order(struct stream *stream, const struct order *order, int64_t now_ns)
{
    count_hold(stream, now_ns);
    stream->order = *order;
    /* A transfer's sends belong to no collective, so they obey the standing rate. */
    if (stream->kind == STREAM_TRANSFER)
        stream->order.standing_speed = order->speed;
}

/* The next collective is taken to be of the same kind as the last. */
double streams_solo_bps(const struct cluster_member *member)
{
    const struct stream *stream = member->last_stream;

    if (stream->kind == STREAM_TRANSFER)
        return transfers_solo_bps(stream->transfer);

    const struct engine_pattern *pattern = stream->patterns[stream->collective.kind].handle;
    const struct member_sends *sends = &member->sends[stream->collective.kind];

    return pattern ? 8 * engine_solo_bytes_per_s(pattern) * sends->share * sends->scale : 0;
}
