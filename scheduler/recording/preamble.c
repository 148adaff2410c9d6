#include "scheduler/recording/preamble.h"

#include "common/base/name.h"

/* Leaves time for records to wait on their way here. */
#define MEMORY_NS (3 * RECORD_PATTERN_REST_NS)

/* A pattern replaces the one before it that has the same. Zero the padding: it is a key. */
struct kind_key {
    char job[NAME_BYTES];
    char tenant[NAME_BYTES];
    char sender[NAME_BYTES];
    uint64_t communicator;
    uint64_t kind;
};

struct kept_pattern {
    uint64_t number;
    struct kind_key key;
    int64_t used_ns;
    char frame[];
};

static size_t length_of(const char *frame)
{
    return record_frame_bytes((const uint8_t *)frame);
}

static bool append(msgpack_sbuffer *buffer, const char *bytes, size_t count)
{
    return count == 0 || msgpack_sbuffer_write(buffer, bytes, count) == 0;
}

static void drop(struct preamble *preamble, struct kept_pattern *pattern)
{
    if (!pattern)
        return;
    map_remove(&preamble->patterns, &pattern->number, sizeof pattern->number);
    map_remove(&preamble->patterns_by_kind, &pattern->key, sizeof pattern->key);
    free(pattern);
}

static struct kept_pattern *find(const struct preamble *preamble, uint64_t number)
{
    return map_get(&preamble->patterns, &number, sizeof number);
}

static bool keep(struct preamble *preamble, const struct record_pattern *record, const char *frame,
                 int64_t now_ns)
{
    struct kept_pattern *pattern = malloc(sizeof *pattern + length_of(frame));

    if (!pattern)
        return false;
    *pattern = (struct kept_pattern){
        record->pattern, {.communicator = record->communicator, .kind = record->kind}, now_ns};
    name_copy(pattern->key.job, record->job);
    name_copy(pattern->key.tenant, record->tenant);
    name_copy(pattern->key.sender, record->sender);
    memcpy(pattern->frame, frame, length_of(frame));
    drop(preamble, find(preamble, pattern->number));
    drop(preamble, map_get(&preamble->patterns_by_kind, &pattern->key, sizeof pattern->key));
    if (map_put(&preamble->patterns, &pattern->number, sizeof pattern->number, pattern) &&
        map_put(&preamble->patterns_by_kind, &pattern->key, sizeof pattern->key, pattern))
        return true;
    drop(preamble, pattern);
    return false;
}

bool preamble_take(struct preamble *preamble, const struct record *record, const char *frame,
                   int64_t now_ns)
{
    struct kept_pattern *pattern;

    switch (record->type) {
    case RECORD_START: /* all the rest is said again after it */
        preamble_clear(preamble);
        return append(&preamble->start, frame, length_of(frame));
    case RECORD_CABLE:
        return append(&preamble->cables, frame, length_of(frame));
    case RECORD_CLOCK:
        msgpack_sbuffer_clear(&preamble->clock);
        return append(&preamble->clock, frame, length_of(frame));
    case RECORD_PATTERN:
        return keep(preamble, &record->as.pattern, frame, now_ns);
    case RECORD_COLLECTIVE:
        pattern = find(preamble, record->as.collective.pattern);
        if (pattern)
            pattern->used_ns = now_ns;
        return true;
    default:
        return true;
    }
}

void preamble_forget(struct preamble *preamble, int64_t now_ns)
{
    struct kept_pattern *pattern;

    MAP_FOR_EACH(pattern, &preamble->patterns) {
        if (pattern->used_ns < now_ns - MEMORY_NS)
            drop(preamble, pattern);
    }
}

static bool write_start(const char *frame, const struct record_file *file, msgpack_sbuffer *out)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct record record;
    struct error ignored;
    const bool is_decoded =
        zone && record_decode((const uint8_t *)frame, zone, &record, &ignored) == CODEC_DECODED;

    record.as.start.last_suffix = file->last_suffix;
    record.as.start.series_ns = file->series_ns;
    record.as.start.series_place = file->series_place;

    const bool is_written = is_decoded && record_encode(&record, out);

    msgpack_zone_free(zone);
    return is_written;
}

bool preamble_write(const struct preamble *preamble, const struct record_file *file,
                    msgpack_sbuffer *out)
{
    const struct kept_pattern *pattern;

    if (preamble->start.size == 0)
        return true;
    if (!write_start(preamble->start.data, file, out) ||
        !append(out, preamble->cables.data, preamble->cables.size) ||
        !append(out, preamble->clock.data, preamble->clock.size))
        return false;
    MAP_FOR_EACH(pattern, &preamble->patterns) {
        if (!append(out, pattern->frame, length_of(pattern->frame)))
            return false;
    }
    return true;
}

void preamble_clear(struct preamble *preamble)
{
    preamble_forget(preamble, NEVER_NS);
    msgpack_sbuffer_destroy(&preamble->start);
    msgpack_sbuffer_destroy(&preamble->cables);
    msgpack_sbuffer_destroy(&preamble->clock);
    *preamble = (struct preamble){0};
}
