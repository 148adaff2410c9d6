#include "scheduler/recording/journal.h"

#include "common/base/clock.h"
#include "engine/policy/policy.h"
#include "scheduler/recording/attribution_worker.h"

/* Hosts' reports take different times to arrive, by less than this. */
#define MIN_LATENESS_NS MILLISECOND_NS

/* Steps of the wall clock are rounded to seconds, which leaves up to half of one. This is more. */
#define MIN_CLOCK_STEP_NS (600 * MILLISECOND_NS)

/*
 * A transfer gets a record when its rate changes by this part, which shows whether it moved in a
 * job's gaps or in its collectives, and at least so often, which is in time for the attributor.
 */
#define NOTABLE_RATE_CHANGE 0.25
#define MAX_STRETCH_NS SECOND_NS

static bool is_kept(const struct journal *journal)
{
    return journal->context->options.recorder || journal->context->options.attribution_worker;
}

static void append(const struct journal *journal, const struct record *record)
{
    if (journal->context->options.recorder)
        recorder_append(journal->context->options.recorder, record);
    if (journal->context->options.attribution_worker)
        recorder_append(journal->context->options.attribution_worker->inbox, record);
}

/* It changes when either reader's does. */
static uint64_t current_chapter(const struct scheduler_options *options)
{
    return (options->recorder ? recorder_chapter(options->recorder) : 0) +
           (options->attribution_worker ? recorder_chapter(options->attribution_worker->inbox) : 0);
}

static int64_t since_start_ns(const struct journal *journal, int64_t time_ns)
{
    return clock_later(time_ns - journal->started_ns, 0);
}

static void record_cable(const struct journal *journal, uint32_t number)
{
    const struct fabric_link *link = &journal->context->fabric->links[number];
    const struct fabric_node *from = &journal->context->fabric->nodes[link->from];
    const struct fabric_node *to = &journal->context->fabric->nodes[link->to];
    uint32_t port = 0;

    while (from->links[port] != number)
        port++;
    append(journal,
           &(struct record){RECORD_CABLE, .as.cable = {from->name, to->name, from->is_host,
                                                       to->is_host, port, link->capacity_bps}});
}

void journal_changed_cable(struct journal *journal, uint32_t link)
{
    if (link < journal->link_count)
        record_cable(journal, link & ~1U);
}

static void record_clock_step(const struct journal *journal)
{
    if (journal->wall_clock.count == 0)
        return;

    const struct wall_clock_step *step = &journal->wall_clock.steps[journal->wall_clock.count - 1];
    const int64_t time_ns = clock_later(step->steady_ns - journal->started_unix_ns, 0);
    const struct record_clock clock = {time_ns, journal->started_unix_ns + time_ns + step->skew_ns};

    append(journal, &(struct record){RECORD_CLOCK, .as.clock = clock});
}

void journal_fabric(struct journal *journal)
{
    if (!is_kept(journal))
        return;

    const uint64_t chapter = current_chapter(&journal->context->options);
    const struct record_start start = {.unix_ns = journal->started_unix_ns,
                                       .policy = journal->context->options.engine.policy->name,
                                       .sprays = journal->context->fabric->routing == FABRIC_SPRAY,
                                       .origin_ns = journal->origin_ns};

    if (chapter != journal->chapter) {
        journal->chapter = chapter;
        journal->link_count = 0;
        append(journal, &(struct record){RECORD_START, .as.start = start});
        record_clock_step(journal);
    }
    for (; journal->link_count < journal->context->fabric->link_count; journal->link_count += 2)
        record_cable(journal, (uint32_t)journal->link_count);
}

void journal_restart(struct journal *journal)
{
    if (journal->origin_ns == 0)
        journal->origin_ns = journal->started_unix_ns;
    journal->started_unix_ns = journal_steady_ns(journal);
    journal->started_ns = journal->context->now_ns;
    journal->chapter = 0;
    journal_fabric(journal);
}

void journal_link(struct journal *journal, uint32_t link, const struct link_sample *sample)
{
    const struct link_estimate estimate = engine_link_estimate(journal->context->engine, link);
    const double capacity_bps =
        estimate.is_proven ? fmin(estimate.ceiling_bps, sample->speed_bps) : sample->speed_bps;
    const bool is_slow = capacity_bps < journal->context->fabric->links[link].capacity_bps;
    const int64_t end_ns = journal->context->now_ns - sample->age_ns;

    if (!is_kept(journal) ||
        !(is_slow || estimate.background_bps > 0 || sample->state == LINK_DOWN))
        return;

    const struct fabric_link_name name = fabric_link_name(journal->context->fabric, link);
    const struct record_link record = {
        .link = name.text,
        .from_ns = since_start_ns(journal, end_ns - sample->interval_ns),
        .to_ns = since_start_ns(journal, end_ns),
        .capacity_bps = is_slow ? capacity_bps : 0,
        .is_down = sample->state == LINK_DOWN,
        .background_bps = fmax(estimate.background_bps, 0),
    };

    journal_fabric(journal);
    append(journal, &(struct record){RECORD_LINK, .as.link = record});
}

void journal_health(struct journal *journal, const struct job_key *job, const struct health *health)
{
    const struct record_health record = {
        job->name, job->tenant, since_start_ns(journal, journal->context->now_ns), *health};

    journal_fabric(journal);
    append(journal, &(struct record){RECORD_HEALTH, .as.health = record});
}

int64_t journal_steady_ns(const struct journal *journal)
{
    return journal->started_unix_ns + journal->context->now_ns - journal->started_ns;
}

void journal_time_of_day(struct journal *journal, int64_t unix_ns)
{
    struct wall_clock *clock = &journal->wall_clock;
    const int64_t steady_ns = journal_steady_ns(journal);
    const int64_t step_ns = unix_ns - steady_ns - wall_clock_skew_at(clock, steady_ns);

    if (llabs(step_ns) < MIN_CLOCK_STEP_NS)
        return;
    log_info(journal->context->log, "the wall clock has stepped by %+.1f s",
             clock_seconds(step_ns));
    /* In whole seconds, so that the attribution's seconds stay seconds of the day. */
    wall_clock_step(clock, steady_ns, llround(clock_seconds(unix_ns - steady_ns)) * SECOND_NS);
    record_clock_step(journal);
}

void journal_clock(struct journal *journal)
{
    const struct record_clock clock = {.time_ns =
                                           since_start_ns(journal, journal->context->now_ns)};

    if (journal->context->options.attribution_worker)
        recorder_append(journal->context->options.attribution_worker->inbox,
                        &(struct record){RECORD_CLOCK, .as.clock = clock});
}

/*
 * Gives `run` to the job's communicators on the same hosts that have none, and returns any that one
 * has.
 */
static uint64_t share_run(const struct stream *stream, uint64_t run)
{
    const struct cluster_member *member;
    const struct cluster_member *neighbour;
    uint64_t found = 0;

    LIST_FOREACH(member, &stream->communicator->members, siblings) {
        if (!member->session)
            continue;
        MAP_FOR_EACH(neighbour, &member->session->members) {
            struct communicator *other = neighbour->communicator;

            if (!other || neighbour->job != stream->job)
                continue;
            other->job_run = other->job_run ? other->job_run : run;
            found = found ? found : other->job_run;
        }
    }
    return found;
}

/* A run is the communicators of one name that live on the same hosts at the same time. */
static void find_run(struct journal *journal, const struct stream *stream)
{
    if (stream->communicator->job_run != 0)
        return;

    const uint64_t known = share_run(stream, 0);

    share_run(stream, known ? known : ++journal->last_job_run);
}

static void record_pattern(const struct journal *journal, const struct stream *stream,
                           const struct connection *connections, size_t flow_count)
{
    const struct communicator *communicator = stream->communicator;
    const struct fabric_node *nodes = journal->context->fabric->nodes;
    struct record_flow *flows = calloc(flow_count + 1, sizeof *flows);

    if (!flows)
        return;
    for (size_t i = 0; i < flow_count; i++) {
        const struct connection *flow = &connections[i];

        flows[i] =
            (struct record_flow){nodes[flow->from].name, nodes[flow->to].name, flow->from_nic,
                                 flow->to_nic,           flow->share,          flow->path};
    }

    const struct record_pattern pattern = {
        .pattern = stream->patterns[stream->collective.kind].record_id,
        .job = stream->job->key.name,
        .tenant = stream->job->key.tenant,
        .weight = stream->job->weight,
        .communicator = communicator->id,
        .sender = stream->sender ? stream->sender->session->host : "",
        .size = communicator->size,
        .kind = stream->collective.kind,
        .goodput = LIST_FIRST(&communicator->members)->goodput,
        .flows = flows,
        .flow_count = flow_count,
        .job_run = communicator->job_run,
    };

    append(journal, &(struct record){RECORD_PATTERN, .as.pattern = pattern});
    free(flows);
}

bool journal_lacks_pattern(struct journal *journal, const struct stream *stream)
{
    const struct stream_pattern *pattern = &stream->patterns[stream->collective.kind];

    if (!is_kept(journal))
        return false;
    journal_fabric(journal);
    return pattern->record_id == 0 || pattern->record_chapter != journal->chapter ||
           journal->context->now_ns - pattern->recorded_ns > RECORD_PATTERN_REST_NS;
}

void journal_pattern(struct journal *journal, struct stream *stream, const struct connection *flows,
                     size_t flow_count)
{
    struct stream_pattern *pattern = &stream->patterns[stream->collective.kind];

    /* Gathering the flows may have plugged in more NICs. */
    journal_fabric(journal);
    if (pattern->record_id == 0)
        pattern->record_id = ++journal->last_pattern_id;
    pattern->record_chapter = journal->chapter;
    find_run(journal, stream);
    record_pattern(journal, stream, flows, flow_count);
}

void journal_collective(struct journal *journal, struct stream *stream)
{
    if (!is_kept(journal))
        return;
    stream->patterns[stream->collective.kind].recorded_ns = journal->context->now_ns;

    const int64_t ready_ns = since_start_ns(journal, stream->ready_ns);
    const int64_t late_ns =
        since_start_ns(journal, clock_earlier(stream->joined_ns, stream->done_ns)) - ready_ns;
    const bool was_late = late_ns >= MIN_LATENESS_NS && stream->last_node != FABRIC_NONE;
    const struct record_collective collective = {
        .pattern = stream->patterns[stream->collective.kind].record_id,
        .bytes = stream->collective.bytes,
        .ready_ns = ready_ns,
        .done_ns = since_start_ns(journal, stream->done_ns),
        .late_ns = was_late ? late_ns : 0,
        .late_host = was_late ? journal->context->fabric->nodes[stream->last_node].name : "",
        .held_ns = (int64_t)stream->held_ns,
        .limit_bps = stream->job->limit_bps,
    };

    append(journal, &(struct record){RECORD_COLLECTIVE, .as.collective = collective});
}

static void record_stretch(struct journal *journal, const struct stream *stream)
{
    struct journal_stretch *stretch = &stream->transfer->stretch;
    const struct job_key *key = &stream->job->key;
    const struct session *session = stream->sender->session;
    const uint64_t bytes = stretch->to_bytes - stretch->from_bytes;
    const struct record_transfer transfer = {
        .transfer = stretch->record_id,
        .job = key->name,
        .tenant = key->tenant,
        .host = session->node == FABRIC_NONE ? session->host
                                             : journal->context->fabric->nodes[session->node].name,
        .peer = stream->transfer->peer,
        .is_write = stream->transfer->is_write,
        .bytes = bytes < MESSAGE_MAX_BYTES ? bytes : MESSAGE_MAX_BYTES,
        .from_ns = since_start_ns(journal, stretch->from_ns),
        .to_ns = since_start_ns(journal, stretch->to_ns),
        .due_ns = stretch->due_ns ? since_start_ns(journal, stretch->due_ns) : 0,
    };

    if (bytes > 0 || stretch->to_ns > stretch->from_ns) {
        journal_fabric(journal);
        append(journal, &(struct record){RECORD_TRANSFER, .as.transfer = transfer});
    }
    stretch->from_ns = stretch->to_ns;
    stretch->from_bytes = stretch->to_bytes;
}

static bool has_changed_rate(const struct journal_stretch *stretch, uint64_t bytes, int64_t now_ns)
{
    /* Each rate is multiplied by both lengths, either of which may be 0. */
    const double before =
        (double)(stretch->to_bytes - stretch->from_bytes) * (double)(now_ns - stretch->to_ns);
    const double after =
        (double)(bytes - stretch->to_bytes) * (double)(stretch->to_ns - stretch->from_ns);

    return now_ns > stretch->to_ns &&
           fabs(after - before) > NOTABLE_RATE_CHANGE * fmax(before, after);
}

/* Brings it up to the member's present count. */
static void extend_stretch(struct journal *journal, const struct stream *stream)
{
    struct journal_stretch *stretch = &stream->transfer->stretch;
    const uint64_t sent_bytes = stream->sender->totals.sent_bytes;
    const uint64_t bytes = sent_bytes > stretch->to_bytes ? sent_bytes : stretch->to_bytes;

    /* Its agent reports as soon as it moves again. */
    if (stretch->is_stalled) {
        if (bytes == stretch->to_bytes)
            return;
        stretch->from_ns =
            clock_later(stretch->to_ns, journal->context->now_ns - REPORT_PROGRESS_NS);
    } else if (has_changed_rate(stretch, bytes, journal->context->now_ns)) {
        record_stretch(journal, stream);
    }
    stretch->to_ns = journal->context->now_ns;
    stretch->to_bytes = bytes;
}

void journal_transfer(struct journal *journal, const struct stream *stream, bool is_stalled)
{
    struct journal_stretch *stretch = &stream->transfer->stretch;

    if (!is_kept(journal))
        return;
    if (stretch->record_id == 0) {
        /* What it had moved by now was before this scheduler's time, or this agent's. */
        *stretch = (struct journal_stretch){
            .record_id = ++journal->last_pattern_id,
            .due_ns = stream->transfer->deadline_ns == NEVER_NS ? 0 : stream->transfer->deadline_ns,
            .from_ns = journal->context->now_ns,
            .to_ns = journal->context->now_ns,
            .from_bytes = stream->sender->totals.sent_bytes,
            .to_bytes = stream->sender->totals.sent_bytes};
    }
    extend_stretch(journal, stream);
    if (is_stalled || stretch->to_ns - stretch->from_ns >= MAX_STRETCH_NS)
        record_stretch(journal, stream);
    stretch->is_stalled = is_stalled;
}

void journal_transfer_end(struct journal *journal, const struct stream *stream)
{
    if (stream->transfer->stretch.record_id == 0 || !stream->sender->session)
        return;
    if (stream->sender->totals.sent_bytes > stream->transfer->stretch.to_bytes)
        extend_stretch(journal, stream);
    record_stretch(journal, stream);
}
