#include "scheduler/metrics/health_metrics.h"

#include "common/base/name.h"

#include <inttypes.h>
#include <string.h>

/* So many suspects have series, of hosts and links together. */
#define MAX_SUSPECTS 256

#define JOB_LABELS(job) "job_name", (job)->name, "tenant", (job)->tenant
#define HEALTH_LABELS(job)                                                                      \
    JOB_LABELS(job), "state", health_state_code(health_state_of((job)->health.cause)), "cause", \
        health_cause_code((job)->health.cause)

struct decimal {
    char text[sizeof "4294967295"];
};

static struct decimal decimal_of(uint32_t number)
{
    struct decimal decimal;

    snprintf(decimal.text, sizeof decimal.text, "%" PRIu32, number);
    return decimal;
}

void health_metrics_write_counts(struct exposition *out, const struct status *status)
{
    double jobs[HEALTH_STATES] = {0};
    double suspects[SUSPECT_KINDS] = {0};

    for (size_t i = 0; i < status->job_count; i++)
        jobs[health_state_of(status->jobs[i].health.cause)] += !status->jobs[i].ended;
    for (size_t i = 0; i < status->suspect_count; i++)
        suspects[status->suspects[i].kind]++;
    exposition_begin(out, "jobs_by_health", "Live jobs in each state of health.");
    for (enum health_state state = 0; state < HEALTH_STATES; state++)
        exposition_sample(out, LABELS("state", health_state_code(state)), jobs[state]);
    exposition_begin(out, "suspects", "Hosts and links that jobs have blamed in the last hour.");
    for (enum suspect_kind kind = 0; kind < SUSPECT_KINDS; kind++)
        exposition_sample(out, LABELS("kind", suspect_kind_code(kind)), suspects[kind]);
}

static bool is_same_rank(const struct health_rank *a, const struct health_rank *b)
{
    return a->rank == b->rank && strcmp(a->host, b->host) == 0;
}

/* Prometheus refuses a series that comes twice, and the ranks of a job can claim one number. */
static bool repeats_rank(const struct health_rank *ranks, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (is_same_rank(&ranks[i], &ranks[index]) && ranks[i].pid == ranks[index].pid)
            return true;
    }
    return false;
}

static bool repeats_connection(const struct health_connection *connections, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (is_same_rank(&connections[i].from, &connections[index].from) &&
            is_same_rank(&connections[i].to, &connections[index].to))
            return true;
    }
    return false;
}

static void write_ranks(const struct exposition *out, const struct status_job *job)
{
    const struct health *health = &job->health;

    for (size_t i = 0; i < health->rank_count && i < HEALTH_MAX_NAMED; i++) {
        const struct health_rank *rank = &health->ranks[i];
        const struct decimal number = decimal_of(rank->rank);
        const struct decimal pid = decimal_of(rank->pid);

        if (!repeats_rank(health->ranks, i))
            exposition_sample(out,
                              LABELS(HEALTH_LABELS(job), "rank", number.text, "host", rank->host,
                                     "pid", rank->pid ? pid.text : "", "gpu", rank->gpu),
                              health->since_s);
    }
}

/* One label lists all the links, so that they do not multiply the series. */
static void write_connections(const struct exposition *out, const struct status_job *job)
{
    const struct health *health = &job->health;
    char links[HEALTH_MAX_NAMED * NAME_BYTES] = "";
    size_t length = 0;

    for (size_t i = 0; i < health->link_count; i++) {
        const char *name = health->links[i].name;

        if (length + strlen(name) + 1 < sizeof links)
            length += (size_t)snprintf(links + length, sizeof links - length, "%s%s",
                                       length ? " " : "", name);
    }
    for (size_t i = 0; i < health->connection_count && i < HEALTH_MAX_NAMED; i++) {
        const struct health_connection *connection = &health->connections[i];
        const struct decimal from = decimal_of(connection->from.rank);
        const struct decimal to = decimal_of(connection->to.rank);

        if (!repeats_connection(health->connections, i))
            exposition_sample(out,
                              LABELS(HEALTH_LABELS(job), "from_rank", from.text, "from_host",
                                     connection->from.host, "to_rank", to.text, "to_host",
                                     connection->to.host, "links", links),
                              health->since_s);
    }
}

/* Every job that is unwell has a series here, so that an alert or a table needs no join. */
static void write_fault(const struct exposition *out, const struct status_job *job)
{
    if (health_state_of(job->health.cause) == HEALTH_OK)
        return;
    if (job->health.rank_count > 0)
        write_ranks(out, job);
    else if (job->health.connection_count > 0)
        write_connections(out, job);
    else
        exposition_sample(out, LABELS(HEALTH_LABELS(job)), job->health.since_s);
}

static void write_info(const struct exposition *out, const struct status_job *job)
{
    exposition_sample(out, LABELS(HEALTH_LABELS(job)), 1);
}

static void write_cost(const struct exposition *out, const struct status_job *job)
{
    if (job->health.cost > 0)
        exposition_sample(out, LABELS(JOB_LABELS(job)), job->health.cost);
}

static void write_culprit_count(const struct exposition *out, const struct status_job *job)
{
    if (job->health.rank_count > 0)
        exposition_sample(out, LABELS(JOB_LABELS(job)),
                          (double)job->health.rank_count + job->health.more_ranks);
}

static void write_unknown_count(const struct exposition *out, const struct status_job *job)
{
    if (job->health.unknown_ranks > 0)
        exposition_sample(out, LABELS(JOB_LABELS(job)), job->health.unknown_ranks);
}

void health_metrics_write_jobs(struct exposition *out, const struct status_job *const *jobs,
                               size_t job_count)
{
    static const struct {
        const char *name;
        const char *help;
        void (*write)(const struct exposition *out, const struct status_job *job);
    } families[] = {
        {"job_health_info", "The job's state of health, and its cause.", write_info},
        {"job_fault_seconds", "How long the job has been stalled or slowed, for each culprit.",
         write_fault},
        {"job_health_cost_ratio", "The part of its time that a slowed job loses.", write_cost},
        {"job_culprit_ranks", "Ranks at fault, named or not.", write_culprit_count},
        {"job_unknown_ranks", "Ranks that have no plugin, or a silent agent.", write_unknown_count},
    };

    for (size_t family = 0; family < sizeof families / sizeof *families; family++) {
        exposition_begin(out, families[family].name, families[family].help);
        for (size_t i = 0; i < job_count; i++)
            families[family].write(out, jobs[i]);
    }
}

/* Tenants count first, because one tenant can run any number of jobs. */
static bool is_more_blamed(const struct health_suspect *a, const struct health_suspect *b)
{
    return a->tenants != b->tenants ? a->tenants > b->tenants : a->jobs > b->jobs;
}

/* Returns how many it has chosen, the most blamed first. */
static size_t choose_suspects(const struct status *status,
                              const struct health_suspect *chosen[MAX_SUSPECTS + 1])
{
    size_t count = 0;

    for (size_t i = 0; i < status->suspect_count; i++) {
        size_t place = count;

        for (; place > 0 && is_more_blamed(&status->suspects[i], chosen[place - 1]); place--)
            chosen[place] = chosen[place - 1];
        chosen[place] = &status->suspects[i];
        count += count < MAX_SUSPECTS;
    }
    return count;
}

static void write_suspect(const struct exposition *out, const struct health_suspect *suspect,
                          double value)
{
    exposition_sample(out,
                      LABELS("kind", suspect_kind_code(suspect->kind), "name", suspect->name,
                             "cause", health_cause_code(suspect->cause)),
                      value);
}

void health_metrics_write_suspects(struct exposition *out, const struct status *status)
{
    const struct health_suspect *chosen[MAX_SUSPECTS + 1];
    const size_t count = choose_suspects(status, chosen);

    exposition_begin(out, "suspect_jobs", "Jobs that have blamed the host or link.");
    for (size_t i = 0; i < count; i++)
        write_suspect(out, chosen[i], chosen[i]->jobs);
    exposition_begin(out, "suspect_tenants", "The tenants of those jobs.");
    for (size_t i = 0; i < count; i++)
        write_suspect(out, chosen[i], chosen[i]->tenants);
    exposition_begin(out, "suspect_age_seconds", "Time since a job last blamed it.");
    for (size_t i = 0; i < count; i++)
        write_suspect(out, chosen[i], chosen[i]->age_s);
}
