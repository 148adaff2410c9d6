#include "common/wire/record.h"

#include "common/base/collective.h"
#include "common/base/name.h"
#include "common/wire/health_schema.h"
#include "common/wire/message.h"

#include <endian.h>
#include <zlib.h>

/* Where the two big-endian numbers stand in `blank_head`. */
#define CHECKSUM_OFFSET 2
#define LENGTH_OFFSET 7

/* Thirty years, which leaves room to count in nanoseconds. */
#define MAX_HEALTH_SINCE_S 1e9

static const uint8_t blank_head[RECORD_HEAD_BYTES] = RECORD_BLANK_HEAD;

SCHEMA(record_start, FIELD("unix_ns", record_start, unix_ns), FIELD("policy", record_start, policy),
       FIELD("sprays", record_start, sprays), FIELD("origin_ns", record_start, origin_ns),
       FIELD("last_suffix", record_start, last_suffix), FIELD("series_ns", record_start, series_ns),
       FIELD("series_place", record_start, series_place));

SCHEMA(record_cable, FIELD("from", record_cable, from), FIELD("to", record_cable, to),
       FIELD("from_host", record_cable, from_host), FIELD("to_host", record_cable, to_host),
       FIELD("port", record_cable, port), FIELD("capacity_bps", record_cable, capacity_bps));

SCHEMA(record_flow, FIELD("from", record_flow, from), FIELD("to", record_flow, to),
       FIELD("from_nic", record_flow, from_nic), FIELD("to_nic", record_flow, to_nic),
       FIELD("share", record_flow, share), FIELD("path", record_flow, path));

SCHEMA(record_pattern, FIELD("pattern", record_pattern, pattern), FIELD("job", record_pattern, job),
       FIELD("tenant", record_pattern, tenant), FIELD("weight", record_pattern, weight),
       FIELD("communicator", record_pattern, communicator), FIELD("sender", record_pattern, sender),
       FIELD("size", record_pattern, size), FIELD("kind", record_pattern, kind),
       FIELD("goodput", record_pattern, goodput),
       LIST("flows", record_pattern, flows, flow_count, record_flow),
       FIELD("job_run", record_pattern, job_run));

SCHEMA(record_collective, FIELD("pattern", record_collective, pattern),
       FIELD("bytes", record_collective, bytes), FIELD("ready_ns", record_collective, ready_ns),
       FIELD("done_ns", record_collective, done_ns), FIELD("late_ns", record_collective, late_ns),
       FIELD("late_host", record_collective, late_host),
       FIELD("held_ns", record_collective, held_ns),
       FIELD("limit_bps", record_collective, limit_bps));

SCHEMA(record_link, FIELD("link", record_link, link), FIELD("from_ns", record_link, from_ns),
       FIELD("to_ns", record_link, to_ns), FIELD("capacity_bps", record_link, capacity_bps),
       FIELD("is_down", record_link, is_down), FIELD("outside_bps", record_link, background_bps));

SCHEMA(record_clock, FIELD("time_ns", record_clock, time_ns),
       FIELD("unix_ns", record_clock, unix_ns));

SCHEMA(record_transfer, FIELD("transfer", record_transfer, transfer),
       FIELD("job", record_transfer, job), FIELD("tenant", record_transfer, tenant),
       FIELD("host", record_transfer, host), FIELD("peer", record_transfer, peer),
       FIELD("is_write", record_transfer, is_write), FIELD("bytes", record_transfer, bytes),
       FIELD("from_ns", record_transfer, from_ns), FIELD("to_ns", record_transfer, to_ns),
       FIELD("due_ns", record_transfer, due_ns));

SCHEMA(record_health, FIELD("job", record_health, job), FIELD("tenant", record_health, tenant),
       FIELD("time_ns", record_health, time_ns), HEALTH_FIELDS(record_health));

static const struct variant variants[] = {
    [RECORD_START] = {RECORD_START_TYPE, &record_start_schema},
    [RECORD_CABLE] = {"cable", &record_cable_schema},
    [RECORD_PATTERN] = {"pattern", &record_pattern_schema},
    [RECORD_COLLECTIVE] = {"collective", &record_collective_schema},
    [RECORD_LINK] = {"link", &record_link_schema},
    [RECORD_CLOCK] = {"clock", &record_clock_schema},
    [RECORD_TRANSFER] = {"transfer", &record_transfer_schema},
    [RECORD_HEALTH] = {"health", &record_health_schema},
};

static const struct family records = {RECORD_VERSION, variants, COUNT_OF(variants)};

static void put_number(void *place, uint32_t number)
{
    number = htobe32(number);
    memcpy(place, &number, sizeof number);
}

static uint32_t get_number(const void *place)
{
    uint32_t number;

    memcpy(&number, place, sizeof number);
    return be32toh(number);
}

static uint32_t checksum(const uint8_t *frame)
{
    return (uint32_t)crc32(0, frame + RECORD_HEAD_BYTES, get_number(frame + LENGTH_OFFSET));
}

bool record_encode(const struct record *record, msgpack_sbuffer *buffer)
{
    const size_t start = buffer->size;

    if (msgpack_sbuffer_write(buffer, (const char *)blank_head, sizeof blank_head) != 0 ||
        !codec_encode(&records, record->type, &record->as, buffer) ||
        buffer->size - start > RECORD_MAX_BYTES) {
        buffer->size = start;
        return false;
    }

    uint8_t *frame = (uint8_t *)buffer->data + start;

    put_number(frame + LENGTH_OFFSET, (uint32_t)(buffer->size - start - RECORD_HEAD_BYTES));
    put_number(frame + CHECKSUM_OFFSET, checksum(frame));
    return true;
}

size_t record_frame_bytes(const uint8_t *head)
{
    const size_t bytes = RECORD_HEAD_BYTES + (size_t)get_number(head + LENGTH_OFFSET);
    const bool has_markers = memcmp(head, blank_head, CHECKSUM_OFFSET) == 0 &&
                             head[LENGTH_OFFSET - 1] == blank_head[LENGTH_OFFSET - 1];

    return has_markers && bytes <= RECORD_MAX_BYTES ? bytes : 0;
}

static bool pattern_is_sound(const struct record_pattern *pattern)
{
    for (size_t i = 0; i < pattern->flow_count; i++) {
        const struct record_flow *flow = &pattern->flows[i];

        if (flow->from_nic >= MESSAGE_MAX_NICS || flow->to_nic >= MESSAGE_MAX_NICS ||
            flow->share > MESSAGE_MAX_SHARE)
            return false;
    }
    return name_is_valid(pattern->job) && pattern->kind < COLLECTIVE_KINDS && pattern->size > 0 &&
           pattern->size <= MESSAGE_MAX_RANKS && pattern->weight > 0 && pattern->goodput > 0 &&
           pattern->goodput <= 1;
}

static bool transfer_is_sound(const struct record_transfer *transfer)
{
    return name_is_valid(transfer->job) && name_is_valid(transfer->peer) &&
           transfer->from_ns <= transfer->to_ns && transfer->bytes <= MESSAGE_MAX_BYTES;
}

static bool health_is_sound(const struct record_health *record)
{
    const struct health *health = &record->health;

    return name_is_valid(record->job) && health->since_s <= MAX_HEALTH_SINCE_S &&
           health->rank_count <= HEALTH_MAX_NAMED && health->connection_count <= HEALTH_MAX_NAMED &&
           health->link_count <= HEALTH_MAX_NAMED;
}

static bool is_sound(const struct record *record)
{
    const struct record_collective *collective = &record->as.collective;

    if (record->type == RECORD_COLLECTIVE)
        return collective->ready_ns <= collective->done_ns &&
               collective->late_ns <= collective->done_ns - collective->ready_ns &&
               collective->bytes <= MESSAGE_MAX_BYTES;
    if (record->type == RECORD_LINK)
        return record->as.link.from_ns <= record->as.link.to_ns;
    if (record->type == RECORD_TRANSFER)
        return transfer_is_sound(&record->as.transfer);
    if (record->type == RECORD_HEALTH)
        return health_is_sound(&record->as.health);
    return record->type != RECORD_PATTERN || pattern_is_sound(&record->as.pattern);
}

enum codec_result record_decode(const uint8_t *frame, msgpack_zone *zone, struct record *record,
                                struct error *error)
{
    size_t variant;

    msgpack_zone_clear(zone);
    if (checksum(frame) != get_number(frame + CHECKSUM_OFFSET)) {
        error_format(error, "its checksum is wrong");
        return CODEC_MALFORMED;
    }

    const enum codec_result result =
        codec_decode(&records, frame + RECORD_HEAD_BYTES, get_number(frame + LENGTH_OFFSET), zone,
                     &variant, &record->as, error);

    if (result != CODEC_DECODED)
        return result;
    record->type = (enum record_type)variant;
    if (is_sound(record))
        return CODEC_DECODED;
    error_format(error, "it holds a value that is out of range");
    return CODEC_MALFORMED;
}
