/* A Chakra execution trace: protobuf records, each behind its length. One of metadata may lead. */
#include "chakra.pb-c.h"
#include "common/base/array.h"
#include "common/base/random.h"
#include "common/base/units.h"
#include "sim/trace/chakra_graph.h"
#include "sim/trace/trace.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_RECORD_BYTES (64u << 20)
#define LONGEST_LENGTH_BYTES 4

/* The first byte of a record: a field's number and its wire type. */
enum tag {
    TAG_ID = 0x08,
    TAG_VERSION = 0x0a,
    TAG_NAME_OR_ATTRIBUTE = 0x12,
    TAG_TYPE = 0x18
};

enum node_type {
    TYPE_SEND = 5,
    TYPE_RECEIVE = 6,
    TYPE_COLLECTIVE = 7
};

struct reader {
    struct trace *trace;
    struct trace_rank *rank;
    struct graph graph;
    struct map groups;          /* by name, to an index into the trace's */
    struct number_list members; /* scratch */
    size_t unmodelled_count;
    double unmodelled_bytes;
};

/* How many bytes the length takes, or 0 where there is none. */
static size_t read_length(const struct source *source, size_t *length)
{
    *length = 0;
    for (size_t i = 0; i < LONGEST_LENGTH_BYTES && i < source->byte_count; i++) {
        *length |= (size_t)(source->bytes[i] & 0x7f) << (7 * i);
        if ((source->bytes[i] & 0x80) == 0)
            return i + 1;
    }
    return 0;
}

/* Metadata starts with its version or with an attribute; a node of id 0 starts with its name. */
static bool is_metadata(const uint8_t *record, size_t length)
{
    size_t content = 1;

    if (length == 0 || record[0] == TAG_VERSION)
        return true;
    while (content < length && record[content++] & 0x80)
        continue;
    return record[0] == TAG_NAME_OR_ATTRIBUTE && content < length && record[content] == TAG_VERSION;
}

static bool recognise_chakra(const struct source *source)
{
    size_t length;
    const size_t skipped = read_length(source, &length);
    const uint8_t *record = (const uint8_t *)source->bytes + skipped;

    if (skipped == 0 || length < 2 || source->byte_count < skipped + 2)
        return false;
    /* The tag of a version is also a line feed, so ask for more: that its length fits. */
    if (record[0] == TAG_VERSION)
        return record[1] < ' ' && record[1] + 2u <= length && record[2] >= '0' && record[2] <= '9';
    return record[0] == TAG_ID || record[0] == TAG_NAME_OR_ATTRIBUTE || record[0] == TAG_TYPE;
}

static const Chakra__Attribute *attribute_of(const Chakra__Node *node, const char *name)
{
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (strcmp(node->attributes[i]->name, name) == 0)
            return node->attributes[i];
    }
    return NULL;
}

/* Writers disagree on the integer types. -1 where it is absent. */
static int64_t number_of(const Chakra__Node *node, const char *name)
{
    const Chakra__Attribute *attribute = attribute_of(node, name);

    switch (attribute ? attribute->value_case : CHAKRA__ATTRIBUTE__VALUE__NOT_SET) {
    case CHAKRA__ATTRIBUTE__VALUE_INT32:
        return attribute->int32;
    case CHAKRA__ATTRIBUTE__VALUE_INT64:
        return attribute->int64;
    case CHAKRA__ATTRIBUTE__VALUE_UINT32:
        return attribute->uint32;
    case CHAKRA__ATTRIBUTE__VALUE_UINT64:
        return (int64_t)(attribute->uint64 & INT64_MAX);
    case CHAKRA__ATTRIBUTE__VALUE_FLAG:
        return attribute->flag;
    default:
        return -1;
    }
}

/* Moves to the value of the next such key in JSON that PyTorch has put inside a string. */
static const char *value_after(const char *text, const char *key)
{
    text = strstr(text, key);
    return text ? text + strlen(key) + strspn(text + strlen(key), "\\\": ") : NULL;
}

static bool add_process_group(struct reader *reader, const char *name, const char *ranks,
                              uint32_t size, struct error *error)
{
    const size_t name_length = strcspn(name, "\\\",");
    struct trace_group group = {.stride = 1};
    struct number_list *members = &reader->members;
    uint32_t index;

    if (map_get(&reader->groups, name, name_length))
        return true;
    if (!number_list_parse(members, ranks, error))
        return false;
    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i] >= TRACE_MAX_RANKS)
            return error_set(error, "too many ranks; the limit is %d", TRACE_MAX_RANKS);
    }
    group.key = random_mix_text(0, name, name_length);
    if (members->count > 0)
        trace_group_set_ranks(&group, members->items, (uint32_t)members->count);
    if (size > reader->rank->job_ranks)
        reader->rank->job_ranks = size;
    return trace_groups_add(&reader->trace->groups, &group, &index, error) &&
           (map_set_index(&reader->groups, name, name_length, index) || error_no_memory(error));
}

/* Each is {"pg_name": "3", ..., "ranks": [0, 8], "group_size": 2}; the world lists no ranks. */
static bool read_process_groups(struct reader *reader, const char *text, struct error *error)
{
    for (const char *name; (name = value_after(text, "\"pg_name"));) {
        const char *ranks = value_after(name, "\"ranks");

        text = ranks ? value_after(ranks, "\"group_size") : NULL;
        if (!text)
            break;

        const unsigned long size = strtoul(text, NULL, 10);

        if (size > TRACE_MAX_RANKS)
            return error_set(error, "too many ranks; the limit is %d", TRACE_MAX_RANKS);
        if (!add_process_group(reader, name, ranks, (uint32_t)size, error))
            return false;
    }
    return true;
}

static bool find_group(const struct reader *reader, const Chakra__Node *node, uint32_t *index,
                       struct error *error)
{
    const Chakra__Attribute *name = attribute_of(node, "pg_name");
    const bool is_named = name && name->value_case == CHAKRA__ATTRIBUTE__VALUE_TEXT;

    if (is_named && map_get_index(&reader->groups, name->text, strlen(name->text), index))
        return true;
    if (is_named)
        notes_add(&reader->rank->notes,
                  "%s does not list the ranks of its groups: assumed all ranks",
                  reader->rank->path);
    return trace_groups_add(&reader->trace->groups, &(struct trace_group){.stride = 1}, index,
                            error);
}

/* False for the CPU's wrappers around a collective, which have no size. */
static bool kind_of(struct reader *reader, const Chakra__Node *node, enum collective_kind *kind)
{
    /* Chakra's CollectiveCommType; 3 and 4 are gather and scatter, and 9 is barrier. */
    static const enum collective_kind kinds[] = {
        COLLECTIVE_ALLREDUCE, COLLECTIVE_REDUCE,        COLLECTIVE_ALLGATHER,
        COLLECTIVE_KINDS,     COLLECTIVE_KINDS,         COLLECTIVE_BROADCAST,
        COLLECTIVE_ALLTOALL,  COLLECTIVE_REDUCESCATTER, COLLECTIVE_REDUCESCATTER};
    const int64_t type = number_of(node, "comm_type");

    *kind = COLLECTIVE_SENDRECV;
    if (number_of(node, "comm_size") < 0 || (node->type == TYPE_COLLECTIVE && type < 0))
        return false;
    if (node->type != TYPE_COLLECTIVE)
        return true;
    *kind = type < (int64_t)COUNT_OF(kinds) ? kinds[type] : COLLECTIVE_KINDS;
    if (*kind != COLLECTIVE_KINDS)
        return true;
    reader->unmodelled_count++;
    reader->unmodelled_bytes += (double)number_of(node, "comm_size");
    return false;
}

/* Writers name the two ends by their ranks in the job, or else by their places in the group. */
static int32_t distance_of(struct reader *reader, const Chakra__Node *node, uint32_t index)
{
    const struct trace_group *group = &reader->trace->groups.items[index];
    const bool is_receive = node->type == TYPE_RECEIVE;
    const int64_t peer = number_of(node, is_receive ? "comm_src" : "comm_dst");
    const int64_t named = number_of(node, is_receive ? "comm_dst" : "comm_src");
    const int64_t own = named >= 0 ? named : reader->rank->number;

    if (peer < 0 || peer >= TRACE_MAX_RANKS || own >= TRACE_MAX_RANKS) {
        notes_add(&reader->rank->notes,
                  "%s: sends name no peer: assumed that each rank sends to the next",
                  reader->rank->path);
        return 1;
    }

    const int64_t own_place = trace_group_place(group, 0, own);
    const int64_t peer_place = trace_group_place(group, 0, peer);
    const int64_t distance =
        own_place >= 0 && peer_place >= 0 ? peer_place - own_place : peer - own;

    if (own_place >= 0 && peer_place >= 0)
        reader->rank->number = (uint32_t)own;
    return (int32_t)(is_receive ? -distance : distance);
}

static bool add_call(struct reader *reader, const Chakra__Node *node, enum collective_kind kind,
                     struct error *error)
{
    /* What follows a send depends on the matching receive instead, so a send is taken to block. */
    struct trace_call call = {.kind = (uint8_t)kind,
                              .bytes = (uint64_t)number_of(node, "comm_size"),
                              .is_receive = node->type == TYPE_RECEIVE,
                              .is_one_part = kind == COLLECTIVE_ALLGATHER,
                              .times.awaited_ns = kind == COLLECTIVE_SENDRECV ? 0 : NEVER_NS};

    if ((double)call.bytes > TRACE_MAX_BYTES)
        return error_set(error, "a comm_size of %" PRIu64 " cannot be right", call.bytes);
    if (!find_group(reader, node, &call.group, error))
        return false;
    if (kind == COLLECTIVE_SENDRECV)
        call.distance = distance_of(reader, node, call.group);
    else
        rank_count(reader->rank, kind, call.bytes);
    return rank_add_call(reader->rank, &call, error);
}

static bool add_node(struct reader *reader, const Chakra__Node *node, struct error *error)
{
    const uint64_t longest_us = TRACE_LONGEST_NS / MICROSECOND_NS;
    struct graph_operation operation = {.id = node->id,
                                        .is_on_cpu = number_of(node, "is_cpu_op") > 0,
                                        .collective = GRAPH_NO_COLLECTIVE,
                                        .dependencies = node->dependencies,
                                        .dependency_count = node->n_dependencies};
    const bool communicates = node->type >= TYPE_SEND && node->type <= TYPE_COLLECTIVE;
    enum collective_kind kind;

    if (node->duration_us > longest_us)
        return error_set(error, "a duration of %" PRIu64 " us cannot be right", node->duration_us);
    if (node->inputs && strstr(node->name, "process_group:init") &&
        !read_process_groups(reader, node->inputs->values, error))
        return false;
    if (communicates && kind_of(reader, node, &kind)) {
        operation.collective = reader->rank->call_count;
        if (!add_call(reader, node, kind, error))
            return false;
    } else if (!communicates || operation.is_on_cpu) {
        operation.duration_ns = (int64_t)node->duration_us * MICROSECOND_NS;
    }
    return graph_add(&reader->graph, &operation, error);
}

static bool read_record(struct reader *reader, const uint8_t *record, size_t length,
                        struct error *error)
{
    Chakra__Node *node = chakra__node__unpack(NULL, length, record);

    if (!node)
        return error_set(error, "this record is not a Chakra node");

    const bool ok = add_node(reader, node, error);

    chakra__node__free_unpacked(node, NULL);
    return ok;
}

static bool read_records(struct reader *reader, struct source *source, struct error *error)
{
    for (bool is_first = true; source_want(source, LONGEST_LENGTH_BYTES, error); is_first = false) {
        size_t length;
        const size_t skipped = read_length(source, &length);
        bool ok = true;

        if (source->byte_count == 0)
            return true;
        if (length <= LONGEST_RECORD_BYTES && !source_want(source, skipped + length, error))
            return false;

        const uint8_t *record = (const uint8_t *)source->bytes + skipped;

        if (skipped == 0 || length > LONGEST_RECORD_BYTES || source->byte_count < skipped + length)
            ok = error_set(error, "a record runs past the end; the file is cut off or damaged");
        else if (!is_first || !is_metadata(record, length))
            ok = read_record(reader, record, length, error);
        if (!ok)
            return error_wrap(error, "%s: byte %" PRIu64 ": ", source->path, source->offset);
        source_skip(source, skipped + length);
    }
    return false;
}

/* Files are named PREFIX.RANK.et, and say their rank nowhere else. */
static void number_by_name(struct trace_rank *rank)
{
    const char *end = strstr(basename(rank->path), ".et");
    const char *digits = end;

    while (digits && digits > rank->path && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits != end && digits > rank->path && digits[-1] == '.' &&
        strtoul(digits, NULL, 10) < TRACE_MAX_RANKS) {
        rank->number = (uint32_t)strtoul(digits, NULL, 10);
        rank->is_numbered_by_name = true;
    }
}

static enum trace_outcome read_chakra(struct trace *trace, struct source *source,
                                      struct error *error)
{
    struct reader reader = {.trace = trace, .rank = trace_add_rank(trace, source->path, error)};
    struct trace_rank *rank = reader.rank;

    if (!rank)
        return TRACE_FAILED;
    number_by_name(rank);

    const bool ok = read_records(&reader, source, error);
    /* A few bytes are all that marks the format, so other binary files can pass for it. */
    const bool has_nodes = map_count(&reader.graph.vertices) > 0;

    if (ok)
        graph_schedule(&reader.graph, rank);
    rank->timing = rank->iteration_ns > 0 ? TIMING_KERNELS : TIMING_NONE;
    rank->iteration_count = 1;
    if (reader.unmodelled_count > 0)
        notes_add(&rank->notes, "%s: dropped %zu gathers, scatters and barriers, of %s in all",
                  source->path, reader.unmodelled_count, units_bytes(reader.unmodelled_bytes).text);
    map_free_values(&reader.graph.vertices);
    map_clear(&reader.groups);
    free(reader.members.items);
    return ok || has_nodes ? trace_outcome_of(ok, rank) : TRACE_NOT_OURS;
}

const struct trace_format chakra_trace = {"Chakra trace", "", false, recognise_chakra, read_chakra};
