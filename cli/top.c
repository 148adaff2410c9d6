/* `tactus top` */
#include "cli/service.h"
#include "cli/timestamp.h"
#include "cli/top_tables.h"
#include "common/base/units.h"
#include "common/rpc/control.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (100 * MILLISECOND_NS)
#define REDRAW_MS 100

/* The rows that hot links get when jobs could fill the screen, or that a snapshot gives them. */
#define LINK_PART 3
#define SNAPSHOT_LINK_ROWS 11

/* A scheduler that has gone takes seconds not to answer, so another thread asks it. */
struct watch {
    struct control *control;
    int64_t interval_ns;

    pthread_mutex_t lock;
    struct top_tables tables;
    int64_t answered_unix_ns; /* 0 until it has */
    struct error fault;       /* of the latest question, or "" */
};

static bool ask(struct watch *watch)
{
    struct error fault = {""};
    struct status status;
    bool is_answered = control_status(watch->control, &status, &fault);

    pthread_mutex_lock(&watch->lock);
    is_answered = is_answered && (top_tables_update(&watch->tables, &status, clock_now_ns()) ||
                                  error_no_memory(&fault));
    if (is_answered)
        watch->answered_unix_ns = clock_unix_ns();
    watch->fault = is_answered ? (struct error){""} : fault;
    pthread_mutex_unlock(&watch->lock);
    return is_answered;
}

static void *ask_for_ever(void *argument)
{
    struct watch *watch = argument;

    for (;;) {
        const int64_t due_ns = clock_now_ns() + watch->interval_ns;

        ask(watch);
        clock_sleep_until(due_ns);
    }
    return NULL;
}

static void draw_line(int row, int attributes, const char *text)
{
    char fitted[2048];

    top_tables_fit(text, COLS, fitted, sizeof fitted);
    attrset(attributes);
    mvaddstr(row, 0, fitted);
}

/* Draws the heading, and below it the lines from the `first`. */
static void draw_table(const struct top_table *table, int row, int rows, size_t first,
                       bool is_stale)
{
    for (int i = 0; i < rows && first + (size_t)i < table->count; i++) {
        const struct top_line *line = &table->lines[i == 0 ? 0 : first + (size_t)i];
        const int emphasis = line->is_notable ? A_BOLD : A_NORMAL;

        draw_line(row + i, i == 0 ? (int)A_REVERSE : is_stale ? (int)A_DIM : emphasis, line->text);
    }
}

static int clamp(int value, int low, int high)
{
    return value > high ? (high < low ? low : high) : value < low ? low : value;
}

static void draw(const struct watch *watch, int *scrolled)
{
    const struct top_tables *tables = &watch->tables;
    const bool is_stale = watch->fault.text[0] != '\0';
    const int rows = LINES - 4; /* less the summary, the fault, a gap and the keys */
    const int job_count = (int)tables->jobs.count;
    const int job_rows =
        clamp(rows - clamp((int)tables->links.count, 0, rows / LINK_PART), 0, job_count);
    char line[512] = "Asking the scheduler...";

    *scrolled = clamp(*scrolled, 0, job_count - job_rows);
    erase();
    if (watch->answered_unix_ns > 0)
        snprintf(line, sizeof line, "%s%s  %s", is_stale ? "As of " : "",
                 timestamp_format(watch->answered_unix_ns, false).text, tables->summary);
    draw_line(0, A_NORMAL, line);
    draw_line(1, A_BOLD, watch->fault.text);
    draw_table(&tables->jobs, 2, job_rows, (size_t)*scrolled, is_stale);
    draw_table(&tables->links, 3 + job_rows, rows - job_rows, 0, is_stale);
    if (job_rows > 1 && job_rows < job_count)
        snprintf(line, sizeof line, "q quits. Arrows scroll: jobs %d to %d of %d.", *scrolled + 1,
                 *scrolled + job_rows - 1, job_count - 1);
    else
        snprintf(line, sizeof line, "q quits. `tactus why JOB` explains a slowdown.");
    if (LINES > 2)
        draw_line(LINES - 1, A_DIM, line);
}

static int scroll_step(int key)
{
    if (key == KEY_DOWN || key == KEY_UP)
        return key == KEY_DOWN ? 1 : -1;
    if (key == KEY_NPAGE || key == KEY_PPAGE)
        return key == KEY_NPAGE ? LINES / 2 : -LINES / 2;
    return 0;
}

static bool has_terminal_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};

    return poll(&input, 1, 0) > 0;
}

/* ncurses sees to a new size, and to the terminal's state at SIGINT, SIGTERM and SIGTSTP. */
static void interact(struct watch *watch)
{
    int scrolled = 0;

    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    timeout(REDRAW_MS);
    for (int key = ERR; key != 'q' && !has_terminal_gone(); key = getch()) {
        scrolled += scroll_step(key);
        pthread_mutex_lock(&watch->lock);
        draw(watch, &scrolled);
        pthread_mutex_unlock(&watch->lock);
        refresh();
    }
}

/* The asking thread ends with the process, so that quitting never waits for an answer. */
static bool show_live(struct watch *watch, struct error *error)
{
    pthread_t thread;
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    const int failure = pthread_create(&thread, NULL, ask_for_ever, watch);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) {
        pthread_detach(thread);
        interact(watch);
    }
    endwin();
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

static void print_table(const struct top_table *table, size_t max_rows)
{
    for (size_t i = 0; i < table->count && i < max_rows; i++)
        printf("%s%s\n", i == 0 ? "\n" : "", table->lines[i].text);
}

/* Rates take two answers. */
static bool show_once(struct watch *watch, struct error *error)
{
    bool is_answered = ask(watch);

    if (is_answered) {
        clock_sleep_until(clock_now_ns() + watch->interval_ns);
        is_answered = ask(watch);
    }
    if (is_answered) {
        puts(watch->tables.summary);
        print_table(&watch->tables.jobs, SIZE_MAX);
        print_table(&watch->tables.links, SNAPSHOT_LINK_ROWS);
    }
    *error = watch->fault;
    top_tables_clear(&watch->tables);
    control_close(watch->control);
    return is_answered;
}

static bool open_screen(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !newterm(NULL, stdout, stdin))
        return false;
    if (tigetstr("cup"))
        return true;
    endwin();
    return false;
}

static int run_top(const struct command *command, int argc, char **argv)
{
    static struct watch watch = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const char *endpoint = NULL;
    const char *keys = NULL;
    const char *interval = "2s";
    const char *once = NULL;
    const struct flag flags[] = {
        SCHEDULER_FLAG(endpoint),
        KEYS_FLAG(keys),
        {"interval", "TIME", "between questions (default 2s)", &interval},
        {"once", NULL, "print the tables once, as where there is no terminal", &once},
        {0},
    };
    struct error error;

    command_parse(command, flags, argc, argv, NULL);
    if (!units_parse_time(interval, &watch.interval_ns, &error))
        return command_wrong_call(command, "--interval: %s", error.text);
    if (watch.interval_ns < SHORTEST_INTERVAL_NS)
        return command_wrong_call(command, "--interval: it must be at least 100ms");
    setlocale(LC_CTYPE, "");
    watch.control = control_open(service_endpoint(command, endpoint), keys, &error);

    const bool is_done = watch.control && (!once && open_screen() ? show_live(&watch, &error)
                                                                  : show_once(&watch, &error));

    return is_done ? EXIT_SUCCESS : command_failed(&error);
}

const struct command top_command = {
    .name = "top",
    .usage = "--scheduler ENDPOINT [--interval TIME] [--once]",
    .summary = "Watch jobs, their slowdowns and holds, and the hot links",
    .run = run_top,
};
