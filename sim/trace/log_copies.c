/*
 * Lines that a file holds twice, as after tee or cat. Equal lines alone prove nothing: the calls of
 * a group share an opCount, and it stays 0 within one host and in NCCL 2.8. But it never goes back,
 * NCCL writes each init line once, and a launcher labels all of a process's lines or none.
 */
#include "common/base/array.h"
#include "sim/trace/log_steps.h"

#include <stdlib.h>

/* Of the calls with a label and those without, the fewer are a copy only from this share on. */
#define MIN_COPIED_SHARE 0.9

/* Rows of equal calls. Fewer rows than this may all be of even length by chance. */
#define MIN_DOUBLED_ROWS 4

/* The indices of a communicator's calls so far, plus 1. */
struct reach {
    size_t first;
    size_t last;
};

static bool are_equal(const struct logged_call *a, const struct logged_call *b)
{
    return a->communicator == b->communicator && a->launch == b->launch &&
           a->operation == b->operation && a->bytes == b->bytes && a->peer == b->peer &&
           a->buffer == b->buffer;
}

/* Where the labelled lines and the bare ones tell the same calls, keeps those that tell more. */
static bool drop_second_stream(struct logged_process *process)
{
    struct logged_call *calls = process->calls;
    size_t bare_count = 0;
    size_t matched_count = 0;
    size_t kept = 0;

    for (size_t i = 0; i < process->call_count; i++)
        bare_count += calls[i].is_bare;

    const bool keeps_bare = 2 * bare_count > process->call_count;
    const size_t count = keeps_bare ? bare_count : process->call_count - bare_count;

    for (size_t i = 0, next = 0; i < process->call_count; i++) {
        if (calls[i].is_bare == keeps_bare)
            continue;
        while (next < process->call_count &&
               (calls[next].is_bare != keeps_bare || !are_equal(&calls[next], &calls[i])))
            next++;
        matched_count += next++ < process->call_count;
    }
    if (matched_count < 2 || (double)matched_count + 1 < MIN_COPIED_SHARE * (double)count)
        return false;
    for (size_t i = 0; i < process->call_count; i++) {
        if (calls[i].is_bare == keeps_bare)
            calls[kept++] = calls[i];
    }
    process->call_count = kept;
    return true;
}

/* How many rows of equal calls there are, if only the first and the last are of odd length. Or 0.
 */
static size_t count_doubled_rows(const struct logged_process *process)
{
    size_t count = 0;

    for (size_t first = 0, end = 0; first < process->call_count; first = end, count++) {
        while (end < process->call_count && are_equal(&process->calls[first], &process->calls[end]))
            end++;
        if ((end - first) % 2 != 0 && first > 0 && end < process->call_count)
            return 0;
    }
    return count;
}

/* Where an init line came twice before any call, and each call comes twice in a row. */
static bool drop_doubles(struct logged_process *process)
{
    struct logged_call *calls = process->calls;
    size_t kept = 0;

    if (!calls->starts_again || count_doubled_rows(process) == 0)
        return false;
    for (size_t i = 0; i < process->call_count; i++) {
        const bool is_double = i + 1 < process->call_count && are_equal(&calls[i], &calls[i + 1]);

        i += is_double;
        calls[kept++] = calls[is_double && calls[i].time_ns < 0 ? i - 1 : i];
    }
    process->call_count = kept;
    return true;
}

/* Without init lines, a copy shows where opCount or the time goes back to the start. */
static void find_starts(struct logged_process *process, struct reach *reaches, bool *goes_back)
{
    struct logged_call *calls = process->calls;

    for (size_t i = 0; i < process->call_count; i++) {
        struct reach *reach = &reaches[calls[i].communicator];
        const bool is_back = reach->last > 0 && !process->reuses_address &&
                             calls[i].launch < calls[reach->last - 1].launch;

        if (is_back && are_equal(&calls[i], &calls[reach->first - 1]))
            calls[i + 1 - reach->first].starts_again = true;
        else
            *goes_back = *goes_back || is_back;
        if (i > 0 && calls[i].time_ns == calls->time_ns &&
            calls[i].time_ns < calls[i - 1].time_ns && calls->time_ns >= 0)
            calls[i].starts_again = true;
        *reach = (struct reach){reach->first > 0 ? reach->first : i + 1, i + 1};
    }
}

/* From each new start, drops the calls for as long as they repeat those from the first. */
static void drop_joined_copies(struct logged_process *process)
{
    struct logged_call *calls = process->calls;
    size_t kept = 0;
    size_t next = 0;
    size_t end = 0;

    for (size_t i = 0; i < process->call_count; i++) {
        if (calls[i].starts_again) {
            next = 0;
            end = kept;
        }
        if (next < end && are_equal(&calls[next++], &calls[i]))
            continue;
        end = 0;
        calls[kept++] = calls[i];
    }
    process->call_count = kept;
}

static bool drop_copies(const struct trace *trace, struct logged_process *process)
{
    struct reach *reaches = array_create(process->communicator_count, sizeof *reaches);
    bool goes_back = false;

    if (!reaches)
        return false;
    if (!drop_second_stream(process) && !drop_doubles(process)) {
        find_starts(process, reaches, &goes_back);
        drop_joined_copies(process);
    }
    free(reaches);
    if (goes_back)
        notes_add(trace->notes,
                  "%s: opCount goes back, as where lines are out of order or logs that overlap are "
                  "joined: took each line as a call, in the file's order",
                  trace->path);
    if (count_doubled_rows(process) >= MIN_DOUBLED_ROWS)
        notes_add(trace->notes,
                  "%s has each call twice in a row, with one opCount: counted both, as NCCL logs "
                  "a group of calls so; if the lines were written twice, remove the copies",
                  trace->path);
    return true;
}

bool log_drop_copies(struct trace *trace, struct error *error)
{
    const struct call_log *log = trace->log;
    size_t dropped_count = 0;

    /* Inspector numbers its records, so its reader knows a copy. */
    for (size_t i = 0; !log->is_grouped && i < log->process_count; i++) {
        const size_t count = log->processes[i]->call_count;

        if (count > 0 && !drop_copies(trace, log->processes[i]))
            return error_no_memory(error);
        dropped_count += count - log->processes[i]->call_count;
    }
    if (dropped_count > 0)
        notes_add(trace->notes, "%s: skipped %zu lines of calls that it holds more than once",
                  trace->path, dropped_count);
    return true;
}
