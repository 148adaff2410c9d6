#include "analysis/health/stall.h"

#include "analysis/health/chunks.h"
#include "analysis/health/finding.h"
#include "analysis/health/mismatch.h"
#include "analysis/health/patience.h"
#include "analysis/health/waits.h"
#include "common/base/random.h"

/* Ranks that leave within this time of the first have not left because of it. */
#define TOGETHER_NS (5 * MILLISECOND_NS)

/* A rank whose peer is killed may close its communicators, and be reported first. */
#define CLOSING_HANDICAP_NS SECOND_NS

/* How far a group's last movement may seem to shift, as the delays of reports vary. */
#define SAME_SILENCE_NS PROGRESS_QUIET_NS

/* What befalls a rank after a stall was reported is a watchdog's doing, or a debugger's. */
static bool may_be_cause(const struct job_health *job, const struct health_worker *worker,
                         int64_t time_ns)
{
    return job->stalled_ns == 0 || time_ns <= job->stalled_ns || worker->is_accused;
}

static bool is_suspended(const struct group *group, int64_t now_ns)
{
    FOR_EACH_WORKER(worker, group) {
        if (worker_is_live(worker, now_ns) && worker->state != WORKER_STOPPED)
            return false;
    }
    return group->known_count >= group->size;
}

static bool find_stopped(const struct job_health *job, const struct group *group, bool has_waiter,
                         struct finding *finding)
{
    FOR_EACH_WORKER(worker, group) {
        if (worker->state == WORKER_STOPPED && worker_is_known(worker, job->now_ns) &&
            may_be_cause(job, worker, worker->state_since_ns))
            finding_name(finding, worker);
    }
    if (finding->worker_count == 0)
        return false;
    finding->cause = HEALTH_STOPPED;
    if (has_waiter)
        waits_say_progress(group, finding, job->now_ns);
    else
        finding_say_culprits(finding);
    finding_say(finding, " %s stopped", finding_verb(finding, "is", "are"));
    return true;
}

/* When it left a communicator that others still need it in; or NEVER_NS. */
static int64_t departure_ns(const struct job_health *job, const struct health_worker *worker)
{
    const struct position *position;
    int64_t first_ns = NEVER_NS;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        const bool is_closed = position->report.is_closed;

        if (position_has_left(position) && !position->communicator->is_ignored &&
            (!is_closed || position->communicator->has_waiter) &&
            may_be_cause(job, worker, position_left_ns(position)))
            first_ns = clock_earlier(first_ns, position_left_ns(position) +
                                                   (is_closed ? CLOSING_HANDICAP_NS : 0));
    }
    return first_ns;
}

static bool find_gone(const struct job_health *job, const struct group *group,
                      struct finding *finding)
{
    int64_t first_ns = NEVER_NS;

    FOR_EACH_WORKER(worker, group)
        first_ns = clock_earlier(first_ns, departure_ns(job, worker));
    if (first_ns == NEVER_NS)
        return false;
    FOR_EACH_WORKER(worker, group) {
        if (departure_ns(job, worker) <= first_ns + TOGETHER_NS)
            finding_name(finding, worker);
    }
    finding->cause = HEALTH_GONE;
    waits_say_progress(group, finding, job->now_ns);
    finding_say(finding, " %s %s", finding_verb(finding, "has", "have"),
                finding->workers[0]->state == WORKER_GONE ? "exited" : "closed the communicator");
    return true;
}

static bool blame_launch(const struct job_health *job, const struct group *group,
                         struct finding *finding)
{
    if (finding->worker_count == 0)
        return false;
    finding->cause = HEALTH_NOT_LAUNCHED;
    waits_say_progress(group, finding, job->now_ns);
    finding_say(finding, " %s not launched the next", finding_verb(finding, "has", "have"));
    return true;
}

/* Else every GPU is still busy with what comes before the collectives that are launched. */
static bool has_any_begun(const struct group *group)
{
    FOR_EACH_WORKER(worker, group) {
        if (worker->marks.waits || worker->marks.has_arrivals || worker->marks.has_backlog)
            return true;
    }
    return group->known_count < group->size;
}

/*
 * A CUDA graph's launches are not counted, but its receives show. So do those of a collective that
 * all have launched and no GPU has reached, and there a rank that only sends looks free.
 */
static void name_awaited(const struct job_health *job, const struct group *group,
                         struct finding *finding)
{
    const bool has_begun = has_any_begun(group);

    FOR_EACH_WORKER(worker, group) {
        if (worker->marks.is_awaited && (has_begun || worker->marks.owes_send) &&
            waits_is_free(worker, job->now_ns))
            finding_name(finding, worker);
    }
}

static bool find_stuck_gpu(const struct group *group, struct finding *finding)
{
    if (group->known_count >= group->size)
        chunks_name_stuck_gpus(group, finding);
    if (finding->worker_count == 0)
        return false;
    finding->cause = HEALTH_GPU_STUCK;
    waits_say_waiters(group, finding);
    finding_say(finding, "; ");
    finding_say_culprits(finding);
    finding_say(finding, " launched the collective, but %s not begun it",
                finding_verb(finding, "its GPU has", "their GPUs have"));
    return true;
}

static void say_unknown(const struct group *group, struct finding *finding, int64_t now_ns)
{
    const uint32_t count = group->size - group->known_count;

    if (group->known_count >= group->size)
        return;
    finding_say(finding, "; %s %s unknown", finding_number(count).text,
                count == 1 ? "rank is" : "ranks are");
    FOR_EACH_WORKER(worker, group) {
        if (!worker_is_known(worker, now_ns)) {
            finding_say(finding, ", and the agent of %s is silent", worker->host);
            return;
        }
    }
}

/* Some ranks wait, and all processes run. False while details are on their way. */
static bool follow_waits(struct job_health *job, struct group *group, struct finding *finding)
{
    if (!waits_add_p2p(job, group))
        return false;
    waits_name_laggards(group, finding, job->now_ns);
    if (blame_launch(job, group, finding))
        return true;
    if (!chunks_examine(job, group, finding))
        return false;
    if (finding->cause != HEALTH_IDLE)
        return true;
    name_awaited(job, group, finding);
    if (finding->worker_count == 0)
        waits_name_outlier(group, finding, job->now_ns);
    if (blame_launch(job, group, finding) || find_stuck_gpu(group, finding))
        return true;
    if (has_any_begun(group)) {
        finding->cause = HEALTH_UNEXPLAINED;
        waits_say_waiters(group, finding);
    } else {
        finding_say(finding, "no GPU has begun the collectives that are launched");
    }
    return true;
}

/* Whether the group has been quiet for so long. If not, it is looked at again when it may be. */
static bool has_outlasted(struct job_health *job, const struct group *group, int64_t patience_ns)
{
    if (group->quiet_ns < patience_ns)
        job->stall_valid_ns = clock_earlier(job->stall_valid_ns, group->moved_ns + patience_ns);
    return group->quiet_ns >= patience_ns;
}

/* The finding comes in as idle, with no text. False while details are on their way. */
static bool diagnose(struct job_health *job, struct group *group, struct finding *finding)
{
    const bool has_waiter = waits_survey(group, job->now_ns);
    const bool is_overdue = has_waiter && has_outlasted(job, group, patience_usual_ns(job, group));

    job->is_start_up_wait = patience_is_start_up(job, group);
    if (is_suspended(group, job->now_ns)) {
        finding_say(finding, "all ranks are stopped");
        return true;
    }
    if (!mismatch_find(job, group, is_overdue, finding))
        return false;
    if (finding->cause == HEALTH_MISMATCH || find_stopped(job, group, has_waiter, finding) ||
        (has_waiter && find_gone(job, group, finding)))
        return true;
    job->is_usual_wait |= has_waiter;
    if (!has_waiter)
        finding_say(finding, "no rank waits for another");
    else if (!is_overdue)
        waits_say_waiters(group, finding);
    else if (!follow_waits(job, group, finding))
        return false;
    job->is_usual_wait &= !patience_is_personal(finding);
    if (patience_may_be_busy(finding->cause) &&
        !has_outlasted(job, group, patience_for_culprits_ns(job, finding))) {
        finding->cause = HEALTH_IDLE;
        finding->worker_count = 0;
    }
    return true;
}

static uint64_t digest_quiet_groups(const struct job_health *job)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < job->group_count; i++) {
        if (job->groups[i].quiet_ns >= MIN_PATIENCE_NS)
            digest = random_mix(random_mix(digest, i), job->groups[i].known_count);
    }
    return digest;
}

/* Whether some group is still in the silence that the job's `stall` was found in. */
static bool goes_on(const struct job_health *job)
{
    for (const struct group *group = job->groups; group < job->groups + job->group_count; group++) {
        const bool is_elsewhere =
            job->group_count > 1 && group->moved_ns < job->stall.since_ns - SAME_SILENCE_NS;

        if (group->quiet_ns >= MIN_PATIENCE_NS && !is_elsewhere &&
            group->moved_ns <= job->stall.since_ns + SAME_SILENCE_NS)
            return true;
    }
    return false;
}

static void end_stall(struct job_health *job)
{
    patience_learn(job);
    job->stall = (struct finding){0};
    job->stalled_ns = 0;
    job->is_usual_wait = false;
    job->has_news = true;
}

/* False where a group's details are on their way. */
static bool diagnose_all(struct job_health *job, struct finding *gravest)
{
    bool has_all = true;

    for (struct group *group = job->groups; group < job->groups + job->group_count; group++) {
        struct finding finding = {.cause = HEALTH_IDLE, .since_ns = group->moved_ns};

        if (group->quiet_ns < MIN_PATIENCE_NS)
            continue;
        if (!diagnose(job, group, &finding)) {
            has_all = false;
            waits_say_waiters(group, &finding);
        }
        say_unknown(group, &finding, job->now_ns);
        if (gravest->cause <= HEALTH_IDLE && finding.cause > gravest->cause)
            *gravest = finding;
    }
    return has_all;
}

/* It may have been freed, so only its address counts. */
static bool is_kept(const struct job_health *job, const struct health_worker *wanted)
{
    for (size_t i = 0; i < job->group_count; i++) {
        FOR_EACH_WORKER(worker, &job->groups[i]) {
            if (worker == wanted)
                return true;
        }
    }
    return false;
}

/* A watchdog kills the ranks that wait, and with them what shows who they waited for. */
static bool have_culprits_outlived_victims(const struct job_health *job)
{
    const struct finding *stall = &job->stall;
    const struct health_worker *worker;
    bool holds = false;

    if (job->stalled_ns == 0 || stall->worker_count == 0)
        return false;
    MAP_FOR_EACH(worker, &job->workers)
        holds |= worker->state == WORKER_GONE && worker->state_since_ns > job->stalled_ns;
    for (uint32_t i = 0; holds && i < finding_named(stall->worker_count); i++)
        holds = is_kept(job, stall->workers[i]) && worker_is_live(stall->workers[i], job->now_ns);
    for (uint32_t i = 0; holds && i < finding_named(stall->connection_count); i++)
        holds = is_kept(job, stall->connections[i][0]) && is_kept(job, stall->connections[i][1]);
    return holds;
}

void stall_review(struct job_health *job)
{
    struct finding finding = {0};
    const uint64_t inputs = digest_quiet_groups(job);

    if (job->stall.cause != HEALTH_NO_CAUSE && !goes_on(job))
        end_stall(job);
    if (!job->has_news && inputs == job->stall_inputs && job->now_ns < job->stall_valid_ns)
        return;
    job->has_news = false;
    job->stall_inputs = inputs;
    job->stall_valid_ns = NEVER_NS;
    if (have_culprits_outlived_victims(job))
        return;
    /* A stall does not end because an agent has sent its positions again, without their details. */
    if (!diagnose_all(job, &finding) && job->stalled_ns != 0 && !job->needs_grouping)
        return;
    job->stall = finding;
    if (health_state_of(finding.cause) != HEALTH_STALLED) {
        job->stalled_ns = 0;
        return;
    }
    job->stalled_ns = job->stalled_ns != 0 ? job->stalled_ns : job->now_ns;
    job->is_usual_wait &= patience_may_be_busy(finding.cause);
    for (uint32_t i = 0; i < finding_named(finding.worker_count); i++)
        finding.workers[i]->is_accused = true;
}
