#include "cli/timeline_trace.h"

#include "cli/health_output.h"
#include "cli/timeline_rows.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A launch that claims to be older is shown as this old. */
#define MAX_AGE_NS (SECOND_NS * 3600 * 24 * 365)

/* Times are whole microseconds of the scheduler's clock, so that no rounding overlaps slices. */
struct trace {
    struct json json;
    int64_t from_us;
    int64_t to_us;
    uint64_t process; /* that events go to */
    uint64_t thread;  /* likewise */
    uint64_t last_id; /* of either, since viewers take them for a system's own */
};

static int64_t before_us(int64_t time_ns, int64_t age_ns)
{
    return (time_ns - clock_earlier(age_ns, MAX_AGE_NS)) / MICROSECOND_NS;
}

static int64_t fault_began_us(const struct timeline_part *head)
{
    return before_us(head->asked_ns, (int64_t)fmin(head->health.since_s * SECOND_NS, MAX_AGE_NS));
}

static void measure(struct trace *trace, const struct timeline_part *head,
                    const struct timeline_rows *rows)
{
    trace->from_us = trace->to_us = before_us(head->asked_ns, 0);
    for (size_t i = 0; i < rows->count; i++) {
        const struct timeline_track *track = rows->items[i].track;

        trace->to_us = clock_later(trace->to_us, before_us(track->read_ns, 0));
        if (track->report.launch_list_count > 0)
            trace->from_us = clock_earlier(
                trace->from_us, before_us(track->read_ns, track->report.launches[0].age_ns));
    }
}

/* Leaves its arguments open, for close_event(). */
static void open_event(struct trace *trace, const char *phase, const char *name, int64_t from_us,
                       int64_t to_us)
{
    struct json *json = &trace->json;

    json_open_object(json, NULL);
    json_string(json, "ph", phase);
    json_string(json, "name", name);
    json_count(json, "pid", trace->process);
    json_count(json, "tid", trace->thread);
    if (*phase == 'X') {
        json_count(json, "ts", (uint64_t)(from_us - trace->from_us));
        json_count(json, "dur", (uint64_t)clock_later(to_us - from_us, 1));
    }
    json_open_object(json, "args");
}

static void close_event(struct trace *trace)
{
    json_close_object(&trace->json);
    json_close_object(&trace->json);
}

static void label(struct trace *trace, const char *name_key, const char *order_key,
                  const char *name)
{
    open_event(trace, "M", name_key, 0, 0);
    json_string(&trace->json, "name", name);
    close_event(trace);
    open_event(trace, "M", order_key, 0, 0);
    json_count(&trace->json, "sort_index", trace->last_id);
    close_event(trace);
}

static void begin_process(struct trace *trace, const char *name)
{
    trace->process = trace->thread = ++trace->last_id;
    label(trace, "process_name", "process_sort_index", name);
}

static void begin_thread(struct trace *trace, const char *name)
{
    trace->thread = ++trace->last_id;
    label(trace, "thread_name", "thread_sort_index", name);
}

/* A slice as long as the trace, because viewers hide a track that has none. */
static void write_banner(struct trace *trace, const char *text)
{
    open_event(trace, "X", text, trace->from_us, trace->to_us);
    close_event(trace);
}

static void write_note(struct trace *trace, FILE *notes, const char *text)
{
    begin_thread(trace, "note");
    write_banner(trace, text);
    fprintf(notes, "tactus: %s\n", text);
}

static void write_notes(struct trace *trace, const struct timeline_part *head,
                        const struct timeline_rows *rows, FILE *notes)
{
    if (head->max_launches < TIMELINE_TRACK_LAUNCHES)
        write_note(trace, notes,
                   text_format("the job is large, so each track has only its last %" PRIu32
                               " launches",
                               head->max_launches)
                       .text);
    if (head->omitted_tracks > 0)
        write_note(trace, notes,
                   text_format("tracks that found no room: %" PRIu64, head->omitted_tracks).text);
    if (rows->unknown_count > 0)
        write_note(trace, notes,
                   text_format("tracks that are unknown, because their agents did not answer: %zu",
                               rows->unknown_count)
                       .text);
    if (rows->absent_count > 0 && head->omitted_tracks == 0)
        write_note(trace, notes,
                   text_format("tracks that are missing, because their ranks have ended or are "
                               "not reported: %" PRIu64,
                               rows->absent_count)
                       .text);
}

static void write_health(struct trace *trace, const struct timeline_part *head)
{
    const struct health *health = &head->health;
    const char *state = health_state_code(health_state_of(health->cause));

    begin_thread(trace, "health");
    if (health->cause == HEALTH_NO_CAUSE)
        open_event(trace, "X", state, trace->from_us, trace->to_us);
    else
        open_event(trace, "X", text_format("%s: %s", state, health->text).text,
                   clock_later(fault_began_us(head), trace->from_us), trace->to_us);
    health_write_json(&trace->json, health);
    close_event(trace);
}

static void write_job(struct trace *trace, const struct timeline_part *head,
                      const struct timeline_rows *rows, FILE *notes)
{
    const struct health *health = &head->health;

    begin_process(trace, text_format("job %s of tenant %s", head->job, head->tenant).text);
    write_health(trace, head);
    begin_thread(trace, "legend");
    write_banner(trace, "a slice lasts from a launch on the CPU until the rank's next launch; "
                        "it is not the collective's duration");
    write_notes(trace, head, rows, notes);
    for (size_t i = 0; i < health->rank_count && i < HEALTH_MAX_NAMED; i++) {
        if (rows->has_culprit[i])
            continue;
        begin_thread(trace, text_format("CULPRIT rank %" PRIu32 " on %s", health->ranks[i].rank,
                                        health->ranks[i].host)
                                .text);
        write_banner(trace, health->cause == HEALTH_GONE
                                ? "its launches are unknown: its process has ended"
                                : "its launches are unknown");
    }
}

static void write_launch(struct trace *trace, const struct report_track *report, size_t index,
                         int64_t from_us, int64_t to_us)
{
    const uint64_t shape = report->launches[index].shape;
    const uint64_t number = report->launch_count - report->launch_list_count + index + 1;
    const char *kind =
        launch_kind(shape) < COLLECTIVE_KINDS ? collective_name(launch_kind(shape)) : "collective";
    const bool is_latest = number == report->launch_count;
    char name[128];

    snprintf(name, sizeof name, "%s #%" PRIu64 ", %s%s", kind, number,
             units_bytes((double)launch_bytes(shape)).text, is_latest ? " (latest)" : "");
    open_event(trace, "X", name, from_us, to_us);
    json_count(&trace->json, "number", number);
    json_count(&trace->json, "bytes", launch_bytes(shape));
    if (is_latest && report->pid != 0)
        json_count(&trace->json, "pid", report->pid);
    if (is_latest && *report->gpu)
        json_string(&trace->json, "gpu", report->gpu);
    close_event(trace);
}

/* Each begins after the one before, whatever times the process has written. */
static void write_launches(struct trace *trace, const struct timeline_track *track)
{
    const struct report_track *report = &track->report;
    int64_t from_us = before_us(track->read_ns, report->launches[0].age_ns);

    for (size_t i = 0; i < report->launch_list_count; i++) {
        const int64_t next_age_ns =
            i + 1 < report->launch_list_count ? report->launches[i + 1].age_ns : 0;
        const int64_t to_us = clock_later(before_us(track->read_ns, next_age_ns), from_us + 1);

        write_launch(trace, report, i, from_us, to_us);
        from_us = to_us;
    }
}

static void write_row(struct trace *trace, const struct timeline_row *row)
{
    const struct timeline_track *track = row->track;
    char name[128];
    int length = 0;

    /* Only its agent knows which ranks of a host's communicators are one. */
    if (!track->is_unknown)
        length = snprintf(name, sizeof name, "%srank %" PRIu32 ", ",
                          row->is_culprit ? "CULPRIT " : "", row->rank);
    snprintf(name + length, sizeof name - (size_t)length,
             "comm %" PRIu32 " (%" PRIu32 " of %" PRIu32 ")", row->communicator, track->report.rank,
             track->size);
    begin_thread(trace, name);
    if (track->is_unknown)
        write_banner(trace, "unknown: its agent did not answer");
    else if (track->report.launch_list_count == 0)
        write_banner(trace, "no launch is known");
    else
        write_launches(trace, track);
}

static void write_hosts(struct trace *trace, const struct timeline_rows *rows)
{
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        const char *host = rows->items[first].track->host;
        bool has_culprit = false;

        for (; end < rows->count && strcmp(rows->items[end].track->host, host) == 0; end++)
            has_culprit |= rows->items[end].is_culprit;
        begin_process(trace, text_format("%s%s", *host ? host : "hosts whose agents have gone",
                                         has_culprit ? " (CULPRIT)" : "")
                                 .text);
        for (size_t i = first; i < end; i++)
            write_row(trace, &rows->items[i]);
    }
}

bool timeline_trace_write(const struct timeline_part *head, const struct timeline_track *tracks,
                          size_t track_count, FILE *stream, FILE *notes, struct error *error)
{
    struct timeline_rows rows;
    struct trace trace = {0};

    if (!timeline_rows_build(&rows, &head->health, tracks, track_count, error))
        return false;
    measure(&trace, head, &rows);
    json_start(&trace.json, stream);
    json_open_array(&trace.json, "traceEvents");
    write_job(&trace, head, &rows, notes);
    write_hosts(&trace, &rows);
    json_close_array(&trace.json);
    free(rows.items);
    return json_finish(&trace.json, error);
}
