#include "common/base/array.h"
#include "common/base/random.h"
#include "sim/trace/kineto.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The deepest that the profiler writes is 7. */
#define MAX_DEPTH 64

/* Nanoseconds since 1970 are below this until 2096, and differences of two still fit. */
#define LATEST_NS 4e18

enum section {
    SECTION_OTHER,
    SECTION_EVENTS,
    SECTION_JOB,
    SECTION_HOST,
    SECTION_DEVICES
};

/* Of an entry of distributedInfo's pg_config. */
enum config_member {
    CONFIG_OTHER,
    CONFIG_NAME,
    CONFIG_RANKS
};

/* That inside such an entry. */
#define CONFIG_DEPTH 4

enum field_type {
    FIELD_TEXT,
    FIELD_LIST,
    FIELD_TYPES,
    FIELD_NUMBER,
    FIELD_TIME,
    FIELD_DIMENSIONS,
    FIELD_ARGUMENTS
};

struct field {
    const char *key;
    size_t key_length;
    enum field_type type;
    size_t offset;
};

#define FIELD(key, type, member)                                          \
    {                                                                     \
        key, sizeof(key) - 1, type, offsetof(struct kineto_event, member) \
    }

static const struct field event_fields[] = {
    FIELD("ts", FIELD_TIME, start_ns),  FIELD("dur", FIELD_TIME, duration_ns),
    FIELD("cat", FIELD_TEXT, category), FIELD("name", FIELD_TEXT, name),
    FIELD("tid", FIELD_NUMBER, thread), FIELD("args", FIELD_ARGUMENTS, name),
};

/* Their case has changed between releases. */
static const struct field argument_fields[] = {
    FIELD("External id", FIELD_NUMBER, external_id),
    FIELD("correlation", FIELD_NUMBER, correlation),
    FIELD("Input Dims", FIELD_DIMENSIONS, input_elements),
    FIELD("Input type", FIELD_TYPES, element_bytes),
    FIELD("Collective name", FIELD_TEXT, collective),
    FIELD("dtype", FIELD_TEXT, element_type),
    FIELD("In msg nelems", FIELD_NUMBER, input_count),
    FIELD("Group size", FIELD_NUMBER, group_size),
    FIELD("Global rank start", FIELD_NUMBER, group_first),
    FIELD("Global rank stride", FIELD_NUMBER, group_stride),
    FIELD("Dst Rank", FIELD_NUMBER, peer),
    FIELD("Src Rank", FIELD_NUMBER, peer),
    FIELD("Rank", FIELD_NUMBER, root),
    FIELD("In split size", FIELD_LIST, input_splits),
    FIELD("hlo_op", FIELD_TEXT, xla_operation),
    FIELD("Process Group Name", FIELD_TEXT, group_name),
    FIELD("Process Group ID", FIELD_TEXT, group_name),
    FIELD("Process Group Description", FIELD_TEXT, group_description),
    FIELD("Process Group Ranks", FIELD_LIST, group_ranks),
};

struct parser {
    struct kineto *kineto;
    struct error *error;
    int depth;       /* of open objects and arrays */
    int event_depth; /* that inside an event: 3, or 2 where the file is a bare array of them */
    enum section section;
    uint32_t *job_number; /* what the next value of distributedInfo sets */
    enum config_member config_member;
    uint64_t config_key;
    struct number_list config_ranks;
    struct kineto_event event;
    bool is_in_arguments;
    const struct field *field; /* what the next value of the event sets */
    size_t input;              /* how many inputs of Input Dims have been closed */
    double elements;           /* of the innermost shape, or 0 once that is closed */
};

static bool is_key(const unsigned char *key, size_t length, const char *expected)
{
    return length == strlen(expected) && memcmp(key, expected, length) == 0;
}

static const struct field *find_field(const struct field *fields, size_t count,
                                      const unsigned char *key, size_t length)
{
    for (const struct field *field = fields; field < fields + count; field++) {
        if (field->key_length == length && (field->key[0] | 0x20) == (key[0] | 0x20) &&
            strncasecmp(field->key, (const char *)key, length) == 0)
            return field;
    }
    return NULL;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct parser *parser = context;
    struct trace_rank *rank = parser->kineto->rank;

    parser->kineto->stream.has_advanced = true;
    parser->config_member = CONFIG_OTHER;
    parser->field = NULL;
    parser->job_number = NULL;
    if (parser->depth == 1) {
        parser->section = is_key(key, length, "traceEvents")        ? SECTION_EVENTS
                          : is_key(key, length, "distributedInfo")  ? SECTION_JOB
                          : is_key(key, length, "host_name")        ? SECTION_HOST
                          : is_key(key, length, "deviceProperties") ? SECTION_DEVICES
                                                                    : SECTION_OTHER;
        parser->kineto->is_trace = parser->kineto->is_trace || parser->section == SECTION_EVENTS;
    } else if (parser->section == SECTION_JOB && parser->depth == 2) {
        parser->job_number = is_key(key, length, "rank")         ? &rank->number
                             : is_key(key, length, "world_size") ? &rank->job_ranks
                                                                 : NULL;
    } else if (parser->section == SECTION_JOB && parser->depth == CONFIG_DEPTH) {
        parser->config_member = is_key(key, length, "pg_name") ? CONFIG_NAME
                                : is_key(key, length, "ranks") ? CONFIG_RANKS
                                                               : CONFIG_OTHER;
    } else if (parser->section == SECTION_EVENTS && parser->depth == parser->event_depth) {
        parser->field = find_field(event_fields, COUNT_OF(event_fields), key, length);
        parser->is_in_arguments = parser->field && parser->field->type == FIELD_ARGUMENTS;
    } else if (parser->is_in_arguments && parser->depth == parser->event_depth + 1) {
        parser->field = find_field(argument_fields, COUNT_OF(argument_fields), key, length);
    }
    return true;
}

/* Old traces write a thread as "25772" or "stream 7". */
static int64_t parse_number(const char *text, size_t length)
{
    uint64_t number = 0;
    size_t i = 0;

    while (i < length && !isdigit((unsigned char)text[i])) {
        if (text[i++] == '-')
            return -1;
    }
    for (; i < length && isdigit((unsigned char)text[i]); i++)
        number = number * 10 + (uint64_t)(text[i] - '0');
    return (int64_t)(number & INT64_MAX);
}

/* Microseconds. strtod() would lose the nanoseconds of a date, and take half the reader's time. */
static int64_t parse_time(const char *text, size_t length)
{
    const size_t max_digits = 16;
    uint64_t ns = 0;
    size_t i = 0;

    for (; i < length && i < max_digits && isdigit((unsigned char)text[i]); i++)
        ns = ns * 10 + (uint64_t)(text[i] - '0') * 1000;
    if (i < length && text[i] == '.') {
        for (uint64_t scale = 100; ++i < length && isdigit((unsigned char)text[i]); scale /= 10)
            ns += (uint64_t)(text[i] - '0') * scale;
    }
    if (i == length)
        return ns < (uint64_t)LATEST_NS ? (int64_t)ns : -1;

    char copy[40];

    snprintf(copy, sizeof copy, "%.*s", (int)(length < sizeof copy ? length : sizeof copy), text);

    const double exact_ns = strtod(copy, NULL) * 1000;

    return exact_ns >= 0 && exact_ns < LATEST_NS ? llround(exact_ns) : -1;
}

static bool take_job_value(struct parser *parser, const char *text, size_t length)
{
    const int64_t number = parse_number(text, length);
    uint32_t *job_number = parser->job_number;

    parser->job_number = NULL;
    if (parser->config_member == CONFIG_NAME) {
        parser->config_key = random_mix_text(0, text, length);
        return true;
    }
    if (!job_number && parser->config_member != CONFIG_RANKS)
        return true;
    if (number > TRACE_MAX_RANKS)
        return error_set(parser->error, "too many ranks; the limit is %d", TRACE_MAX_RANKS);
    if (job_number)
        *job_number = number > 0 ? (uint32_t)number : 0;
    return job_number || number_list_add(&parser->config_ranks, (uint32_t)number, parser->error);
}

static void copy_text(char *member, size_t member_bytes, const char *text, size_t length)
{
    *(char *)mempcpy(member, text, length < member_bytes ? length : member_bytes - 1) = '\0';
}

static void take_type(struct kineto_event *event, const char *text, size_t length)
{
    char type[KINETO_TEXT_BYTES];

    /* Looking up the types of every operator would show. */
    if (event->type_count == KINETO_MAX_INPUTS ||
        (event->name[0] && strncmp(event->name, "nccl", strlen("nccl")) != 0))
        return;
    copy_text(type, sizeof type, text, length);
    event->element_bytes[event->type_count++] = kineto_element_bytes(type);
}

static int on_value(void *context, const char *text, size_t length)
{
    struct parser *parser = context;

    parser->kineto->stream.has_advanced = true;
    if (parser->section == SECTION_JOB)
        return take_job_value(parser, text, length);
    if (parser->section == SECTION_HOST)
        parser->kineto->rank->host = random_mix_text(0, text, length);
    if (!parser->field)
        return true;

    void *member = (char *)&parser->event + parser->field->offset;

    switch (parser->field->type) {
    case FIELD_DIMENSIONS:
        parser->elements *= fmax((double)parse_number(text, length), 0);
        return true;
    case FIELD_TYPES:
        take_type(&parser->event, text, length);
        return true;
    case FIELD_TIME:
        *(int64_t *)member = parse_time(text, length);
        break;
    case FIELD_NUMBER:
        *(int64_t *)member = parse_number(text, length);
        break;
    case FIELD_TEXT:
        copy_text(member, KINETO_TEXT_BYTES, text, length);
        break;
    case FIELD_LIST:
        copy_text(member, KINETO_LIST_BYTES, text, length);
        break;
    case FIELD_ARGUMENTS:
        break;
    }
    parser->field = NULL;
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_value(context, (const char *)text, length);
}

static int descend(struct parser *parser)
{
    parser->kineto->stream.has_advanced = true;
    return ++parser->depth <= MAX_DEPTH ||
           error_set(parser->error, "nested over %d levels deep", MAX_DEPTH);
}

static void start_event(struct parser *parser)
{
    struct kineto_event *event = &parser->event;

    /* Field by field: clearing the texts whole, for millions of events, would show. */
    event->start_ns = event->duration_ns = event->thread = event->correlation = -1;
    event->external_id = event->input_count = event->peer = event->root = -1;
    event->group_size = event->group_first = event->group_stride = -1;
    event->shape_count = event->type_count = 0;
    event->name[0] = event->category[0] = event->collective[0] = '\0';
    event->element_type[0] = event->xla_operation[0] = '\0';
    event->group_name[0] = event->group_description[0] = event->group_ranks[0] = '\0';
    event->input_splits[0] = '\0';
    parser->input = 0;
}

static int on_object_start(void *context)
{
    struct parser *parser = context;

    parser->field = NULL;
    if (parser->section == SECTION_EVENTS && parser->depth == parser->event_depth - 1)
        start_event(parser);
    if (parser->section == SECTION_DEVICES && parser->depth == 2)
        parser->kineto->rank->gpus_per_host++;
    return descend(parser);
}

static int on_object_end(void *context)
{
    struct parser *parser = context;

    parser->field = NULL;
    if (parser->section == SECTION_JOB && parser->depth == CONFIG_DEPTH &&
        !kineto_list_group(parser->kineto, parser->config_key, &parser->config_ranks,
                           parser->error))
        return false;
    if (parser->depth-- != parser->event_depth || parser->section != SECTION_EVENTS)
        return true;
    parser->is_in_arguments = false;
    return kineto_take_event(parser->kineto, &parser->event, parser->error);
}

static int on_array_start(void *context)
{
    struct parser *parser = context;

    if (parser->depth == 0) {
        parser->section = SECTION_EVENTS;
        parser->event_depth = 2;
    }
    parser->elements = 1;
    return descend(parser);
}

/* Input Dims has a shape for each input, or a list of shapes for a list of tensors. */
static int on_array_end(void *context)
{
    struct parser *parser = context;
    struct kineto_event *event = &parser->event;
    const int level = parser->depth-- - parser->event_depth - 1;

    if (!parser->field || parser->field->type != FIELD_DIMENSIONS || level < 2)
        return true;
    if (parser->input == event->shape_count && parser->input < KINETO_MAX_INPUTS)
        event->input_elements[event->shape_count++] = 0;
    event->input_elements[event->shape_count - 1] += parser->elements;
    parser->elements = 0;
    parser->input += level == 2;
    return true;
}

bool kineto_parse(struct kineto *kineto, struct source *source, struct error *error)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_value,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object_start,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array_start,
                                             .yajl_end_array = on_array_end};
    struct parser parser = {.kineto = kineto, .error = error, .event_depth = 3};

    kineto->stream.callbacks = &callbacks;
    kineto->stream.context = &parser;

    const bool ok = json_stream_read(&kineto->stream, source, error);

    kineto->stream.context = NULL;
    free(parser.config_ranks.items);
    return ok &&
           (kineto->is_trace ||
            error_set(error, "%s:1: JSON without traceEvents, so not a PyTorch profiler trace",
                      source->path));
}
