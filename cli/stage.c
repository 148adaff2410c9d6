/* `tactus stage` */
#include "cli/transfer_flags.h"
#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/name.h"
#include "common/base/units.h"
#include "stage/filesystem.h"
#include "stage/list.h"
#include "stage/staging.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A terminal's line is redrawn. A log gets a line after a second, and then ever fewer. */
#define REDRAW_NS (200 * MILLISECOND_NS)
#define LONGEST_SILENCE_NS (60 * SECOND_NS)

/* A run held to 1 Mbit/s still writes a block in this time. Passing one wastes only work. */
#define PATIENCE_NS (10 * SECOND_NS)

struct display {
    const char *destination;
    int64_t started_ns;
    int64_t due_ns;
    bool is_terminal;
    bool is_drawn;
};

static void erase(struct display *display)
{
    if (display->is_drawn)
        fputs("\r\033[K", stderr);
    display->is_drawn = false;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void show_progress(void *context, const struct staging_tally *tally)
{
    struct display *display = context;
    const int64_t now_ns = clock_now_ns();
    const int64_t elapsed_ns = now_ns - display->started_ns;
    const uint64_t files = tally->copied_files + tally->current_files;
    const double bytes = (double)(tally->moved_bytes + tally->compared_bytes);

    if (now_ns < display->due_ns)
        return;
    erase(display);
    fprintf(stderr, "%s%s%s at %s, %" PRIu64 " file%s ready%s", units_bytes(bytes).text,
            tally->planned_bytes > 0 ? " of " : "",
            tally->planned_bytes > 0 ? units_bytes((double)tally->planned_bytes).text : "",
            units_rate(8 * bytes / clock_seconds(elapsed_ns)).text, files, plural(files),
            display->is_terminal ? "" : "\n");
    display->is_drawn = display->is_terminal;
    display->due_ns =
        now_ns + (display->is_terminal ? REDRAW_NS : clock_earlier(elapsed_ns, LONGEST_SILENCE_NS));
}

static void show_line(struct display *display, char *line)
{
    name_make_printable(line);
    erase(display);
    fprintf(stderr, "tactus: %s\n", line);
}

static void show_fault(void *context, const char *path, const char *reason)
{
    char line[PATH_MAX + 2 * sizeof(struct error)];

    snprintf(line, sizeof line, "%.*s was not copied: %s", PATH_MAX, path, reason);
    show_line(context, line);
}

static void show_wait(void *context, const struct staging_wait *wait)
{
    static const char *const states[] = {
        [HOLDER_RUNNING] = "is running; waiting for it",
        [HOLDER_STOPPED] = "is stopped; copying without it",
        [HOLDER_STALLED] = "has stalled; copying without it",
    };
    struct display *display = context;
    char holder[64] = "a process on another host or in another container";
    char line[3 * PATH_MAX];

    if (wait->pid > 0)
        snprintf(holder, sizeof holder, "process %d", wait->pid);
    snprintf(line, sizeof line, "%s/%s is being copied by %s, which %s", display->destination,
             wait->path, holder, states[wait->state]);
    show_line(display, line);
}

static void show_result(const struct staging_tally *tally, int64_t elapsed_ns)
{
    printf("Copied %" PRIu64 " file%s, %s in %s", tally->copied_files, plural(tally->copied_files),
           units_bytes((double)tally->moved_bytes).text,
           units_time(clock_seconds(elapsed_ns)).text);
    if (tally->resumed_bytes > 0)
        printf(", resuming after %s", units_bytes((double)tally->resumed_bytes).text);
    if (tally->compared_bytes > 0)
        printf(", and read %s to compare", units_bytes((double)tally->compared_bytes).text);
    printf("; %" PRIu64 " up to date; %" PRIu64 " not copied\n", tally->current_files,
           tally->faults);
    if (tally->listed_folders > 0)
        fprintf(stderr,
                "tactus: the list names %" PRIu64 " folder%s; of what a folder holds, only "
                "what is listed is copied\n",
                tally->listed_folders, plural(tally->listed_folders));
}

/* What is unfinished stays for the next run, as after any other kill. */
static void die_of(int number)
{
    static const char text[] =
        "\ntactus: stopped before all was copied; run the same command again to resume\n";

    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    signal(number, SIG_DFL);
    raise(number);
}

static void prepare_process(void)
{
    static const int stops[] = {SIGHUP, SIGINT, SIGTERM};

    /* Small files stay open while they wait for the disk together. */
    command_allow_max_descriptors();
    /* Neither one file that is too large nor losing the reader of the log should stop the rest. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction before;

        if (sigaction(stops[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            signal(stops[i], die_of);
    }
}

static int stage(struct staging_options options, const struct transfer_plan *plan, bool is_quiet)
{
    struct display display = {.destination = options.destination,
                              .started_ns = clock_now_ns(),
                              .is_terminal = isatty(STDERR_FILENO)};
    struct staging_tally tally;
    struct error error;

    display.due_ns =
        is_quiet ? NEVER_NS : display.started_ns + (display.is_terminal ? REDRAW_NS : SECOND_NS);
    options.deadline_ns = plan->within_ns > 0 ? display.started_ns + plan->within_ns : NEVER_NS;
    options.context = &display;
    options.on_fault = show_fault;
    options.on_progress = show_progress;
    options.on_wait = show_wait;
    prepare_process();

    const bool is_done = staging_run(&options, &tally, &error);

    erase(&display);
    if (!is_done)
        return command_failed(&error);
    if (!is_quiet)
        show_result(&tally, clock_now_ns() - display.started_ns);
    transfer_flags_remark_if_late(plan, display.started_ns);
    return tally.faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_stage(const struct command *command, int argc, char **argv)
{
    struct transfer_flags given = {0};
    const char *list = NULL;
    const char *trust_times = NULL;
    const char *quiet = NULL;
    const struct flag flags[] = {
        TRANSFER_FLAGS(given, "by the file systems"),
        {"list", "FILE", "copy only these files, in this order; - is standard input", &list},
        {"trust-times", NULL, "skip, unread, a copy that has its source's size and time",
         &trust_times},
        {"quiet", NULL, "print only what went wrong, and who is waited for", &quiet},
        {0},
    };
    struct operands operands;

    command_parse(command, flags, argc, argv, &operands);
    /* An unset variable in a script must not stand for the working folder. */
    if (operands.count != 2 || !*operands.words[0] || !*operands.words[1])
        return command_wrong_call(command, "give a SOURCE and a DESTINATION");

    const struct transfer_plan plan = transfer_flags_apply(command, &given);
    struct staging_options options = {
        .source = operands.words[0],
        .destination = operands.words[1],
        .list = list && strcmp(list, "-") == 0 ? "/dev/stdin" : list,
        .peer = given.peer,
        .direction = plan.direction,
        .patience_ns = PATIENCE_NS,
        .trusts_times = trust_times != NULL,
    };

    if (options.list && given.by && !list_can_be_read_twice(options.list))
        return command_wrong_call(command, "--by reads the list twice, so it must be a file");
    if (!given.direction)
        options.direction = filesystem_guess_direction(options.source, options.destination);
    return stage(options, &plan, quiet);
}

const struct command stage_command = {
    .name = "stage",
    .usage = "SOURCE DESTINATION --peer HOST [--list FILE] [FLAGS]",
    .summary = "Warm a local disk from shared storage, or drain a checkpoint to it",
    .details =
        "Copies what the folder SOURCE holds, or that one file, into the folder DESTINATION,\n"
        "between the jobs' collectives. A file gets its name only when it is whole, on disk and\n"
        "verified. Run it again to resume: a copy that has its source's content is kept. Each\n"
        "file that was not copied is named, and the exit status is then 1.",
    .run = run_stage,
};
