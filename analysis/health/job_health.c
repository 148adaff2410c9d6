#include "analysis/health/job_health.h"

#include "analysis/health/finding.h"
#include "analysis/health/groups.h"
#include "analysis/health/intake.h"
#include "analysis/health/late.h"
#include "analysis/health/pace.h"
#include "analysis/health/slow_network.h"
#include "analysis/health/stall.h"

#include <stdio.h>
#include <stdlib.h>

/* While its job stays slow, a finding outlasts one odd interval and the next confirmation. */
#define LINGERING_NS ((CONFIRMING_INTERVALS + 1) * PROGRESS_INTERVAL_NS)

struct job_health *job_health_create(void)
{
    struct job_health *job = calloc(1, sizeof *job);

    if (job)
        job->needs_grouping = true;
    return job;
}

void job_health_destroy(struct job_health *job)
{
    if (!job)
        return;
    intake_clear(job);
    free(job->groups);
    free(job->grouped);
    free(job->values);
    free(job);
}

void job_health_take_position(struct job_health *job, const struct health_origin *origin,
                              uint64_t communicator, uint32_t size,
                              const struct report_position *report)
{
    intake_position(job, origin, communicator, size, report);
}

void job_health_take_worker(struct job_health *job, const struct health_origin *origin,
                            const struct report_worker *report)
{
    intake_worker(job, origin, report);
}

static bool is_graver(const struct finding *one, const struct finding *other)
{
    const enum health_state state = health_state_of(one->cause);

    if (state != health_state_of(other->cause))
        return state > health_state_of(other->cause);
    return one->cause != HEALTH_NO_CAUSE &&
           (other->cause == HEALTH_NO_CAUSE || one->cost > other->cost);
}

/* A slow network can make ranks look a little late, so it comes first. */
static void find_slowness(struct job_health *job, struct group *group, struct finding *finding)
{
    if (!slow_network_find(job, group, finding)) {
        late_find(job, group, finding);
        return;
    }
    group->is_disturbed = true;
    if (finding->cause != HEALTH_NO_CAUSE)
        late_forget(group);
}

/*
 * Counters and intervals are not of the same seconds. So as a fault of the network ends, or just
 * after, it can look like another.
 */
static bool is_unsettled(struct job_health *job, const struct finding *finding)
{
    const bool is_change = job->slowness.connection_count > 0 &&
                           finding->cause != HEALTH_NO_CAUSE &&
                           finding->cause != job->slowness.cause;

    if (!is_change || job->cause_changed_ns == 0)
        job->cause_changed_ns = is_change ? job->now_ns : 0;
    return is_change && job->now_ns - job->cause_changed_ns < LINGERING_NS;
}

static void review_pace(struct job_health *job)
{
    struct finding gravest = {0};
    bool has_fresh = job->needs_grouping;
    bool is_slowed = false;

    for (struct group *group = job->groups; group < job->groups + job->group_count; group++)
        has_fresh |= pace_survey(job, group);
    if (!has_fresh)
        return;
    for (struct group *group = job->groups; group < job->groups + job->group_count; group++) {
        struct finding finding = {0};

        group->is_disturbed = false;
        late_score(job, group);
        find_slowness(job, group, &finding);
        pace_conclude(group);
        is_slowed |= group->slowdown >= MIN_COST / 2;
        if (is_graver(&finding, &gravest))
            gravest = finding;
    }
    if (is_unsettled(job, &gravest))
        return;
    if (gravest.cause != HEALTH_NO_CAUSE)
        job->slowness_found_ns = job->now_ns;
    else if (is_slowed && job->now_ns - job->slowness_found_ns < LINGERING_NS)
        return;
    job->slowness = gravest;
    name_copy(job->nic_host, gravest.cause == HEALTH_SLOW_NIC ? gravest.workers[0]->host : "");
}

static struct health_rank describe_worker(const struct health_worker *worker)
{
    return (struct health_rank){worker->rank, worker->host, worker->pid, worker->gpu};
}

static void write_text(struct job_health *job, const struct finding *finding)
{
    if (finding == &job->stall)
        snprintf(job->text, sizeof job->text, "no collective for %.0f s; %s", job->current.since_s,
                 finding->text);
    else if (finding->cost > 0)
        snprintf(job->text, sizeof job->text, "%s, which costs the job %.0f%% of its time",
                 finding->text, 100 * finding->cost);
    else
        snprintf(job->text, sizeof job->text, "%s", finding->text);
    /* A long name may have been cut within a character. */
    name_make_printable(job->text);
}

static void publish(struct job_health *job, const struct finding *finding)
{
    const uint32_t rank_count = finding_named(finding->worker_count);
    const uint32_t connection_count = finding_named(finding->connection_count);

    job->current = (struct health){
        .cause = finding->cause,
        .since_s =
            finding->cause ? clock_seconds(clock_later(job->now_ns - finding->since_ns, 0)) : 0,
        .cost = finding->cost,
        .text = job->text,
        .ranks = job->ranks,
        .rank_count = rank_count,
        .more_ranks = finding->worker_count - rank_count,
        .connections = job->connections,
        .connection_count = connection_count,
    };
    job->is_trusted = true;
    for (uint32_t i = 0; i < rank_count; i++) {
        job->ranks[i] = describe_worker(finding->workers[i]);
        job->is_trusted &= finding->workers[i]->is_trusted;
    }
    for (uint32_t i = 0; i < connection_count; i++) {
        struct health_worker *const *ends = finding->connections[i];

        job->connections[i] =
            (struct health_connection){describe_worker(ends[0]), describe_worker(ends[1])};
        job->is_trusted &= ends[0]->is_trusted && ends[1]->is_trusted;
    }
    for (const struct group *group = job->groups; group < job->groups + job->group_count; group++)
        job->current.unknown_ranks +=
            group->size > group->known_count ? group->size - group->known_count : 0;
    write_text(job, finding);
}

/* A job is idle when all of its groups are, and one that is slow stays so between collectives. */
static const struct finding *choose(const struct job_health *job)
{
    bool is_quiet = true;

    for (const struct group *group = job->groups; group < job->groups + job->group_count; group++)
        is_quiet &= group->quiet_ns >= PROGRESS_QUIET_NS || group->known_count == 0;
    if (job->stalled_ns != 0 ||
        (job->stall.cause == HEALTH_IDLE && is_quiet && job->slowness.cause == HEALTH_NO_CAUSE))
        return &job->stall;
    return &job->slowness;
}

/* No interval comes to withdraw what was found of a worker whose agent has fallen silent. */
static bool names_unknown(const struct finding *finding, int64_t now_ns)
{
    for (uint32_t i = 0; i < finding_named(finding->worker_count); i++) {
        if (!worker_is_known(finding->workers[i], now_ns))
            return true;
    }
    for (uint32_t i = 0; i < finding_named(finding->connection_count); i++) {
        if (!worker_is_known(finding->connections[i][0], now_ns) ||
            !worker_is_known(finding->connections[i][1], now_ns))
            return true;
    }
    return false;
}

void job_health_review(struct job_health *job, const struct health_site *site, int64_t now_ns)
{
    job->now_ns = now_ns;
    job->site = site;
    intake_forget(job);
    if (job->needs_grouping) {
        groups_build(job);
        job->has_news = true;
        job->slowness = (struct finding){0};
    }
    for (size_t i = 0; i < job->group_count; i++)
        groups_survey(&job->groups[i], now_ns);
    stall_review(job);
    if (job->stalled_ns != 0 || names_unknown(&job->slowness, now_ns))
        job->slowness = (struct finding){0};
    else
        review_pace(job);
    publish(job, choose(job));
    job->needs_grouping = false;
    job->site = NULL;
}

const struct health *job_health_current(const struct job_health *job)
{
    return &job->current;
}

bool job_health_is_trusted(const struct job_health *job)
{
    return job->is_trusted;
}
