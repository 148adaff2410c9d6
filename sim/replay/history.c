#include "sim/replay/history.h"

#include "analysis/recording/archive.h"
#include "analysis/recording/cables.h"
#include "common/base/compare.h"

/* A transfer that stood still for so long was waiting for its program, and not for the network. */
#define TRANSFER_PAUSE_NS SECOND_NS

struct reading {
    struct history *history;
    const struct archive_epoch *epoch;
    struct cable_index cables;
    struct map patterns;  /* of this epoch, by number */
    struct map transfers; /* likewise: the index of its latest stretch */
    int64_t outage_ns;
    int64_t recorded_until_ns;
};

static bool find_stream(const struct fabric *fabric, struct history_pattern *pattern,
                        const struct record_pattern *record)
{
    const uint64_t key[] = {record->communicator, fabric_find(fabric, record->sender)};
    struct map *streams = &pattern->job->streams;
    const struct history_pattern *first = map_get(streams, key, sizeof key);

    pattern->stream = first ? first->stream : (uint32_t)map_count(streams);
    return first || map_put(streams, key, sizeof key, pattern);
}

/* NULL when memory runs out. */
static const struct history_pattern *find_pattern(struct reading *reading,
                                                  const struct archive_pattern *recorded)
{
    const struct record_pattern *record = &recorded->record;
    struct history *history = reading->history;
    struct history_pattern *pattern =
        map_get(&reading->patterns, &record->pattern, sizeof record->pattern);

    if (pattern)
        return pattern;
    pattern = malloc(sizeof *pattern);
    if (!pattern)
        return NULL;
    *pattern = (struct history_pattern){
        .job = &history->jobs[recorded->job],
        .kind = record->kind,
        .size = record->size,
        .flows = array_create(record->flow_count, sizeof(struct connection)),
        .outage_ns = reading->outage_ns,
        .next = history->patterns};
    history->patterns = pattern;
    history->fabric.goodput = record->goodput;
    for (size_t i = 0; pattern->flows && i < record->flow_count; i++) {
        struct connection *flow = &pattern->flows[pattern->flow_count];

        pattern->flow_count += cables_find_connection(&history->fabric, &record->flows[i], flow);
        flow->path = CONNECTION_PATH_UNKNOWN; /* a replay draws its own paths from its seed */
    }
    return pattern->flows && find_stream(&history->fabric, pattern, record) &&
                   map_put(&reading->patterns, &record->pattern, sizeof record->pattern, pattern)
               ? pattern
               : NULL;
}

static bool take_collective(struct reading *reading, const struct archive_event *event)
{
    const int64_t base_ns = reading->epoch->base_ns;
    const int64_t late_ns = event->as.collective.late_ns;
    const struct history_pattern *pattern = find_pattern(reading, event->as.collective.pattern);
    struct history_job *job = pattern ? pattern->job : NULL;

    if (!job || !ARRAY_RESERVE(job->collectives, job->capacity, job->count + 1))
        return false;
    job->collectives[job->count++] =
        (struct history_collective){.pattern = pattern,
                                    .bytes = event->as.collective.bytes,
                                    .ready_ns = base_ns + event->from_ns + late_ns,
                                    .late_ns = late_ns,
                                    .done_ns = base_ns + event->to_ns};
    reading->history->collective_count++;
    reading->history->first_done_ns =
        clock_earlier(reading->history->first_done_ns, base_ns + event->to_ns);
    return true;
}

static struct history_transfer *
begin_stretch(struct reading *reading, const struct archive_transfer *recorded, int64_t from_ns)
{
    struct history *history = reading->history;
    const uint32_t host = fabric_find(&history->fabric, recorded->host);

    const struct history_transfer first = {
        .host = cables_has_host(&history->fabric, host) ? host : FABRIC_NONE,
        .is_write = recorded->is_write,
        .from_ns = from_ns};

    if (!map_set_index(&reading->transfers, &recorded->number, sizeof recorded->number,
                       history->transfer_count) ||
        !ARRAY_APPEND(history->transfers, history->transfer_capacity, history->transfer_count,
                      first))
        return NULL;

    struct history_transfer *transfer = &history->transfers[history->transfer_count - 1];

    name_copy(transfer->job, recorded->key->name);
    name_copy(transfer->peer, recorded->peer);
    return transfer;
}

static bool take_transfer(struct reading *reading, const struct archive_event *event)
{
    const struct archive_transfer *recorded = event->as.transfer.transfer;
    const int64_t base_ns = reading->epoch->base_ns;
    struct history_transfer *transfer = NULL;
    uint32_t latest;

    if (map_get_index(&reading->transfers, &recorded->number, sizeof recorded->number, &latest))
        transfer = &reading->history->transfers[latest];
    if (!transfer || base_ns + event->from_ns - transfer->to_ns >= TRANSFER_PAUSE_NS)
        transfer = begin_stretch(reading, recorded, base_ns + event->from_ns);
    if (!transfer)
        return false;
    transfer->bytes += event->as.transfer.bytes;
    transfer->to_ns = base_ns + event->to_ns;
    transfer->due_ns = event->as.transfer.due_ns ? base_ns + event->as.transfer.due_ns : 0;
    return true;
}

static bool take_epoch(struct reading *reading, struct error *error)
{
    const struct archive_epoch *epoch = reading->epoch;
    struct history *history = reading->history;

    reading->outage_ns += clock_later(epoch->base_ns - reading->recorded_until_ns, 0);
    reading->recorded_until_ns =
        clock_later(reading->recorded_until_ns, epoch->base_ns + epoch->last_ns);
    history->fabric.routing = epoch->fabric.routing;
    for (size_t i = 0; i < epoch->fabric.link_count / 2; i++) {
        const struct record_cable cable = archive_cable(epoch, i);

        if (!cables_add(&history->fabric, &reading->cables, &cable, error))
            return false;
    }
    for (size_t i = 0; i < epoch->event_count; i++) {
        const struct archive_event *event = &epoch->events[i];

        if (event->type == RECORD_LINK)
            continue;
        if (!(event->type == RECORD_COLLECTIVE ? take_collective : take_transfer)(reading, event))
            return error_no_memory(error);
        history->first_ns = clock_earlier(history->first_ns, epoch->base_ns + event->from_ns);
        history->last_ns = clock_later(history->last_ns, epoch->base_ns + event->to_ns);
    }
    return true;
}

static bool take_jobs(struct history *history, const struct archive *archive)
{
    history->jobs = array_create(archive->job_count, sizeof *history->jobs);
    for (; history->jobs && history->job_count < archive->job_count; history->job_count++) {
        const struct archive_job *recorded = &archive->jobs[history->job_count];
        struct history_job *job = &history->jobs[history->job_count];

        name_copy(job->name, recorded->label);
        job->weight = recorded->weight;
    }
    return history->jobs != NULL;
}

int history_compare_readiness(const void *a, const void *b)
{
    const struct history_collective *left = a;
    const struct history_collective *right = b;

    if (left->ready_ns != right->ready_ns)
        return compare_signed(left->ready_ns, right->ready_ns);
    return compare_signed(left->done_ns, right->done_ns);
}

double history_bytes(const struct history_collective *first, size_t count)
{
    double bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += (double)first[i].bytes;
    return bytes;
}

static void order_collectives(struct history_job *job)
{
    struct history_collective *all = job->collectives;
    int64_t busy_until_ns = 0;

    qsort(all, job->count, sizeof *all, history_compare_readiness);
    for (size_t i = 1; i < job->count; i++) {
        /* While nothing recorded it, the job most likely ran on. */
        const int64_t outage_ns = all[i].pattern->outage_ns - all[i - 1].pattern->outage_ns;

        busy_until_ns = clock_later(busy_until_ns, all[i - 1].done_ns);
        all[i].gap_ns = clock_later(all[i].ready_ns - busy_until_ns - clock_later(outage_ns, 0), 0);
    }
}

bool history_build(struct history *history, const struct archive *archive, struct error *error)
{
    struct reading reading = {.history = history};
    bool ok = take_jobs(history, archive) || error_no_memory(error);

    history->first_ns = NEVER_NS;
    history->first_done_ns = NEVER_NS;
    for (size_t i = 0; ok && i < archive->epoch_count; i++) {
        reading.epoch = archive->epochs[i];
        ok = take_epoch(&reading, error);
        map_clear(&reading.patterns);
        map_clear(&reading.transfers);
    }
    cables_clear(&reading.cables);
    history->first_ns = clock_earlier(history->first_ns, history->last_ns);
    for (size_t i = 0; ok && i < history->job_count; i++)
        order_collectives(&history->jobs[i]);
    return ok;
}

void history_clear(struct history *history)
{
    for (struct history_pattern *pattern; (pattern = history->patterns);) {
        history->patterns = pattern->next;
        free(pattern->flows);
        free(pattern->loads);
        free(pattern);
    }
    for (size_t i = 0; i < history->job_count; i++) {
        map_clear(&history->jobs[i].streams);
        free(history->jobs[i].collectives);
    }
    free(history->jobs);
    free(history->transfers);
    fabric_clear(&history->fabric);
}
