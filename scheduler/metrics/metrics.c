#include "scheduler/metrics/metrics.h"

#include "common/base/fair_table.h"
#include "common/wire/cause.h"
#include "scheduler/metrics/health_metrics.h"

#include <math.h>

/* Only links that have a fault have series of their own, and only so many of them in each family.
 */
#define MAX_LINKS 256

static void write_scheduler(struct exposition *out, const struct status *status)
{
    exposition_begin(out, "scheduler_info", "The scheduler's version, policy and mode.");
    exposition_sample(out,
                      LABELS("version", TACTUS_VERSION, "policy", status->policy, "mode",
                             mode_name(status->mode)),
                      1);
    exposition_single(out, "agents", "Agents that are reporting.", status->agents);
    exposition_single(out, "unsteady",
                      "1 while the scheduler keeps stalling, and agents prefer a standby.",
                      status->is_unsteady);
    exposition_single(
        out, "telemetry_faults",
        "Exporters and hosts whose counters cannot be used, understated links and slow paths.",
        (double)status->telemetry_fault_count);
    exposition_single(out, "measured_gain_ratio",
                      "The part of the jobs' GPU-hours that orders save.",
                      status_saving(status->measured_ratio));
    exposition_single(out, "expected_gain_ratio",
                      "The part that pacing the shadowed jobs would save.",
                      status_saving(status->expected_ratio));
    exposition_begin(out, "dropped_total", "What was lost, or made no sense.");
    exposition_sample(out, LABELS("what", "malformed_messages"),
                      (double)status->malformed_messages);
    exposition_sample(out, LABELS("what", "messages"), (double)status->dropped_messages);
    exposition_sample(out, LABELS("what", "page_garbage"), (double)status->page_garbage);
    exposition_sample(out, LABELS("what", "events"), (double)status->dropped_events);
    exposition_sample(out, LABELS("what", "records"), (double)status->dropped_records);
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

/* Offers the table the live jobs in that state, the oldest first. */
static void offer_jobs(const struct status *status, enum health_state state,
                       struct fair_table *table, struct fair_entry *entries)
{
    for (size_t i = 0; i < status->job_count; i++) {
        const char *tenant = status->jobs[i].tenant;

        if (status->jobs[i].ended || health_state_of(status->jobs[i].health.cause) != state)
            continue;

        struct fair_entry *victim = fair_table_victim(table, tenant, 1);

        if (victim)
            fair_table_remove(table, victim);
        if (fair_table_has_room(table, tenant, 1))
            fair_table_add(table, tenant, &entries[i], &entries[i], 1);
    }
}

/* Lists the jobs that get series, and returns how many. Well jobs share what the others leave. */
static size_t choose_jobs(const struct status *status, size_t max_jobs,
                          const struct status_job **chosen)
{
    struct fair_entry *entries = array_create(status->job_count, sizeof *entries);
    struct fair_table unwell = {.capacity = max_jobs};
    struct fair_table well = {0};
    size_t count = 0;

    if (!entries)
        return 0;
    offer_jobs(status, HEALTH_STALLED, &unwell, entries);
    offer_jobs(status, HEALTH_STRAGGLER, &unwell, entries);
    well.capacity = max_jobs - unwell.used;
    offer_jobs(status, HEALTH_OK, &well, entries);
    for (size_t i = 0; i < status->job_count; i++) {
        const bool is_well = health_state_of(status->jobs[i].health.cause) == HEALTH_OK;

        if (entries[i].tenant)
            chosen[count++] = &status->jobs[i];
        fair_table_remove(is_well ? &well : &unwell, &entries[i]);
    }
    free(entries);
    return count;
}

/* Every cause has a series from the start, or rate() would miss its first rise. */
static void write_losses(const struct exposition *out, const struct status_job *job)
{
    double lost_s[CAUSES] = {0};

    for (size_t i = 0; i < job->loss_count; i++)
        lost_s[job->losses[i].cause] += job->losses[i].lost_s;
    for (enum cause cause = 0; cause < CAUSES; cause++)
        exposition_sample(
            out, LABELS("job_name", job->name, "tenant", job->tenant, "cause", cause_name(cause)),
            lost_s[cause]);
}

static void write_each_job(struct exposition *out, const struct status_job *const *jobs,
                           size_t job_count)
{
    for (size_t family = 0; family < JOB_FAMILIES; family++) {
        const struct job_figure any = figures_of(jobs[0]).each[family];

        exposition_begin(out, any.family, any.help);
        for (size_t i = 0; i < job_count; i++) {
            const struct status_job *job = jobs[i];
            const double figure = figures_of(job).each[family].value;

            if (!isnan(figure))
                exposition_sample(out, LABELS("job_name", job->name, "tenant", job->tenant),
                                  figure);
        }
    }
    exposition_begin(out, "job_lost_seconds_total", "What the job's collectives took beyond that.");
    for (size_t i = 0; i < job_count; i++)
        write_losses(out, jobs[i]);
    health_metrics_write_jobs(out, jobs, job_count);
}

static void write_jobs(struct exposition *out, const struct status *status, size_t max_jobs)
{
    const struct status_job **named = array_create(status->job_count, sizeof *named);
    const size_t named_count = named ? choose_jobs(status, max_jobs, named) : 0;
    double live_count = 0;

    for (size_t i = 0; i < status->job_count; i++)
        live_count += !status->jobs[i].ended;
    exposition_single(out, "jobs", "Live jobs.", live_count);
    exposition_single(
        out, "jobs_unlabelled",
        "Live jobs with no series: beyond --metrics-jobs, or hidden from this client.",
        live_count - (double)named_count);
    if (named_count > 0)
        write_each_job(out, named, named_count);
    free(named);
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

static void write_each_link(const struct exposition *out, const struct status *status,
                            double (*figure_of)(const struct status_link *link))
{
    for (size_t i = 0, count = 0; i < status->link_count && count < MAX_LINKS; i++) {
        const double figure = figure_of(&status->links[i]);

        if (isnan(figure))
            continue;
        exposition_sample(out, LABELS("link", status->links[i].name), figure);
        count++;
    }
}

static void write_links(struct exposition *out, const struct status *status)
{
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
    exposition_single(out, "links", "Links of the fabric, one for each direction.",
                      (double)status->link_count);
    exposition_begin(out, "links_amiss", "Links in each condition.");
    exposition_sample(out, LABELS("condition", "down"), down_count);
    exposition_sample(out, LABELS("condition", "degraded"), degraded_count);
    exposition_sample(out, LABELS("condition", "congested"), congested_count);
    exposition_single(out, "fullest_link_ratio", "The highest load of any link, over its capacity.",
                      fullest);
    exposition_begin(out, "link_capacity_ratio",
                     "What a degraded link has left of its speed; 0 if down.");
    write_each_link(out, status, link_capacity);
    exposition_begin(out, "link_outside_ratio",
                     "Traffic that is no known job's, over the link's capacity.");
    write_each_link(out, status, link_outside);
}

static void write_cluster(struct exposition *out, const struct status *status)
{
    write_scheduler(out, status);
    health_metrics_write_counts(out, status);
    write_links(out, status);
}

void metrics_write(const struct status *status, size_t max_jobs, FILE *stream)
{
    struct exposition out = {stream, NULL};

    write_cluster(&out, status);
    write_jobs(&out, status, max_jobs);
    health_metrics_write_suspects(&out, status);
}

void metrics_write_public(const struct status *status, FILE *stream)
{
    struct exposition out = {stream, NULL};

    write_cluster(&out, status);
    write_jobs(&out, status, 0);
}
