#include "cli/status_tables.h"

#include "cli/health_output.h"
#include "cli/status_text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The tables are for a person. The JSON has every row. */
#define MAX_LINKS_SHOWN 10
#define MAX_AGENTS_SHOWN 16
#define MAX_ENDED_JOBS_SHOWN 16
#define MAX_SETTINGS_SHOWN 32
#define MAX_SUSPECTS_SHOWN 10

static int widen(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void print_omission(size_t count, size_t shown, const char *what)
{
    if (count > shown)
        printf("and %zu more%s, which --json lists\n", count - shown, what);
}

static struct text gain_of(const struct status_job *job)
{
    if (job->expected_ratio > 0)
        return text_format("%+.1f%% expected", 100 * status_saving(job->expected_ratio));
    if (job->measured_ratio > 0)
        return text_format("%+.1f%% +-%.1f", 100 * status_saving(job->measured_ratio),
                           100 * job->measured_ci95);
    return text_format("-");
}

static void print_job(const struct status_job *job, int name_width, int tenant_width)
{
    printf("%-*s  %-*s  %5" PRIu32 "  %11" PRIu64 "  %9s  %9s  %15s  %s\n", name_width, job->name,
           tenant_width, job->tenant, job->hosts, job->collectives,
           units_bytes((double)job->sent_bytes).text, units_time(job->held_s).text,
           gain_of(job).text, status_text_of_job(job).text);
}

static void print_jobs(const struct status *status)
{
    int name_width = widen(0, "JOB");
    int tenant_width = widen(0, "TENANT");
    size_t ended_count = 0;

    for (size_t i = 0; i < status->job_count; i++) {
        name_width = widen(name_width, status->jobs[i].name);
        tenant_width = widen(tenant_width, status->jobs[i].tenant);
    }
    printf("\n%-*s  %-*s  HOSTS  COLLECTIVES       SENT       HELD             GAIN  STATE\n",
           name_width, "JOB", tenant_width, "TENANT");
    for (size_t i = 0; i < status->job_count; i++) {
        if (!status->jobs[i].ended)
            print_job(&status->jobs[i], name_width, tenant_width);
    }
    for (size_t i = status->job_count; i-- > 0;) {
        if (status->jobs[i].ended && ended_count++ < MAX_ENDED_JOBS_SHOWN)
            print_job(&status->jobs[i], name_width, tenant_width);
    }
    print_omission(ended_count, MAX_ENDED_JOBS_SHOWN, " that have ended");
}

/* The gravest come first. */
static void print_health(const struct status *status)
{
    const char *gap = "\n";

    for (int state = HEALTH_STATES; state-- > 0;) {
        for (const struct status_job *job = status->jobs; job < status->jobs + status->job_count;
             job++) {
            const char *tenant = status->tenant_count > 1 ? job->tenant : NULL;

            if (job->health.cause == HEALTH_NO_CAUSE ||
                (int)health_state_of(job->health.cause) != state)
                continue;
            printf("%sJob %s: %s.\n", gap, status_text_of_name(job->name, tenant).text,
                   job->health.text);
            if (state != HEALTH_OK)
                health_write_culprits(&job->health, "  ", stdout);
            gap = "";
        }
    }
}

static void print_suspects(const struct status *status)
{
    int width = widen(0, "SUSPECT");

    for (size_t i = 0; i < status->suspect_count && i < MAX_SUSPECTS_SHOWN; i++)
        width = widen(width, status->suspects[i].name);
    printf("\n%-*s  KIND  JOBS  TENANTS  LAST BLAMED  CAUSE\n", width, "SUSPECT");
    for (size_t i = 0; i < status->suspect_count && i < MAX_SUSPECTS_SHOWN; i++) {
        const struct health_suspect *suspect = &status->suspects[i];

        printf("%-*s  %-4s  %4" PRIu32 "  %7" PRIu32 "  %6.0fs ago  %s\n", width, suspect->name,
               suspect_kind_code(suspect->kind), suspect->jobs, suspect->tenants, suspect->age_s,
               health_cause_code(suspect->cause));
    }
    print_omission(status->suspect_count, MAX_SUSPECTS_SHOWN, "");
}

static bool has_steering(const struct status_job *job)
{
    return !job->ended && job->steering.state > STEERING_NOT_NEEDED;
}

static struct text steering_gain_of(const struct status_steering *steering)
{
    if (steering->measured_ratio > 0)
        return text_format("%+.1f%% +-%.1f", 100 * status_saving(steering->measured_ratio),
                           100 * steering->measured_ci95);
    if (steering->expected_ratio > 0)
        return text_format("%+.0f%% of sending", 100 * status_saving(steering->expected_ratio));
    return text_format("-");
}

static void print_steering(const struct status *status)
{
    int name_width = 0;

    for (size_t i = 0; i < status->job_count; i++) {
        if (has_steering(&status->jobs[i]))
            name_width = widen(widen(name_width, "JOB"), status->jobs[i].name);
    }
    if (name_width > 0)
        printf("\n%-*s  CONNECTIONS  PATHS KNOWN  MOVES             GAIN  STEERING\n", name_width,
               "JOB");
    for (size_t i = 0; i < status->job_count; i++) {
        const struct status_steering *steering = &status->jobs[i].steering;

        if (has_steering(&status->jobs[i]))
            printf("%-*s  %11" PRIu32 "  %11" PRIu32 "  %5" PRIu64 "  %15s  %s\n", name_width,
                   status->jobs[i].name, steering->connections, steering->known, steering->moves,
                   steering_gain_of(steering).text, steering_state_sentence(steering->state));
    }
}

static const char *or_else(const char *text, const char *otherwise)
{
    return *text ? text : otherwise;
}

static void print_settings(const struct status *status)
{
    static const char heading[] = "WAITING FOR JOB";
    int name_width = widen(0, heading);
    int tenant_width = widen(0, "TENANT");

    for (size_t i = 0; i < status->waiting_setting_count && i < MAX_SETTINGS_SHOWN; i++) {
        name_width = widen(name_width, status->waiting_settings[i].job);
        tenant_width = widen(tenant_width, status->waiting_settings[i].tenant);
    }
    printf("\n%-*s  %-*s  MODE     LIMIT\n", name_width, heading, tenant_width, "TENANT");
    for (size_t i = 0; i < status->waiting_setting_count && i < MAX_SETTINGS_SHOWN; i++) {
        const struct status_setting *setting = &status->waiting_settings[i];

        printf("%-*s  %-*s  %-7s  %s\n", name_width, setting->job, tenant_width,
               or_else(setting->tenant, "every"),
               setting->mode == MODE_UNSET ? "-" : mode_name(setting->mode),
               setting->limit_bps > 0 ? units_rate((double)setting->limit_bps).text : "-");
    }
    print_omission(status->waiting_setting_count, MAX_SETTINGS_SHOWN, "");
}

static bool is_amiss(const struct status_agent *agent)
{
    return agent->is_released || !agent->is_in_fabric;
}

/* Those with a problem come first. Returns how many. */
static size_t choose_agents(const struct status *status, const struct status_agent **shown)
{
    size_t count = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < status->listed_agent_count && count < MAX_AGENTS_SHOWN; i++) {
            if (is_amiss(&status->listed_agents[i]) == (pass == 0))
                shown[count++] = &status->listed_agents[i];
        }
    }
    return count;
}

static void print_agents(const struct status *status)
{
    const struct status_agent *shown[MAX_AGENTS_SHOWN];
    const size_t count = choose_agents(status, shown);
    int width = widen(0, "AGENT");

    for (size_t i = 0; i < count; i++)
        width = widen(width, shown[i]->host);
    printf("\n%-*s  JOBS     SILENT  SERVES\n", width, "AGENT");
    for (size_t i = 0; i < count; i++) {
        const struct status_agent *agent = shown[i];

        printf("%-*s  %4" PRIu32 "  %9s  %s%s%s%s\n", width, agent->host, agent->jobs,
               units_time(agent->silent_s).text, *agent->tenant ? "tenant " : "every tenant",
               agent->tenant, agent->is_released ? " (released)" : "",
               agent->is_in_fabric ? "" : " (not in the fabric)");
    }
    print_omission(status->listed_agent_count, count, "");
}

static void print_links(const struct status *status)
{
    const struct status_link *busiest[MAX_LINKS_SHOWN + 1];
    const size_t count = status_find_busiest(status, busiest, MAX_LINKS_SHOWN);

    if (count > 0)
        printf("\n      LOAD   CAPACITY        AGE  BUSIEST LINKS (of %zu)\n", status->link_count);
    for (size_t i = 0; i < count; i++) {
        const struct status_link *link = busiest[i];

        printf("%10s %10s %10s  %s%s\n",
               link->has_load ? units_rate(link->load_bps).text : "unknown",
               link->capacity_bps > 0 ? units_rate(link->capacity_bps).text : "unknown",
               units_time(link->age_s).text, link->name, status_text_of_link(link).text);
    }
}

static void print_drops(const char *what, uint64_t count)
{
    if (count > 0)
        printf("Dropped %s: %" PRIu64 "\n", what, count);
}

static void print_gains(const struct status *status)
{
    const double measured = 100 * status_saving(status->measured_ratio);
    const double expected = 100 * status_saving(status->expected_ratio);

    if (!isnan(measured))
        printf("Against short spells without orders, pacing %s %.1f%% of these jobs' GPU-hours.\n",
               measured < 0 ? "is costing" : "is saving", fabs(measured));
    if (!isnan(expected))
        printf("Pacing the shadowed jobs is expected to %s %.1f%% of these jobs' GPU-hours.\n",
               expected < 0 ? "cost" : "save", fabs(expected));
}

void status_tables_print(const struct status *status)
{
    printf("Policy %s, mode %s. Agents: %" PRIu32 ". Jobs: %zu.\n", status->policy,
           mode_name(status->mode), status->agents, status->job_count);
    if (status->is_unsteady)
        puts(
            "This scheduler keeps stalling, so agents stay with a standby if one answers. Ask that "
            "for their jobs.");
    if (*status->only_tenant)
        printf("You are tenant %s, and are shown only your own jobs.\n", status->only_tenant);
    print_gains(status);
    print_drops("malformed messages", status->malformed_messages);
    print_drops("messages that were late, refused or found no room", status->dropped_messages);
    print_drops("garbage in shared pages", status->page_garbage);
    print_drops("events", status->dropped_events);
    print_drops("records", status->dropped_records);
    if (status->agents_silent > 0)
        printf("Agents that gave no fresh figures: %" PRIu32 " of %" PRIu32 " asked\n",
               status->agents_silent, status->agents_asked);
    for (size_t i = 0; i < status->telemetry_fault_count; i++)
        printf("Telemetry: %s\n", status->telemetry_faults[i].text);
    if (status->job_count > 0)
        print_jobs(status);
    print_health(status);
    if (status->suspect_count > 0)
        print_suspects(status);
    print_steering(status);
    if (status->waiting_setting_count > 0)
        print_settings(status);
    if (status->listed_agent_count > 0)
        print_agents(status);
    print_links(status);
}

void status_tables_print_paths(const struct status *status, const char *job)
{
    int width = widen(0, "TO LEAF");

    for (size_t i = 0; i < status->job_count; i++) {
        const struct status_job *each = &status->jobs[i];

        if (strcmp(each->name, job) == 0)
            printf("Job %s %s.\n", status_text_of_name(job, each->tenant).text,
                   each->ended ? "has ended" : steering_state_sentence(each->steering.state));
    }
    for (size_t i = 0; i < status->path_count; i++)
        width = widen(widen(width, status->paths[i].host), status->paths[i].to_leaf);
    if (status->path_count > 0)
        printf("\n%-*s  %-*s   PORT  VIA\n", width, "HOST", width, "TO LEAF");
    for (size_t i = 0; i < status->path_count; i++) {
        const struct status_path *path = &status->paths[i];

        printf("%-*s  %-*s  %5" PRIu32 "  %s%s\n", width, path->host, width, path->to_leaf,
               path->port, or_else(path->via, "unknown"), path->is_moving ? " (moving there)" : "");
    }
}
