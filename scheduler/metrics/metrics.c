#include "scheduler/metrics/metrics.h"

#include "common/base/fair_table.h"
#include "common/wire/cause.h"

#include <math.h>

/* Only links that have a fault have series of their own, and only so many of them in each family.
 */
#define MAX_LINKS 256

struct writer {
    const struct status *status;
    FILE *stream;
    const char *family;
};

static void begin(struct writer *writer, const char *family, const char *help)
{
    const char *suffix = strrchr(family, '_');
    const bool is_counter = suffix && strcmp(suffix, "_total") == 0;

    writer->family = family;
    fprintf(writer->stream, "# HELP tactus_%s %s\n# TYPE tactus_%s %s\n", family, help, family,
            is_counter ? "counter" : "gauge");
}

/* `labels` are names and values by turns, then NULL. Values are printable, so hold no newline. */
static void sample(const struct writer *writer, const char *const *labels, double value)
{
    FILE *stream = writer->stream;

    fprintf(stream, "tactus_%s", writer->family);
    for (const char *const *label = labels; *label; label += 2) {
        fprintf(stream, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *letter = label[1]; *letter; letter++) {
            if (*letter == '"' || *letter == '\\')
                fputc('\\', stream);
            fputc(*letter, stream);
        }
        fputc('"', stream);
    }
    fprintf(stream, "%s %.15g\n", *labels ? "}" : "", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void single(struct writer *writer, const char *family, const char *help, double value)
{
    begin(writer, family, help);
    sample(writer, (const char *const[]){NULL}, value);
}

static void write_scheduler(struct writer *writer)
{
    const struct status *status = writer->status;

    begin(writer, "scheduler_info", "The scheduler's version, policy and mode.");
    sample(writer,
           LABELS("version", TACTUS_VERSION, "policy", status->policy, "mode",
                  mode_name(status->mode)),
           1);
    single(writer, "agents", "Agents that are reporting.", status->agents);
    single(writer, "unsteady", "1 while the scheduler keeps stalling, and agents prefer a standby.",
           status->is_unsteady);
    single(writer, "telemetry_faults",
           "Exporters and hosts whose counters cannot be used, understated links and slow paths.",
           (double)status->telemetry_fault_count);
    if (status->measured_ratio > 0)
        single(writer, "measured_gain_ratio", "The part of the jobs' GPU-hours that orders save.",
               status_saving(status->measured_ratio));
    if (status->expected_ratio > 0)
        single(writer, "expected_gain_ratio", "The part that pacing the shadowed jobs would save.",
               status_saving(status->expected_ratio));
    begin(writer, "dropped_total", "What was lost, or made no sense.");
    sample(writer, LABELS("what", "malformed_messages"), (double)status->malformed_messages);
    sample(writer, LABELS("what", "messages"), (double)status->dropped_messages);
    sample(writer, LABELS("what", "page_garbage"), (double)status->page_garbage);
    sample(writer, LABELS("what", "events"), (double)status->dropped_events);
    sample(writer, LABELS("what", "records"), (double)status->dropped_records);
}

#define JOB_FAMILIES 13

struct job_figures {
    struct job_figure {
        const char *family;
        const char *help;
        double value; /* NAN where the job has no such series */
    } each[JOB_FAMILIES];
};

static struct job_figures figures_of(const struct status_job *job)
{
    const struct status_steering *steering = &job->steering;
    const bool has_paths = steering->state > STEERING_NOT_NEEDED;
    const bool is_steered =
        steering->state == STEERING_ACTIVE || steering->state == STEERING_PLACED;

    return (struct job_figures){{
        {"job_hosts", "Hosts that report for the job.", job->hosts},
        {"job_coordinated", "Whether the job is paced.",
         job->bypass == BYPASS_NONE && job->mode == MODE_ACTIVE},
        {"job_collectives_total", "Collectives, each counted once.", (double)job->collectives},
        {"job_sent_bytes_total", "What all the job's ranks have sent.", (double)job->sent_bytes},
        {"job_held_seconds_total", "Time for which sends have waited at gates.", job->held_s},
        {"job_solo_seconds_total", "What the job's collectives would have taken on idle links.",
         job->solo_s},
        {"job_slowdown_ratio", "Time of the job's latest collectives, over that on idle links.",
         job->slowdown > 0 ? job->slowdown : NAN},
        {"job_measured_gain_ratio",
         "The part of its time that orders save the job; below 0, a loss.",
         status_saving(job->measured_ratio)},
        {"job_measured_gain_ci95_ratio", "Half the width of that figure's 95% interval.",
         job->measured_ratio > 0 ? job->measured_ci95 : NAN},
        {"job_expected_gain_ratio", "In shadow mode, the part of its time that orders would save.",
         status_saving(job->expected_ratio)},
        {"job_steered", "Whether the job's connections are steered by known paths.",
         has_paths ? (double)is_steered : NAN},
        {"job_moves_total", "How often its connections have been told to change paths.",
         has_paths ? (double)steering->moves : NAN},
        {"job_steering_gain_ratio", "The part of its time that steering saves the job.",
         status_saving(steering->measured_ratio)},
    }};
}

/* Leaves in the table the entries of the jobs that get series. */
static void choose_jobs(const struct status *status, struct fair_table *table,
                        struct fair_entry *entries)
{
    for (size_t i = 0; i < status->job_count; i++) {
        const char *tenant = status->jobs[i].tenant;

        if (status->jobs[i].ended)
            continue;

        struct fair_entry *victim = fair_table_victim(table, tenant, 1);

        if (victim)
            fair_table_remove(table, victim);
        if (fair_table_has_room(table, tenant, 1))
            fair_table_add(table, tenant, &entries[i], &entries[i], 1);
    }
}

/* Every cause has a series from the start, or rate() would miss its first rise. */
static void write_losses(const struct writer *writer, const struct status_job *job)
{
    double lost_s[CAUSES] = {0};

    for (size_t i = 0; i < job->loss_count; i++)
        lost_s[job->losses[i].cause] += job->losses[i].lost_s;
    for (enum cause cause = 0; cause < CAUSES; cause++)
        sample(writer,
               LABELS("job_name", job->name, "tenant", job->tenant, "cause", cause_name(cause)),
               lost_s[cause]);
}

static void write_each_job(struct writer *writer, const struct fair_entry *entries)
{
    const struct status *status = writer->status;

    for (size_t family = 0; family < JOB_FAMILIES; family++) {
        const struct job_figure any = figures_of(status->jobs).each[family];

        begin(writer, any.family, any.help);
        for (size_t i = 0; i < status->job_count; i++) {
            const struct status_job *job = &status->jobs[i];
            const double figure = entries[i].tenant ? figures_of(job).each[family].value : NAN;

            if (!isnan(figure))
                sample(writer, LABELS("job_name", job->name, "tenant", job->tenant), figure);
        }
    }
    begin(writer, "job_lost_seconds_total", "What the job's collectives took beyond that.");
    for (size_t i = 0; i < status->job_count; i++) {
        if (entries[i].tenant)
            write_losses(writer, &status->jobs[i]);
    }
}

static void write_jobs(struct writer *writer, size_t max_jobs)
{
    const struct status *status = writer->status;
    struct fair_entry *entries = array_create(status->job_count, sizeof *entries);
    struct fair_table named = {.capacity = max_jobs};
    double live_count = 0;

    if (entries)
        choose_jobs(status, &named, entries);
    for (size_t i = 0; i < status->job_count; i++)
        live_count += !status->jobs[i].ended;
    single(writer, "jobs", "Live jobs.", live_count);
    single(writer, "jobs_unlabelled",
           "Live jobs with no series: beyond --metrics-jobs, or hidden from this client.",
           live_count - (double)named.used);
    if (entries && named.used > 0)
        write_each_job(writer, entries);
    for (size_t i = 0; entries && i < status->job_count; i++)
        fair_table_remove(&named, &entries[i]);
    free(entries);
}

static bool is_down(const struct status_link *link)
{
    return link->state == LINK_DOWN;
}

/* Figures of a link are NAN where it has no such series. */
static double link_capacity(const struct status_link *link)
{
    if (is_down(link))
        return 0;
    return link->nominal_bps > 0 ? link->capacity_bps / link->nominal_bps : NAN;
}

static double link_outside(const struct status_link *link)
{
    return link->background_bps > 0 && link->capacity_bps > 0
               ? link->background_bps / link->capacity_bps
               : NAN;
}

static void write_each_link(const struct writer *writer,
                            double (*figure_of)(const struct status_link *link))
{
    const struct status *status = writer->status;

    for (size_t i = 0, count = 0; i < status->link_count && count < MAX_LINKS; i++) {
        const double figure = figure_of(&status->links[i]);

        if (isnan(figure))
            continue;
        sample(writer, LABELS("link", status->links[i].name), figure);
        count++;
    }
}

static void write_links(struct writer *writer)
{
    const struct status *status = writer->status;
    double down_count = 0;
    double degraded_count = 0;
    double congested_count = 0;
    double fullest = 0;

    for (size_t i = 0; i < status->link_count; i++) {
        const struct status_link *link = &status->links[i];

        down_count += is_down(link);
        degraded_count += !is_down(link) && link->nominal_bps > 0;
        congested_count += link->congested;
        if (link->capacity_bps > 0)
            fullest = fmax(fullest, link->load_bps / link->capacity_bps);
    }
    single(writer, "links", "Links of the fabric, one for each direction.",
           (double)status->link_count);
    begin(writer, "links_amiss", "Links in each condition.");
    sample(writer, LABELS("condition", "down"), down_count);
    sample(writer, LABELS("condition", "degraded"), degraded_count);
    sample(writer, LABELS("condition", "congested"), congested_count);
    single(writer, "fullest_link_ratio", "The highest load of any link, over its capacity.",
           fullest);
    begin(writer, "link_capacity_ratio", "What a degraded link has left of its speed; 0 if down.");
    write_each_link(writer, link_capacity);
    begin(writer, "link_outside_ratio",
          "Traffic that is no known job's, over the link's capacity.");
    write_each_link(writer, link_outside);
}

void metrics_write(const struct status *status, size_t max_jobs, FILE *stream)
{
    struct writer writer = {status, stream, NULL};

    write_scheduler(&writer);
    write_jobs(&writer, max_jobs);
    write_links(&writer);
}
