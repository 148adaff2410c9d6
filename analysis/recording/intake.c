#include "analysis/recording/intake.h"

#include "analysis/recording/epoch_order.h"
#include "analysis/recording/health_copy.h"
#include "analysis/recording/overlap.h"
#include "common/wire/message.h"

static bool take_start(struct intake *intake, const struct record_start *start, struct error *error)
{
    struct archive_epoch *epoch = map_get_or_add(&intake->archive->epoch_by_start, &start->unix_ns,
                                                 sizeof start->unix_ns, sizeof *epoch);

    if (!epoch)
        return error_no_memory(error);
    epoch->unix_ns = start->unix_ns;
    epoch->origin_ns = start->origin_ns ? start->origin_ns : start->unix_ns;
    epoch->series_ns = start->series_ns ? start->series_ns : epoch->origin_ns;
    epoch->series_place = start->series_place;
    epoch->fabric.routing = start->sprays ? FABRIC_SPRAY : FABRIC_ECMP;
    if (intake->epoch && intake->epoch != epoch)
        epoch_order_note_succession(intake->epoch, epoch);
    intake->epoch = epoch;
    intake->chapter++;
    return true;
}

static bool take_clock(struct archive_epoch *epoch, const struct record_clock *clock,
                       struct error *error)
{
    if (clock->unix_ns == 0)
        return true;

    struct record_clock *step =
        map_get_or_add(&epoch->steps, &clock->time_ns, sizeof clock->time_ns, sizeof *step);

    if (step)
        *step = *clock;
    return step || error_no_memory(error);
}

bool intake_check_jobs(const struct archive *archive, size_t count, struct error *error)
{
    return archive->max_jobs == 0 || count <= archive->max_jobs ||
           error_set(error, "too many jobs; the limit is %zu, so give fewer files at a time",
                     archive->max_jobs);
}

static bool find_key(struct archive *archive, const char *job, const char *tenant,
                     const struct job_key **found, struct error *error)
{
    const struct job_key key = job_key_of(job, tenant);
    struct job_key *kept = map_get_or_add(&archive->keys, &key, sizeof key, sizeof key);

    if (!kept)
        return error_no_memory(error);
    *kept = key;
    *found = kept;
    return intake_check_jobs(archive, map_count(&archive->keys), error);
}

static const char *node_name(const struct fabric *fabric, const char *name)
{
    const uint32_t node = fabric_find(fabric, name);

    return node == FABRIC_NONE ? "" : fabric->nodes[node].name;
}

/* False where the cable of one of its hosts was lost. */
static bool copy_flows(const struct fabric *fabric, const struct record_pattern *record,
                       struct record_flow *flows)
{
    for (size_t i = 0; i < record->flow_count; i++) {
        struct connection flow;

        if (!cables_find_connection(fabric, &record->flows[i], &flow))
            return false;
        flows[i] = record->flows[i];
        flows[i].from = fabric->nodes[flow.from].name;
        flows[i].to = fabric->nodes[flow.to].name;
    }
    return true;
}

static bool take_pattern(struct intake *intake, const struct record_pattern *record,
                         struct error *error)
{
    const struct fabric *fabric = &intake->epoch->fabric;
    struct map *patterns = &intake->epoch->patterns;
    const struct job_key *key;

    if (map_get(patterns, &record->pattern, sizeof record->pattern))
        return true;
    if (!find_key(intake->archive, record->job, record->tenant, &key, error))
        return false;

    struct archive_pattern *pattern =
        map_get_or_add(patterns, &record->pattern, sizeof record->pattern,
                       sizeof *pattern + record->flow_count * sizeof *pattern->flows);

    if (!pattern)
        return error_no_memory(error);
    if (!copy_flows(fabric, record, pattern->flows)) {
        map_remove(patterns, &record->pattern, sizeof record->pattern);
        free(pattern);
        return true;
    }
    intake->archive->held_bytes += sizeof *pattern + record->flow_count * sizeof *pattern->flows;
    pattern->epoch = intake->epoch;
    pattern->key = key;
    pattern->record = *record;
    pattern->record.job = key->name;
    pattern->record.tenant = key->tenant;
    pattern->record.sender = node_name(fabric, record->sender);
    pattern->record.flows = pattern->flows;
    return true;
}

static bool add_event(struct intake *intake, const struct archive_event *event, struct error *error)
{
    struct archive_epoch *epoch = intake->epoch;

    epoch->last_ns = clock_later(epoch->last_ns, event->to_ns);
    if (epoch->base_ns + event->to_ns < intake->span.from_ns ||
        epoch->base_ns + event->from_ns > intake->span.to_ns)
        return true;
    intake->archive->held_bytes += sizeof *event;
    return ARRAY_APPEND(epoch->events, epoch->event_capacity, epoch->event_count, *event) ||
           error_no_memory(error);
}

/* Gaps count only within a chapter, since the next one that is read may be any other. */
static void note_use(struct archive_pattern *pattern, const struct record_collective *record,
                     uint64_t chapter)
{
    if (pattern->chapter == chapter)
        pattern->longest_gap_ns =
            clock_later(pattern->longest_gap_ns, record->ready_ns - pattern->done_ns);
    pattern->chapter = chapter;
    pattern->done_ns = record->done_ns;
    pattern->first_ns =
        pattern->is_used ? clock_earlier(pattern->first_ns, record->ready_ns) : record->ready_ns;
    pattern->last_ns = clock_later(pattern->last_ns, record->done_ns);
    pattern->is_used = true;
}

static bool take_collective(struct intake *intake, const struct record_collective *record,
                            struct error *error)
{
    struct archive_pattern *pattern =
        map_get(&intake->epoch->patterns, &record->pattern, sizeof record->pattern);

    if (!pattern) {
        intake->orphans++;
        return true;
    }

    const struct archive_event event = {RECORD_COLLECTIVE,
                                        fabric_find(&intake->epoch->fabric, record->late_host),
                                        record->ready_ns, record->done_ns,
                                        .as.collective = {pattern, record->bytes, record->late_ns,
                                                          record->held_ns, record->limit_bps}};

    if (intake->epoch->first_ns == 0 || record->done_ns < intake->epoch->first_ns)
        intake->epoch->first_ns = record->done_ns;
    note_use(pattern, record, intake->chapter);

    const size_t spell_count = intake->epoch->spell_count;

    if (!overlap_note_collective(intake->epoch, pattern, record, intake->chapter))
        return error_no_memory(error);
    intake->archive->held_bytes +=
        (intake->epoch->spell_count - spell_count) * sizeof(struct archive_spell);
    return add_event(intake, &event, error);
}

static bool take_link(struct intake *intake, const struct record_link *record, struct error *error)
{
    const struct archive_event event = {
        RECORD_LINK, fabric_find_link(&intake->epoch->fabric, record->link), record->from_ns,
        record->to_ns, .as.link = {record->capacity_bps, record->background_bps, record->is_down}};

    return event.place == FABRIC_NONE || add_event(intake, &event, error);
}

static bool take_transfer(struct intake *intake, const struct record_transfer *record,
                          struct error *error)
{
    struct archive_epoch *epoch = intake->epoch;
    struct archive_transfer *transfer =
        map_get_or_add(&epoch->transfers, &record->transfer, sizeof record->transfer,
                       sizeof *transfer + strlen(record->peer) + 1);

    if (!transfer)
        return error_no_memory(error);
    if (!transfer->key) {
        intake->archive->held_bytes += sizeof *transfer + strlen(record->peer);
        transfer->number = record->transfer;
        transfer->host = "";
        transfer->is_write = record->is_write;
        memcpy(transfer->peer, record->peer, strlen(record->peer) + 1);
        if (!find_key(intake->archive, record->job, record->tenant, &transfer->key, error))
            return false;
    }
    /* Without a fabric file, its host's cable may come later. */
    if (!*transfer->host)
        transfer->host = node_name(&epoch->fabric, record->host);

    const struct archive_event event = {RECORD_TRANSFER, 0, record->from_ns, record->to_ns,
                                        .as.transfer = {transfer, record->bytes, record->due_ns}};

    return add_event(intake, &event, error);
}

static bool keeps_health(const struct archive *archive, const struct job_key *key, int64_t time_ns)
{
    return time_ns >= archive->health_span.from_ns && time_ns < archive->health_span.to_ns &&
           (!archive->health_job || memcmp(archive->health_job, key, sizeof *key) == 0);
}

static bool note_stretch(struct archive *archive, struct archive_health_log *log,
                         const struct record_health *record)
{
    struct archive_span *last = log->stretch_count ? &log->stretches[log->stretch_count - 1] : NULL;

    if (last && record->time_ns >= last->to_ns &&
        record->time_ns - last->to_ns <= EPISODE_SILENCE_NS) {
        last->to_ns = record->time_ns;
        return true;
    }
    archive->held_bytes += sizeof *last + (last ? 0 : sizeof *log);
    return ARRAY_APPEND(log->stretches, log->stretch_capacity, log->stretch_count,
                        (struct archive_span){record->time_ns, record->time_ns});
}

/* False when memory runs out. */
static bool take_health(struct intake *intake, const struct record_health *record)
{
    const struct job_key key = job_key_of(record->job, record->tenant);
    struct archive_health_log *log =
        map_get_or_add(&intake->epoch->health_logs, &key, sizeof key, sizeof *log);

    if (!log)
        return false;
    log->key = key;
    if (!note_stretch(intake->archive, log, record))
        return false;
    if (!keeps_health(intake->archive, &key, intake->epoch->base_ns + record->time_ns))
        return true;

    const size_t bytes = health_copy_bytes(&record->health);
    const struct archive_health kept = {record->time_ns, log->record_count,
                                        health_copy(&record->health, malloc(bytes))};

    intake->archive->held_bytes += sizeof kept + bytes;
    if (kept.health && ARRAY_APPEND(log->records, log->record_capacity, log->record_count, kept))
        return true;
    free(kept.health);
    return false;
}

bool intake_take(struct intake *intake, const struct record *record, struct error *error)
{
    if (!intake->epoch && record->type != RECORD_START) {
        intake->orphans += record->type == RECORD_COLLECTIVE;
        return true;
    }
    switch (record->type) {
    case RECORD_START:
        return take_start(intake, &record->as.start, error);
    case RECORD_CABLE:
        return cables_add(&intake->epoch->fabric, &intake->epoch->cables, &record->as.cable, error);
    case RECORD_CLOCK:
        return take_clock(intake->epoch, &record->as.clock, error);
    case RECORD_PATTERN:
        return take_pattern(intake, &record->as.pattern, error);
    case RECORD_COLLECTIVE:
        return take_collective(intake, &record->as.collective, error);
    case RECORD_LINK:
        return take_link(intake, &record->as.link, error);
    case RECORD_TRANSFER:
        return take_transfer(intake, &record->as.transfer, error);
    case RECORD_HEALTH:
        return take_health(intake, &record->as.health) || error_no_memory(error);
    }
    return true;
}
