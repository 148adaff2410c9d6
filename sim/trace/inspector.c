/*
 * The output of NCCL Inspector, NCCL's own profiler plugin: a JSON object for each completed call,
 * in a file for each process. No key comes in two of an object's sections, so they are read flat.
 */
#include "common/base/array.h"
#include "common/base/random.h"
#include "sim/trace/call_log.h"
#include "sim/trace/json_stream.h"
#include "sim/trace/trace.h"

#include <stdlib.h>
#include <string.h>

/* Microseconds since 1970 are below this until 2096. */
#define LATEST_US 4000000000000000

/* A number that is absent is -1, and a text "". */
struct entry {
    char id[LOG_HOST_BYTES];
    char operation[LOG_HOST_BYTES];
    int64_t dumped_us;
    int64_t started_us;
    int64_t duration_us;
    int64_t bytes;
    int64_t p2p_sequence;
    struct log_record record; /* has the values that need no conversion */
};

static const struct field {
    const char *key;
    size_t offset;
    bool is_text;
} fields[] = {
    {"id", offsetof(struct entry, id), true},
    {"hostname", offsetof(struct entry, record.host), true},
    {"coll", offsetof(struct entry, operation), true},
    {"p2p", offsetof(struct entry, operation), true},
    {"rank", offsetof(struct entry, record.place), false},
    {"n_ranks", offsetof(struct entry, record.size), false},
    {"nnodes", offsetof(struct entry, record.host_count), false},
    {"pid", offsetof(struct entry, record.pid), false},
    {"dump_timestamp_us", offsetof(struct entry, dumped_us), false},
    {"coll_start_ts", offsetof(struct entry, started_us), false},
    {"p2p_start_ts", offsetof(struct entry, started_us), false},
    {"coll_exec_time_us", offsetof(struct entry, duration_us), false},
    {"p2p_exec_time_us", offsetof(struct entry, duration_us), false},
    {"coll_msg_size_bytes", offsetof(struct entry, bytes), false},
    {"p2p_msg_size_bytes", offsetof(struct entry, bytes), false},
    {"p2p_peer", offsetof(struct entry, record.peer), false},
    {"p2p_sn", offsetof(struct entry, p2p_sequence), false},
    {"coll_sn", offsetof(struct entry, record.sequence), false},
};

struct reader {
    struct call_log *log;
    struct json_stream stream;
    struct error *error;
    size_t depth;
    struct entry entry;
    const struct field *field; /* what the next value sets */
    struct map next_numbers;   /* by communicator and kind: the sequence number that is due */
    struct map seen;           /* the records so far, by communicator, kind, number and time */
    size_t repeated_count;
    size_t rootless_count;
};

static bool recognise_inspector(const struct source *source)
{
    return source->bytes[strspn(source->bytes, " \t\r\n[")] == '{' &&
           source_has_text(source, "\"inspector_output_format_version\"");
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct reader *reader = context;

    reader->stream.has_advanced = true;
    reader->field = NULL;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strlen(fields[i].key) == length && memcmp(fields[i].key, key, length) == 0)
            reader->field = &fields[i];
    }
    return true;
}

static int on_value(void *context, const char *text, size_t length)
{
    struct reader *reader = context;
    const struct field *field = reader->field;
    char copy[LOG_HOST_BYTES] = "";

    reader->stream.has_advanced = true;
    reader->field = NULL;
    if (!field)
        return true;
    memcpy(copy, text, length < sizeof copy ? length : sizeof copy - 1);
    if (field->is_text)
        memcpy((char *)&reader->entry + field->offset, copy, sizeof copy);
    else
        *(int64_t *)((char *)&reader->entry + field->offset) = strtoll(copy, NULL, 10);
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_value(context, (const char *)text, length);
}

static int64_t ns_of(int64_t us)
{
    return us >= 0 && us < LATEST_US ? us * MICROSECOND_NS : -1;
}

/* NCCL numbers each kind of collective on its own. */
static bool count_gap(struct reader *reader, const struct log_record *record, int64_t sequence)
{
    const int64_t key[] = {record->address, record->operation};
    const uint64_t due = (uintptr_t)map_get(&reader->next_numbers, key, sizeof key);

    if (sequence < 0)
        return true;
    if ((uint64_t)sequence > due)
        reader->log->unlogged_count += (uint32_t)((uint64_t)sequence - due);
    return map_set(&reader->next_numbers, key, sizeof key, (void *)((uintptr_t)sequence + 1));
}

static bool take_entry(struct reader *reader, const struct entry *entry)
{
    const uint64_t id = strtoull(entry->id, NULL, 16);
    struct log_record record = entry->record;

    if (entry->operation[0] == '\0' || entry->bytes < 0 || record.size <= 0)
        return error_set(reader->error, "this record lacks its collective, its size or n_ranks");
    record.address = (int64_t)(random_mix(id, (uint64_t)record.place) >> 1);
    record.id = (int64_t)(id & INT64_MAX);
    record.local_ranks = record.host_count > 0 ? (record.size - 1) / record.host_count + 1 : -1;
    record.operation = log_operation_of(entry->operation);
    record.bytes = (uint64_t)entry->bytes;
    record.sequence = record.sequence >= 0 ? record.sequence : entry->p2p_sequence;
    record.time_ns = ns_of(entry->started_us >= 0 ? entry->started_us : entry->dumped_us);
    record.duration_ns = ns_of(entry->duration_us);

    /* A file that was joined to itself has each numbered record twice, to the microsecond. */
    const int64_t key[] = {record.address, record.operation, entry->record.sequence,
                           entry->p2p_sequence, entry->dumped_us};

    if (map_get(&reader->seen, key, sizeof key)) {
        reader->repeated_count++;
        return true;
    }
    if (record.sequence >= 0 && !map_put(&reader->seen, key, sizeof key, reader))
        return error_no_memory(reader->error);
    reader->rootless_count +=
        record.operation < COLLECTIVE_KINDS && collective_has_root(record.operation);
    reader->log->lacks_start_times = reader->log->lacks_start_times || entry->started_us < 0;
    return call_log_add(reader->log, &record, reader->error) &&
           (count_gap(reader, &record, entry->record.sequence) || error_no_memory(reader->error));
}

static int on_object_start(void *context)
{
    struct reader *reader = context;

    reader->field = NULL;
    if (reader->depth++ == 0)
        reader->entry = (struct entry){"", "", -1, -1, -1, -1, -1, log_record_unknown};
    return true;
}

static int on_object_end(void *context)
{
    struct reader *reader = context;

    return --reader->depth > 0 || take_entry(reader, &reader->entry);
}

static enum trace_outcome read_inspector(struct trace *trace, struct source *source,
                                         struct error *error)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_value,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object_start,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end};

    if (!call_log_start_file(&trace->log, source->path, error))
        return TRACE_FAILED;

    struct call_log *log = trace->log;
    const size_t earlier_calls = log->call_count;
    struct reader reader = {
        .log = log, .stream = {&callbacks, &reader, .has_many_values = true}, .error = error};

    log->is_grouped = true;
    log->tick_ns = MICROSECOND_NS;

    /* The file of a job that still runs, or was killed, ends within a record. */
    const bool ok = json_stream_read(&reader.stream, source, error) || reader.stream.is_cut_off;

    map_clear(&reader.next_numbers);
    map_clear(&reader.seen);
    if (reader.repeated_count > 0)
        notes_add(trace->notes, "%s: skipped %zu records that it holds more than once",
                  source->path, reader.repeated_count);
    if (reader.rootless_count > 0)
        notes_add(trace->notes,
                  "%s names no root of a broadcast or a reduce: assumed the first rank",
                  trace->path);
    log->broken_count += reader.stream.is_cut_off;
    if (!ok)
        return TRACE_FAILED;
    return log->call_count > earlier_calls ? TRACE_READ : TRACE_NO_CALLS;
}

const struct trace_format inspector_trace = {"NCCL Inspector output", "", false,
                                             recognise_inspector, read_inspector};
