#include "common/wire/record.h"

#include "common/base/collective.h"
#include "common/base/name.h"
#include "common/wire/message.h"

#include <endian.h>
#include <zlib.h>

/* Where the two big-endian numbers stand in `blank_head`. */
#define CHECKSUM_OFFSET 2
#define LENGTH_OFFSET 7

static const uint8_t blank_head[RECORD_HEAD_BYTES] = RECORD_BLANK_HEAD;

SCHEMA(record_start, FIELD(record_start, unix_ns), FIELD(record_start, policy),
       FIELD(record_start, sprays), FIELD(record_start, origin_ns),
       FIELD(record_start, last_suffix), FIELD(record_start, series_ns),
       FIELD(record_start, series_place));

SCHEMA(record_cable, FIELD(record_cable, from), FIELD(record_cable, to),
       FIELD(record_cable, from_host), FIELD(record_cable, to_host), FIELD(record_cable, port),
       FIELD(record_cable, capacity_bps));

SCHEMA(record_flow, FIELD(record_flow, from), FIELD(record_flow, to), FIELD(record_flow, from_nic),
       FIELD(record_flow, to_nic), FIELD(record_flow, share));

SCHEMA(record_pattern, FIELD(record_pattern, pattern), FIELD(record_pattern, job),
       FIELD(record_pattern, tenant), FIELD(record_pattern, weight),
       FIELD(record_pattern, communicator), FIELD(record_pattern, sender),
       FIELD(record_pattern, size), FIELD(record_pattern, kind), FIELD(record_pattern, goodput),
       LIST(record_pattern, flows, flow_count, record_flow), FIELD(record_pattern, job_run));

SCHEMA(record_collective, FIELD(record_collective, pattern), FIELD(record_collective, bytes),
       FIELD(record_collective, ready_ns), FIELD(record_collective, done_ns),
       FIELD(record_collective, late_ns), FIELD(record_collective, late_host),
       FIELD(record_collective, held_ns), FIELD(record_collective, limit_bps));

SCHEMA(record_link, FIELD(record_link, link), FIELD(record_link, from_ns),
       FIELD(record_link, to_ns), FIELD(record_link, capacity_bps), FIELD(record_link, is_down),
       FIELD(record_link, outside_bps));

SCHEMA(record_clock, FIELD(record_clock, time_ns), FIELD(record_clock, unix_ns));

SCHEMA(record_transfer, FIELD(record_transfer, transfer), FIELD(record_transfer, job),
       FIELD(record_transfer, tenant), FIELD(record_transfer, host), FIELD(record_transfer, peer),
       FIELD(record_transfer, is_write), FIELD(record_transfer, bytes),
       FIELD(record_transfer, from_ns), FIELD(record_transfer, to_ns),
       FIELD(record_transfer, due_ns));

static const struct variant variants[] = {
    [RECORD_START] = {RECORD_START_TYPE, &record_start_schema},
    [RECORD_CABLE] = {"cable", &record_cable_schema},
    [RECORD_PATTERN] = {"pattern", &record_pattern_schema},
    [RECORD_COLLECTIVE] = {"collective", &record_collective_schema},
    [RECORD_LINK] = {"link", &record_link_schema},
    [RECORD_CLOCK] = {"clock", &record_clock_schema},
    [RECORD_TRANSFER] = {"transfer", &record_transfer_schema},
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
        buffer->size - start > RECORD_MOST_BYTES) {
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

    return has_markers && bytes <= RECORD_MOST_BYTES ? bytes : 0;
}

static bool pattern_is_sound(const struct record_pattern *pattern)
{
    for (size_t i = 0; i < pattern->flow_count; i++) {
        const struct record_flow *flow = &pattern->flows[i];

        if (flow->from_nic >= MESSAGE_MOST_NICS || flow->to_nic >= MESSAGE_MOST_NICS ||
            flow->share > MESSAGE_MOST_SHARE)
            return false;
    }
    return name_is_valid(pattern->job) && pattern->kind < COLLECTIVE_KINDS && pattern->size > 0 &&
           pattern->size <= MESSAGE_MOST_RANKS && pattern->weight > 0 && pattern->goodput > 0 &&
           pattern->goodput <= 1;
}

static bool transfer_is_sound(const struct record_transfer *transfer)
{
    return name_is_valid(transfer->job) && name_is_valid(transfer->peer) &&
           transfer->from_ns <= transfer->to_ns && transfer->bytes <= MESSAGE_MOST_BYTES;
}

static bool is_sound(const struct record *record)
{
    const struct record_collective *collective = &record->as.collective;

    if (record->type == RECORD_COLLECTIVE)
        return collective->ready_ns <= collective->done_ns &&
               collective->late_ns <= collective->done_ns - collective->ready_ns &&
               collective->bytes <= MESSAGE_MOST_BYTES;
    if (record->type == RECORD_LINK)
        return record->as.link.from_ns <= record->as.link.to_ns;
    if (record->type == RECORD_TRANSFER)
        return transfer_is_sound(&record->as.transfer);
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
