#include "sim/replay/history.h"

#include "common/base/clock.h"
#include "scheduler/account/cabling.h"
#include "sim/replay/frames.h"

#include <inttypes.h>

struct reading {
    struct history *history;
    struct map patterns; /* of this run of the scheduler, by number */
    struct map cables;   /* by node and port */
    int64_t started_ns;  /* 0 until a start record */
    uint64_t orphans;    /* collectives whose pattern was lost */
};

static void take_start(struct reading *reading, const struct record_start *start)
{
    if (start->unix_ns != reading->started_ns)
        map_clear(&reading->patterns);
    reading->started_ns = start->unix_ns;
    reading->history->fabric.routing = start->sprays ? FABRIC_SPRAY : FABRIC_ECMP;
}

static struct history_job *find_job(struct history *history, const struct record_pattern *record)
{
    char key[2][NAME_BYTES] = {"", ""};

    name_copy(key[0], record->job);
    name_copy(key[1], record->tenant);

    struct history_job *job = map_get(&history->jobs, key, sizeof key);

    if (job)
        return job;
    job = calloc(1, sizeof *job);
    if (!job || !map_put(&history->jobs, key, sizeof key, job)) {
        free(job);
        return NULL;
    }
    name_copy(job->name, record->job);
    name_copy(job->tenant, record->tenant);
    job->weight = record->weight;
    return job;
}

static bool find_lane(const struct fabric *fabric, struct history_pattern *pattern,
                      const struct record_pattern *record)
{
    const uint64_t key[] = {record->communicator, fabric_find(fabric, record->sender)};
    struct map *lanes = &pattern->job->lanes;
    const struct history_pattern *first = map_get(lanes, key, sizeof key);

    pattern->lane = first ? first->lane : (uint32_t)map_count(lanes);
    return first || map_put(lanes, key, sizeof key, pattern);
}

/* False where the cable of one of its hosts was lost. */
static bool copy_flows(const struct fabric *fabric, const struct record_pattern *record,
                       struct history_pattern *pattern)
{
    for (; pattern->flow_count < record->flow_count; pattern->flow_count++) {
        if (!cabling_place_flow(fabric, &record->flows[pattern->flow_count],
                                &pattern->flows[pattern->flow_count]))
            return false;
    }
    return true;
}

static bool take_pattern(struct reading *reading, const struct record_pattern *record,
                         struct error *error)
{
    struct history *history = reading->history;

    if (map_get(&reading->patterns, &record->pattern, sizeof record->pattern))
        return true;

    struct history_pattern *pattern = malloc(sizeof *pattern);

    if (!pattern)
        return error_no_memory(error);
    *pattern =
        (struct history_pattern){.job = find_job(history, record),
                                 .kind = record->kind,
                                 .size = record->size,
                                 .flows = calloc(record->flow_count + 1, sizeof(struct flow)),
                                 .next = history->patterns};
    history->patterns = pattern;
    history->fabric.goodput = record->goodput;
    if (!pattern->job || !pattern->flows || !find_lane(&history->fabric, pattern, record))
        return error_no_memory(error);
    return !copy_flows(&history->fabric, record, pattern) ||
           map_put(&reading->patterns, &record->pattern, sizeof record->pattern, pattern) ||
           error_no_memory(error);
}

static bool take_collective(struct reading *reading, const struct record_collective *record,
                            struct error *error)
{
    struct history *history = reading->history;
    const struct history_pattern *pattern =
        map_get(&reading->patterns, &record->pattern, sizeof record->pattern);
    const struct history_collective collective = {pattern, record->bytes,
                                                  reading->started_ns + record->ready_ns,
                                                  reading->started_ns + record->done_ns};

    if (!pattern) {
        reading->orphans++;
        return true;
    }

    struct history_job *job = pattern->job;

    if (!ARRAY_RESERVE(job->collectives, job->capacity, job->count + 1))
        return error_no_memory(error);
    job->collectives[job->count++] = collective;
    if (history->collective_count++ == 0)
        history->first_ns = collective.ready_ns;
    history->first_ns = clock_earlier(history->first_ns, collective.ready_ns);
    history->last_ns = clock_later(history->last_ns, collective.done_ns);
    return true;
}

static bool take(struct reading *reading, const struct record *record, struct error *error)
{
    switch (record->type) {
    case RECORD_START:
        take_start(reading, &record->as.start);
        return true;
    case RECORD_CABLE:
        return cabling_take(&reading->history->fabric, &reading->cables, &record->as.cable, error);
    case RECORD_PATTERN:
        return take_pattern(reading, &record->as.pattern, error);
    case RECORD_COLLECTIVE:
        return take_collective(reading, &record->as.collective, error);
    default:
        return true;
    }
}

static bool take_all(struct reading *reading, struct frames *frames, struct error *error)
{
    for (;;) {
        struct record record;
        bool is_found;

        if (!frames_next(frames, &record, &is_found, error))
            return false;
        if (!is_found)
            return true;
        if (!take(reading, &record, error))
            return error_wrap(error, "%s: the record at byte %" PRIu64 ": ", frames->source->path,
                              frames->offset);
    }
}

static void note_losses(const struct reading *reading, const struct frames *frames,
                        struct notes *notes)
{
    const char *path = frames->source->path;

    if (frames->damaged_bytes > 0)
        notes_add(notes,
                  "%s: passed over %" PRIu64
                  " bytes that are cut off or damaged, from byte %" PRIu64,
                  path, frames->damaged_bytes, frames->first_damage_offset);
    if (reading->orphans > 0)
        notes_add(notes, "%s: passed over %" PRIu64 " collectives whose description was lost", path,
                  reading->orphans);
    if (frames->unknown_records > 0)
        notes_add(notes,
                  "%s: passed over %" PRIu64 " records of kinds that this Tactus does not know",
                  path, frames->unknown_records);
}

int history_compare_readiness(const void *a, const void *b)
{
    const struct history_collective *left = a;
    const struct history_collective *right = b;

    if (left->ready_ns != right->ready_ns)
        return left->ready_ns < right->ready_ns ? -1 : 1;
    return (left->done_ns > right->done_ns) - (left->done_ns < right->done_ns);
}

static bool read_file(struct reading *reading, const char *path, struct source *open,
                      struct notes *notes, struct error *error)
{
    struct source own;

    if (!open && !source_open(&own, path, error))
        return false;

    struct frames frames = {.source = open ? open : &own,
                            .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};
    const bool is_read = frames.zone ? take_all(reading, &frames, error) : error_no_memory(error);

    note_losses(reading, &frames, notes);
    msgpack_zone_free(frames.zone);
    if (!open)
        source_close(&own);
    return is_read;
}

bool history_read(struct history *history, const char *const *paths, size_t path_count,
                  struct source *source, struct notes *notes, struct error *error)
{
    struct reading reading = {.history = history};
    bool is_read = true;
    struct history_job *job;

    for (size_t i = 0; is_read && i < path_count; i++)
        is_read = read_file(&reading, paths[i], source, notes, error);
    map_clear(&reading.patterns);
    map_clear(&reading.cables);
    if (!is_read)
        return false;
    MAP_FOR_EACH(job, &history->jobs) {
        if (job->count > 0)
            qsort(job->collectives, job->count, sizeof *job->collectives,
                  history_compare_readiness);
    }
    return true;
}

void history_clear(struct history *history)
{
    struct history_job *job;

    for (struct history_pattern *pattern; (pattern = history->patterns);) {
        history->patterns = pattern->next;
        free(pattern->flows);
        free(pattern->loads);
        free(pattern);
    }
    MAP_FOR_EACH(job, &history->jobs) {
        map_clear(&job->lanes);
        free(job->collectives);
        free(job);
    }
    map_clear(&history->jobs);
    fabric_clear(&history->fabric);
}
