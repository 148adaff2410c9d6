/* `tactus why` */
#include "analysis/attribution/inquiry.h"
#include "analysis/attribution/store.h"
#include "cli/service.h"
#include "cli/tenant_name.h"
#include "cli/timestamp.h"
#include "cli/why_output.h"
#include "cli/why_timeline.h"
#include "common/base/units.h"
#include "common/rpc/control.h"

/* A wall clock that was out by more than this had the wrong date too. */
#define HALF_A_DAY_NS (SECOND_NS * 3600 * 12)

/* A scheduler that is reading its recordings is asked again so often, and for so long. */
#define REPEAT_NS (200 * MILLISECOND_NS)
#define PATIENCE_NS (600 * SECOND_NS)

/* A longer wait is worth a word. */
#define SILENT_REPEATS 10

struct question {
    struct request request;
    const char *at; /* or NULL */
    bool wants_json;
};

static bool print(const struct question *question, const struct explanation *explanation,
                  struct error *error)
{
    if (question->wants_json)
        return why_write_json(explanation, stdout, error);
    why_write_text(explanation, stdout);
    return true;
}

static bool await_explanation(struct control *control, const struct request *request,
                              struct explanation *explanation, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    bool is_too_soon;

    for (int repeats = 0; !control_explain(control, request, explanation, &is_too_soon, error);
         repeats++) {
        if (!is_too_soon || clock_now_ns() > deadline_ns)
            return false;
        if (repeats == SILENT_REPEATS)
            fputs("tactus: the scheduler is reading its recordings\n", stderr);
        clock_sleep_until(clock_now_ns() + REPEAT_NS);
    }
    return true;
}

static bool ask_scheduler(const char *endpoint, const char *keys, const struct question *question,
                          struct error *error)
{
    struct control *control = control_open(endpoint, keys, error);
    struct explanation explanation;
    const bool is_done = control &&
                         await_explanation(control, &question->request, &explanation, error) &&
                         print(question, &explanation, error);

    control_close(control);
    return is_done;
}

/*
 * Sets the request's time as the recording counts it, and gives what the wall clock showed beyond
 * that. It counts from the first collective: a rotated file's run may have begun days earlier.
 */
static bool resolve_time(struct question *question, const struct inquiry *inquiry, int64_t *skew_ns,
                         struct error *error)
{
    const int64_t first_ns = inquiry->first_ns;
    const int64_t first_skew_ns = wall_clock_skew_at(&inquiry->clock, first_ns);
    const bool is_length = question->request.ago_ns != 0;
    const bool was_behind = !is_length && first_skew_ns < 0 && first_skew_ns > -HALF_A_DAY_NS;
    int64_t *at_ns = &question->request.at_unix_ns;

    if (!timestamp_parse(question->at, TIMESTAMP_AFTER_START,
                         first_ns + (was_behind ? first_skew_ns : 0), at_ns, error))
        return error_wrap(error, "--at: ");
    if (is_length) {
        *skew_ns = wall_clock_skew_at(&inquiry->clock, *at_ns);
        return true;
    }
    *skew_ns = inquiry_skew_showing(inquiry, &question->request);
    *at_ns = clock_later(*at_ns - *skew_ns, 1);
    return true;
}

static bool answer(struct inquiry *inquiry, struct question *question, msgpack_zone *zone,
                   struct explanation *explanation, struct error *error)
{
    const bool has_time = question->at && inquiry->first_ns > 0;
    int64_t skew_ns = 0;

    if (has_time && !resolve_time(question, inquiry, &skew_ns, error))
        return false;
    if (!inquiry_explain(inquiry, &question->request, zone, explanation, error)) {
        /* The dates show the user a time that was misread, or that is in another file. */
        if (has_time)
            error_prepend(
                error, "it begins at %s, around %s: ",
                timestamp_format(inquiry->first_ns +
                                     wall_clock_skew_at(&inquiry->clock, inquiry->first_ns),
                                 true)
                    .text,
                timestamp_format(question->request.at_unix_ns + skew_ns, true).text);
        return archive_wrap(&inquiry->files, error);
    }
    wall_clock_shift(explanation, has_time ? skew_ns : inquiry_skew_at_end(inquiry, explanation));
    return true;
}

static bool ask_recordings(char **paths, size_t path_count, struct question *question,
                           struct error *error)
{
    struct inquiry inquiry = {.files = {(const char *const *)paths, path_count, NULL}};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct explanation explanation;
    const bool is_answered = (zone || error_no_memory(error)) && inquiry_open(&inquiry, error) &&
                             answer(&inquiry, question, zone, &explanation, error);

    notes_write(&inquiry.notes, "tactus: ", stderr);

    const bool is_done = is_answered && print(question, &explanation, error);

    inquiry_close(&inquiry);
    msgpack_zone_free(zone);
    return is_done;
}

/* For a recording, resolve_time() later parses `at` again, from the recording's start. */
static bool parse_times(const char *window, struct question *question, struct error *error)
{
    struct request *request = &question->request;

    if (question->at && !timestamp_parse(question->at, TIMESTAMP_BEFORE_NOW, clock_unix_ns(),
                                         &request->at_unix_ns, error))
        return error_wrap(error, "--at: ");
    if (question->at && timestamp_is_length(question->at, &request->ago_ns))
        request->ago_ns = clock_later(request->ago_ns, 1);
    if (!units_parse_time(window         ? window
                          : question->at ? "10s"
                                         : "1min",
                          &request->duration_ns, error))
        return error_wrap(error, "--window: ");
    return (request->duration_ns >= SECOND_NS && request->duration_ns <= STORE_MAX_WINDOW_NS) ||
           error_set(error, "--window: it must be from 1s to 2h");
}

static int run_why(const struct command *command, int argc, char **argv)
{
    char tenant_name[NAME_BYTES] = "";
    struct question question = {.request = {.command = REQUEST_WHY, .tenant = tenant_name}};
    const char *endpoint = NULL;
    const char *keys = NULL;
    const char *recording = NULL;
    const char *window = NULL;
    const char *tenant = NULL;
    const char *as_json = NULL;
    const char *timeline = NULL;
    const struct flag flags[] = {
        SCHEDULER_FLAG(endpoint),
        KEYS_FLAG(keys),
        {"recording", "FILE", "ask this in place of a scheduler", &recording},
        {"at", "TIME", "14:03, 2026-03-01T14:03:20Z, or 90s: ago, or into a recording",
         &question.at},
        {"window", "TIME", "how much to look at (default: 10s around --at, or the last 1min)",
         &window},
        {"tenant", "USER", "where several have a job of that name", &tenant},
        {"json", NULL, "print one JSON object", &as_json},
        {"timeline", NULL, "print each rank's latest collectives, as a trace for Perfetto",
         &timeline},
        {0},
    };
    struct operands operands;
    struct error error;

    command_parse(command, flags, argc, argv, &operands);
    if (operands.count == 0 || !*operands.words[0])
        return command_wrong_call(command, "give the name of one job");
    question.request.job = operands.words[0];
    /* The file of --recording takes the job's place, to stand with the others. */
    operands.words[0] = (char *)recording;

    const size_t path_count = (size_t)operands.count - !recording;

    if (path_count > 0 && endpoint)
        return command_wrong_call(command, "give recordings or --scheduler, not both");
    if (tenant && !tenant_name_parse(tenant, tenant_name, &error))
        return command_wrong_call(command, "--tenant: %s", error.text);
    if (timeline && (path_count > 0 || question.at || window))
        return command_wrong_call(command, "--timeline shows a running job as it is now, so it "
                                           "takes no recording, --at or --window");
    if (timeline)
        return why_timeline(service_endpoint(command, endpoint), keys, question.request, &error)
                   ? EXIT_SUCCESS
                   : command_failed(&error);
    if (!parse_times(window, &question, &error))
        return command_wrong_call(command, "%s", error.text);
    question.wants_json = as_json != NULL;

    const bool is_done =
        path_count > 0
            ? ask_recordings(operands.words + !recording, path_count, &question, &error)
            : ask_scheduler(service_endpoint(command, endpoint), keys, &question, &error);

    return is_done ? EXIT_SUCCESS : command_failed(&error);
}

const struct command why_command = {
    .name = "why",
    .usage = "JOB [--scheduler ENDPOINT | [--recording] FILE...] [--at TIME] [FLAGS]",
    .summary = "Say what has stalled or slowed a job, and by how much",
    .run = run_why,
};
