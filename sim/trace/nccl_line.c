#include "sim/trace/nccl_line.h"

#include "common/base/random.h"
#include "sim/trace/line_prefix.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK " NCCL INFO "
#define TRACE_MARK " NCCL TRACE "

/* What NCCL writes after the mark is shorter, even from RCCL. */
#define LONGEST_MESSAGE_BYTES 400

void nccl_line_strip_colours(char *text)
{
    char *out = strchr(text, '\033');

    if (!out)
        return;
    for (const char *in = out; *in;) {
        if (in[0] != '\033' || in[1] != '[') {
            *out++ = *in++;
            continue;
        }
        in += 2 + strspn(in + 2, "0123456789;?");
        in += *in != '\0';
    }
    *out = '\0';
}

/* The number after the label, or -1. Base 0 reads pointers too. */
static int64_t number_after(const char *message, const char *label)
{
    const char *found = strstr(message, label);

    if (!found || !isdigit((unsigned char)found[strlen(label)]))
        return -1;
    return (int64_t)(strtoull(found + strlen(label), NULL, 0) & INT64_MAX);
}

/* Steps back over digits and then over the separator before them. */
static bool number_before(const char *start, const char **end, const char *separator,
                          int64_t *number)
{
    const size_t length = strlen(separator);
    const char *digits = *end;

    while (digits > start && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits == *end || (size_t)(digits - start) < length ||
        strncmp(digits - length, separator, length) != 0)
        return false;
    *number = strtoll(digits, NULL, 10);
    *end = digits - length;
    return true;
}

/* "HOST:PID:TID [DEVICE]", read backwards from the mark. Gives where it starts. */
static const char *read_origin(const char *start, const char *mark, struct log_record *record)
{
    const char *end = mark > start && mark[-1] == ']' ? mark - 1 : start;
    int64_t thread;

    if (!number_before(start, &end, " [", &record->device) ||
        !number_before(start, &end, ":", &thread) || !number_before(start, &end, ":", &record->pid))
        return mark;

    const char *host = end;

    while (host > start && end - host < (long)sizeof record->host - 1 &&
           (isalnum((unsigned char)host[-1]) || strchr("._-", host[-1])))
        host--;
    host = line_skip_time(start, host);
    memcpy(record->host, host, (size_t)(end - host));
    return host;
}

static void read_call(const char *message, size_t name_length, struct nccl_line *line)
{
    struct log_record *record = &line->record;
    const char *launch = message + name_length + strlen(": opCount");
    char operation[24];

    snprintf(operation, sizeof operation, "%.*s", (int)name_length, message);
    record->operation = log_operation_of(operation);
    record->launch = (int64_t)(strtoull(launch, NULL, 16) & INT64_MAX);
    record->buffer = number_after(message, " sendbuff ");
    record->peer = number_after(message, " root ");
    record->size = number_after(message, " [nranks=");
    line->count = number_after(message, " count ");
    line->datatype = number_after(message, " datatype ");

    const char *bracket = strstr(message, " [nranks=");
    /* Before NCCL 2.4 there is no count of ranks. */
    const bool is_whole =
        bracket ? strchr(bracket, ']') != NULL : strstr(message, " stream") != NULL;

    line->is_broken = !is_whole || line->count < 0 || line->datatype < 0 || record->address < 0;
}

/* The communicators that one split makes differ in their colour. */
static void read_id(const char *message, struct log_record *record)
{
    const char *colour = strstr(message, " color ");
    const int64_t split =
        clock_later(number_after(message, " splitCount "), number_after(message, " childCount "));

    record->id = number_after(message, " commId ");
    if (!colour)
        return;
    record->parent = number_after(message, " parent ");
    record->id = (int64_t)(random_mix(random_mix((uint64_t)record->id, (uint64_t)split),
                                      strtoull(colour + strlen(" color "), NULL, 10)) >>
                           1);
}

static bool read_message(const char *message, struct nccl_line *line)
{
    const size_t name_length = strcspn(message, ": ");
    struct log_record *record = &line->record;

    record->address = number_after(message, "comm ");
    if (strncmp(message + name_length, ": opCount", 9) == 0) {
        read_call(message, name_length, line);
        return true;
    }
    record->type =
        strstr(message, "- Destroy") || strstr(message, "- Abort") ? RECORD_END : RECORD_INIT;
    record->init_line = strstr(message, "- Init START")      ? INIT_START
                        : strstr(message, "- Init COMPLETE") ? INIT_COMPLETE
                                                             : 0;
    record->place = number_after(message, " rank ");
    record->device = number_after(message, " cudaDev ");
    record->gpu = number_after(message, " nvmlDev ");
    record->host_count = number_after(message, " nNodes ");
    record->local_ranks = number_after(message, " localRanks ");
    record->size = number_after(message, record->local_ranks > 0 ? " nRanks " : " nranks ");
    read_id(message, record);
    return record->address >= 0 && record->size > 0 &&
           (record->local_ranks > 0 || record->device >= 0);
}

/* A container's log in JSON has the time after the message. */
static struct line_time time_of(const char *prefix, const char *origin, const char *message)
{
    const char *member = strstr(message, "\"time\":\"");
    const struct line_time time = line_time(prefix, (size_t)(origin - prefix));

    return time.ns < 0 && member ? line_time(member, strlen(member)) : time;
}

/* The milliseconds and the function stand between a TRACE line's origin and its mark. */
static bool read_trace_line(const char *prefix, const char *mark, struct log_record *record)
{
    for (int i = 0; mark && i < 2; i++)
        mark = memrchr(prefix, ' ', (size_t)(mark - prefix));

    const double ns = mark ? strtod(mark, NULL) * (double)MILLISECOND_NS : 0;

    record->type = RECORD_CLOCK;
    record->time_ns = ns > 0 && ns < (double)TRACE_LONGEST_NS ? (int64_t)ns : -1;
    if (record->time_ns < 0)
        return false;
    record->label = line_label(prefix, (size_t)(read_origin(prefix, mark, record) - prefix));
    return record->pid >= 0;
}

static bool read_info_line(const char *prefix, const char *mark, struct nccl_line *line)
{
    const char *origin = read_origin(prefix, mark, &line->record);
    const char *start = mark + strlen(MARK);
    char message[LONGEST_MESSAGE_BYTES];
    const size_t length = strnlen(start, sizeof message - 1);
    const char *next = memmem(start, length, MARK, strlen(MARK));

    *(char *)mempcpy(message, start, next ? (size_t)(next - start) : length) = '\0';
    if (!read_message(message, line))
        return false;

    const struct line_time time = time_of(prefix, origin, message);

    line->record.time_ns = time.ns;
    line->tick_ns = time.tick_ns;
    line->record.label = line_label(prefix, (size_t)(origin - prefix));
    return true;
}

bool nccl_line_next(const char *start, const char **text, struct nccl_line *line)
{
    const char *prefix = *text;

    for (const char *mark = prefix; (mark = strstr(mark, " NCCL ")); mark++) {
        const bool is_info = strncmp(mark, MARK, strlen(MARK)) == 0;

        if (!is_info && strncmp(mark, TRACE_MARK, strlen(TRACE_MARK)) != 0)
            continue;
        *line = (struct nccl_line){.record = log_record_unknown};
        *text = mark + strlen(MARK);
        if (is_info ? read_info_line(prefix, mark, line)
                    : read_trace_line(prefix, mark, &line->record)) {
            line->record.label = prefix == start ? line->record.label : -1;
            line->record.is_bare = prefix == start && line->record.label < 0;
            return true;
        }
        prefix = *text;
        mark = prefix - 1;
    }
    return false;
}
