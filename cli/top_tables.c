#include "cli/top_tables.h"

#include "cli/status_text.h"
#include "common/base/name.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

#define MAX_LINKS 64
#define WIDEST_NAME 48
#define BAR_COLUMNS 10

/* A job that is slowed by so much stands out. */
#define NOTABLE_SLOWDOWN 1.25

struct counts {
    double sent_bytes;
    double held_s;
};

void top_tables_fit(const char *text, int columns, char *fitted, size_t bytes)
{
    size_t length = 0;

    while (*text) {
        wchar_t letter;
        const size_t size = mbrtowc(&letter, text, strlen(text), &(mbstate_t){0});
        const bool is_readable = size < (size_t)-2 && wcwidth(letter) >= 0;
        const size_t step = is_readable ? size : 1;
        const int width = is_readable ? wcwidth(letter) : 1;

        if (width > columns || length + step >= bytes)
            break;
        memcpy(fitted + length, is_readable ? text : "?", step);
        text += step;
        length += step;
        columns -= width;
    }
    for (; columns > 0 && length + 1 < bytes; columns--)
        fitted[length++] = ' ';
    fitted[length] = '\0';
}

/* The table has room. */
__attribute__((format(printf, 3, 4))) static void add_line(struct top_table *table, bool is_notable,
                                                           const char *format, ...)
{
    struct top_line *line = &table->lines[table->count++];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line->text, sizeof line->text, format, arguments);
    va_end(arguments);
    line->is_notable = is_notable;
}

/* A job's name, and its tenant's where there are several. */
static struct text label_of(const struct status *status, const struct status_job *job)
{
    return status_text_of_name(job->name, status->tenant_count > 1 ? job->tenant : NULL);
}

static enum health_state state_of(const struct status_job *job)
{
    return health_state_of(job->health.cause);
}

/* The attribution sees only collectives that are large, and that end. */
static const char *main_cause(const struct status_job *job)
{
    if (state_of(job) != HEALTH_OK || job->health.cause == HEALTH_IDLE ||
        (job->health.cause != HEALTH_NO_CAUSE && !job->has_cause))
        return health_cause_code(job->health.cause);
    return job->has_cause ? cause_name(job->cause) : "-";
}

static void add_job(struct top_tables *tables, const struct status_job *job, const char *label,
                    int name_columns, double elapsed_s)
{
    const struct job_key key = job_key_of(job->name, job->tenant);
    const struct counts *before = map_get(&tables->counts, &key, sizeof key);
    struct units_text sending = {"-"};
    char name[NAME_BYTES + WIDEST_NAME];
    char slowdown[16] = "-";
    char held[16] = "-";

    top_tables_fit(label, name_columns, name, sizeof name);
    if (job->slowdown > 0)
        snprintf(slowdown, sizeof slowdown, "%.2fx", job->slowdown);
    if (before) {
        sending = units_rate(8 * fmax((double)job->sent_bytes - before->sent_bytes, 0) / elapsed_s);
        snprintf(held, sizeof held, "%.0f%%",
                 100 * fmax(job->held_s - before->held_s, 0) / elapsed_s);
    }
    add_line(&tables->jobs, job->slowdown >= NOTABLE_SLOWDOWN || state_of(job) != HEALTH_OK,
             "%s  %5" PRIu32 "  %9s  %8s  %4s  %-15s  %s", name, job->hosts, sending.text, slowdown,
             held, main_cause(job), status_text_of_job(job).text);
}

static int compare_worst_first(const void *a, const void *b)
{
    const struct status_job *first = *(const struct status_job *const *)a;
    const struct status_job *second = *(const struct status_job *const *)b;

    if (state_of(first) != state_of(second))
        return state_of(first) > state_of(second) ? -1 : 1;
    if (first->slowdown != second->slowdown)
        return first->slowdown > second->slowdown ? -1 : 1;
    return strcmp(first->name, second->name);
}

static bool add_jobs(struct top_tables *tables, const struct status *status, double elapsed_s)
{
    const struct status_job **live = array_create(status->job_count, sizeof *live);
    int name_columns = (int)strlen("JOB");
    size_t count = 0;

    if (!live)
        return false;
    for (size_t i = 0; i < status->job_count; i++) {
        if (status->jobs[i].ended)
            continue;
        live[count++] = &status->jobs[i];
        name_columns = (int)fmax(
            name_columns, (double)strnlen(label_of(status, &status->jobs[i]).text, WIDEST_NAME));
    }
    qsort(live, count, sizeof *live, compare_worst_first);
    add_line(&tables->jobs, false, "%-*s  HOSTS    SENDING  SLOWDOWN  HELD  %-15s  STATE",
             name_columns, "JOB", "MAIN CAUSE");
    for (size_t i = 0; i < count; i++)
        add_job(tables, live[i], label_of(status, live[i]).text, name_columns, elapsed_s);
    free(live);
    return true;
}

static void add_link(struct top_table *table, const struct status_link *link)
{
    const struct text remarks = status_text_of_link(link);
    char gauge[32] = "";

    if (link->has_load && link->capacity_bps > 0) {
        const double use = fmin(link->load_bps / link->capacity_bps, 9.99);

        snprintf(gauge, sizeof gauge, "%-*.*s %3.0f%%", BAR_COLUMNS, (int)lround(BAR_COLUMNS * use),
                 "##########", 100 * use);
    }
    add_line(table, remarks.text[0] != '\0', "%-15s  %9s  %9s  %s%s", gauge,
             link->has_load ? units_rate(link->load_bps).text : "-",
             link->capacity_bps > 0 ? units_rate(link->capacity_bps).text : "-", link->name,
             remarks.text);
}

static void add_links(struct top_table *table, const struct status *status)
{
    const struct status_link *busiest[MAX_LINKS + 1];
    const size_t count = status_find_busiest(status, busiest, MAX_LINKS);

    if (count > 0)
        add_line(table, false, "USE                   LOAD   CAPACITY  HOT LINKS (of %zu)",
                 status->link_count);
    for (size_t i = 0; i < count; i++)
        add_link(table, busiest[i]);
}

static void note_counts(struct top_tables *tables, const struct status_job *job)
{
    const struct job_key key = job_key_of(job->name, job->tenant);
    struct counts *counts = map_get_or_add(&tables->counts, &key, sizeof key, sizeof *counts);

    if (counts)
        *counts = (struct counts){(double)job->sent_bytes, job->held_s};
}

bool top_tables_update(struct top_tables *tables, const struct status *status, int64_t now_ns)
{
    tables->jobs.count = 0;
    tables->links.count = 0;
    if (!ARRAY_RESERVE(tables->jobs.lines, tables->jobs.capacity, status->job_count + 1) ||
        !ARRAY_RESERVE(tables->links.lines, tables->links.capacity, MAX_LINKS + 1) ||
        !add_jobs(tables, status, clock_seconds(now_ns - tables->counted_ns)))
        return false;
    add_links(&tables->links, status);
    snprintf(tables->summary, sizeof tables->summary,
             "Policy %s, mode %s. Agents: %" PRIu32 ". Jobs: %zu.", status->policy,
             mode_name(status->mode), status->agents, tables->jobs.count - 1);
    map_free_values(&tables->counts);
    for (size_t i = 0; i < status->job_count; i++)
        note_counts(tables, &status->jobs[i]);
    tables->counted_ns = now_ns;
    return true;
}

void top_tables_clear(struct top_tables *tables)
{
    map_free_values(&tables->counts);
    free(tables->jobs.lines);
    free(tables->links.lines);
    *tables = (struct top_tables){0};
}
