#include "scheduler/recording/record_writer.h"

#include "scheduler/recording/preamble.h"
#include "scheduler/recording/record_file.h"

struct record_writer {
    struct record_file file;
    uint64_t max_file_bytes;
    uint64_t full_bytes; /* the size at which this file rotates */
    struct preamble preamble;
    bool owes_preamble;
    bool has_file; /* for the present batch */
    bool is_failing;
    msgpack_zone *zone;

    msgpack_sbuffer pending;
    uint64_t pending_count;
    uint64_t lost_count;
    struct error fault;
};

struct record_writer *record_writer_open(const char *path, uint64_t file_bytes, struct log *log,
                                         struct error *error)
{
    struct record_writer *writer = error_allocate(sizeof *writer, error);

    if (!writer)
        return NULL;
    writer->max_file_bytes = file_bytes;
    writer->full_bytes = file_bytes;
    writer->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (record_file_open(&writer->file, path, log, error) &&
        (writer->zone || error_no_memory(error)))
        return writer;
    record_writer_close(writer);
    return NULL;
}

void record_writer_close(struct record_writer *writer)
{
    if (!writer)
        return;
    record_file_close(&writer->file);
    preamble_clear(&writer->preamble);
    msgpack_zone_free(writer->zone);
    msgpack_sbuffer_destroy(&writer->pending);
    free(writer);
}

static bool append_preamble(struct record_writer *writer)
{
    msgpack_sbuffer frames = {0};
    enum append_result result = APPEND_FAILED;

    if (preamble_write(&writer->preamble, &writer->file, &frames))
        result = record_file_append(&writer->file, frames.data, frames.size, &writer->fault);
    else
        (void)error_no_memory(&writer->fault);
    if (result == APPEND_EMPTIED)
        result = record_file_append(&writer->file, frames.data, frames.size, &writer->fault);
    /* However small the files are to be, most of each is news. */
    if (writer->full_bytes < 2 * frames.size)
        writer->full_bytes = 2 * frames.size;
    msgpack_sbuffer_destroy(&frames);
    return result == APPEND_DONE;
}

static void settle_preamble(struct record_writer *writer)
{
    if (writer->has_file && writer->owes_preamble)
        writer->has_file = append_preamble(writer);
    writer->owes_preamble = !writer->has_file;
}

static void flush(struct record_writer *writer)
{
    while (writer->has_file && writer->pending.size > 0) {
        const enum append_result result = record_file_append(&writer->file, writer->pending.data,
                                                             writer->pending.size, &writer->fault);

        if (result == APPEND_DONE)
            break;
        writer->has_file = result == APPEND_EMPTIED;
        writer->owes_preamble = true;
        settle_preamble(writer);
    }
    writer->lost_count += writer->has_file ? 0 : writer->pending_count;
    writer->pending_count = 0;
    msgpack_sbuffer_clear(&writer->pending);
}

static void rotate(struct record_writer *writer)
{
    struct error error;

    flush(writer);
    if (record_file_rotate(&writer->file, &error)) {
        writer->full_bytes = writer->max_file_bytes;
        writer->owes_preamble = true;
        settle_preamble(writer);
        return;
    }
    log_warning(writer->file.log, "%s; the present file goes on growing", error.text);
    writer->full_bytes = writer->file.bytes + writer->max_file_bytes;
}

static bool is_full(const struct record_writer *writer)
{
    return writer->has_file && writer->file.is_regular &&
           writer->file.bytes + writer->pending.size >= writer->full_bytes;
}

static bool is_event(const struct record *record)
{
    return record->type == RECORD_COLLECTIVE || record->type == RECORD_LINK ||
           record->type == RECORD_TRANSFER || record->type == RECORD_HEALTH;
}

static void take(struct record_writer *writer, const char *frame, size_t bytes, int64_t now_ns)
{
    struct record record;
    struct error ignored;

    if (record_decode((const uint8_t *)frame, writer->zone, &record, &ignored) != CODEC_DECODED) {
        writer->lost_count++;
        return;
    }
    if (record.type == RECORD_START)
        flush(writer);
    else if (is_event(&record) && is_full(writer))
        rotate(writer);
    if (!preamble_take(&writer->preamble, &record, frame, now_ns))
        writer->lost_count++;
    if (record.type == RECORD_START) {
        writer->owes_preamble = true;
        settle_preamble(writer);
    } else if (msgpack_sbuffer_write(&writer->pending, frame, bytes) == 0) {
        writer->pending_count++;
    } else {
        writer->lost_count++;
    }
}

uint64_t record_writer_write(struct record_writer *writer, const char *frames, size_t bytes)
{
    const int64_t now_ns = clock_now_ns();
    bool is_new = false;

    writer->lost_count = 0;
    writer->has_file = record_file_follow(&writer->file, &is_new, &writer->fault);
    if (is_new)
        writer->full_bytes = writer->max_file_bytes;
    writer->owes_preamble |= is_new;
    if (is_new || bytes > 0)
        settle_preamble(writer);
    for (size_t offset = 0, length; offset < bytes; offset += length) {
        length = record_frame_bytes((const uint8_t *)frames + offset);
        take(writer, frames + offset, length, now_ns);
    }
    flush(writer);
    preamble_forget(&writer->preamble, now_ns);
    if (!writer->has_file && !writer->is_failing)
        log_warning(writer->file.log, "%s; records are dropped until that is repaired",
                    writer->fault.text);
    if (!writer->has_file || bytes > 0)
        writer->is_failing = !writer->has_file;
    return writer->lost_count;
}
