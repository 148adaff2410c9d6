#include "common/base/array.h"
#include "common/base/clock.h"
#include "engine/model.h"

#include <stdlib.h>

/*
 * A job that meets unforeseen traffic on one link cannot use all that others give up for it on the
 * rest. Pacing can lose once this part of a group's jobs may cross a link that is down, or this
 * part of its crossings of contended links are in doubt.
 */
#define MAX_TROUBLED_JOBS 0.2
#define MAX_HAZARDS 0.2

/* Bursts are planned around (burst.c), but that pays only while some jobs are clear of them. */
#define MAX_JOBS_WITH_STRANGERS 0.75

bool job_is_foreseeable(const struct engine_job *job)
{
    return !job->hazard && (!job->bypass || job->bypass == BYPASS_UNCONTENDED ||
                            job->bypass == BYPASS_CAPACITY_PROBE);
}

static void mark_unsettled(struct engine *engine, struct engine_job *job)
{
    job->group = NULL;
    if (job->is_unsettled)
        return;
    job->is_unsettled = true;
    engine->unsettled[engine->unsettled_count++] = job;
}

static void destroy(struct group *group)
{
    free(group->view.jobs);
    free(group->view.communicators);
    free(group->view.running);
    free(group->view.demands);
    free(group);
}

void group_unsettle(struct engine *engine, struct engine_job *job)
{
    struct group *group = job->group;

    if (!group) {
        mark_unsettled(engine, job);
        return;
    }
    progress_advance_group(engine, group);
    for (size_t i = 0; i < group->view.job_count; i++)
        mark_unsettled(engine, job_of(group->view.jobs[i]));
    timers_set(&engine->timers, &group->timer, NEVER_NS);
    destroy(group);
}

/* The jobs that are joined to one, gathered in engine->members. */
struct search {
    uint64_t visit;
    size_t job_count;
    size_t communicator_count;
    bool has_partly_covered;
    size_t troubled_count;  /* of its jobs, those that may cross a link that is down */
    size_t stranger_count;  /* and those that meet outside traffic */
    size_t contended_count; /* of crossings of links that may overload */
    size_t hazard_count;    /* of those, where the engine cannot foresee what it will meet */
    bool has_hidden_rivals; /* and no counters to find them by */
    bool has_doubt;
};

static void add_member(struct engine *engine, struct search *search, struct engine_job *job)
{
    if (job->visit == search->visit)
        return;
    job->visit = search->visit;
    group_unsettle(engine, job);
    engine->members[search->job_count++] = job;
}

static void note_hazards(struct search *search, const struct engine_link *link,
                         const struct engine_pattern *pattern)
{
    struct engine_job *job = pattern->communicator->job;
    enum bypass_reason hazard = link->trouble;

    search->has_doubt |= link->is_in_doubt;
    if (!link->can_overload && !link->hides_rivals && !link->trouble)
        return;
    if (link_find_use(link, pattern)->worst_share == 0)
        return;
    if (!hazard && link->hides_rivals)
        hazard = BYPASS_ECMP_PATHS_UNLEARNED;
    search->has_hidden_rivals |= link->hides_rivals && !link->verdict.is_counted;
    search->contended_count++;
    search->hazard_count += link->hides_rivals || link->verdict.is_down;
    job->meets_strangers |= link->verdict.has_strangers;
    if (link->trouble || !job->hazard)
        job->hazard = hazard;
}

static void follow_links(struct engine *engine, struct search *search,
                         const struct engine_pattern *pattern)
{
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];

        note_hazards(search, link, pattern);
        if (!link->joins_jobs || link->visit == search->visit || link_share(link, pattern) == 0)
            continue;
        link->visit = search->visit;
        for (size_t k = 0; k < link->use_count; k++) {
            if (link->uses[k].known_share > 0)
                add_member(engine, search, link->uses[k].pattern->communicator->job);
        }
    }
}

static struct search find_members(struct engine *engine, struct engine_job *first)
{
    struct search search = {.visit = ++engine->serial};

    add_member(engine, &search, first);
    for (size_t i = 0; i < search.job_count; i++) {
        struct engine_job *job = engine->members[i];

        job->hazard = BYPASS_NONE;
        job->meets_strangers = false;
        search.has_partly_covered |= job->partly_covered;
        FOR_EACH_COMMUNICATOR(communicator, job) {
            search.communicator_count += communicator->pattern != NULL;
            FOR_EACH_PATTERN(pattern, communicator)
                follow_links(engine, &search, pattern);
        }
        search.stranger_count += job->meets_strangers;
        search.troubled_count +=
            job->hazard && job->hazard != BYPASS_ECMP_PATHS_UNLEARNED && !job->meets_strangers;
    }
    return search;
}

static bool is_too_uncertain(const struct search *search)
{
    return (double)search->troubled_count > MAX_TROUBLED_JOBS * (double)search->job_count ||
           (double)search->stranger_count > MAX_JOBS_WITH_STRANGERS * (double)search->job_count ||
           (double)search->hazard_count > MAX_HAZARDS * (double)search->contended_count;
}

/*
 * Traffic that cannot be paced takes whatever a paced job gives up, so its rivals must run free,
 * and then so must theirs. A job that hashed paths may slow cannot use what others give up for it.
 */
static enum bypass_reason find_bypass_reason(const struct engine *engine,
                                             const struct search *search)
{
    const bool avoids_unknown_traffic = engine->policy->avoids_unknown_traffic;

    if (!engine->policy->decide)
        return BYPASS_POLICY_GIVES_NO_ORDERS;
    if (search->communicator_count == 0)
        return BYPASS_NO_TRAFFIC;
    if (search->has_hidden_rivals && (avoids_unknown_traffic || search->job_count == 1))
        return BYPASS_ECMP_PATHS_UNKNOWN;
    if (search->job_count == 1)
        return search->has_doubt ? BYPASS_CAPACITY_PROBE : BYPASS_UNCONTENDED;
    if (avoids_unknown_traffic && is_too_uncertain(search))
        return BYPASS_CONTENDERS_UNPREDICTABLE;
    if (search->has_partly_covered && avoids_unknown_traffic)
        return BYPASS_CONTENDER_PARTLY_COVERED;
    return BYPASS_NONE;
}

static void bypass_job(struct engine *engine, struct engine_job *job, enum bypass_reason reason)
{
    job->group = NULL;
    job->bypass = reason;
    if (job->hazard && engine->policy->avoids_unknown_traffic &&
        reason != BYPASS_ECMP_PATHS_UNKNOWN)
        job->bypass = job->hazard;
    if (job->partly_covered)
        job->bypass = BYPASS_PARTLY_COVERED;
    FOR_EACH_COMMUNICATOR(communicator, job) {
        progress_advance(engine, communicator);
        progress_free(communicator);
        engine_touch(engine, communicator);
    }
}

static int compare_jobs(const void *a, const void *b)
{
    const struct policy_job *const *first = a;
    const struct policy_job *const *second = b;

    return (*first)->serial < (*second)->serial ? -1 : 1;
}

static void insert_running(struct policy_group *group, struct policy_communicator *communicator)
{
    size_t place = group->running_count++;

    for (; place > 0 && group->running[place - 1]->ready_serial > communicator->ready_serial;
         place--)
        group->running[place] = group->running[place - 1];
    group->running[place] = communicator;
}

static void enrol(struct engine *engine, struct group *group, struct engine_job *job)
{
    struct policy_group *view = &group->view;

    job->group = group;
    job->bypass = BYPASS_NONE;
    FOR_EACH_COMMUNICATOR(communicator, job) {
        progress_advance(engine, communicator);
        communicator->view.burst_loss = 0;
        if (communicator->pattern) {
            view->communicators[view->communicator_count++] = &communicator->view;
        } else {
            progress_free(communicator);
            engine_touch(engine, communicator);
        }
        if (communicator->view.is_running)
            insert_running(view, &communicator->view);
    }
}

static bool populate(struct engine *engine, struct group *group, const struct search *search)
{
    struct policy_group *view = &group->view;

    *view = (struct policy_group){
        .jobs = array_create(search->job_count, sizeof *view->jobs),
        .job_count = search->job_count,
        .communicators = array_create(search->communicator_count, sizeof *view->communicators),
        .running = array_create(search->communicator_count, sizeof *view->running),
        .control_delay_s = clock_seconds(engine->control_delay_ns),
        .now_ns = engine->now_ns,
        .maxmin = &engine->maxmin,
        .demands = array_create(search->communicator_count, sizeof *view->demands),
    };
    if (!view->jobs || !view->communicators || !view->running || !view->demands)
        return false;
    for (size_t i = 0; i < view->job_count; i++)
        view->jobs[i] = &engine->members[i]->view;
    qsort(view->jobs, view->job_count, sizeof *view->jobs, compare_jobs);
    for (size_t i = 0; i < view->job_count; i++)
        enrol(engine, group, job_of(view->jobs[i]));
    return links_choose(engine, group) &&
           maxmin_reserve(&engine->maxmin, view->link_count, view->communicator_count) &&
           (!engine->policy->regroup || engine->policy->regroup(engine->policy_state, view));
}

static bool form(struct engine *engine, const struct search *search)
{
    struct group *group = calloc(1, sizeof *group);

    if (!group)
        return false;
    if (!populate(engine, group, search)) {
        destroy(group);
        return false;
    }
    group->meets_strangers = search->stranger_count > 0;
    group->decide_ns = engine->now_ns;
    group->timer.owner = group;
    timers_set(&engine->timers, &group->timer, engine->now_ns);
    return true;
}

void group_settle(struct engine *engine)
{
    /* A search may add to the list, but only jobs that are not on it. */
    for (size_t i = 0; i < engine->unsettled_count; i++) {
        if (engine->unsettled[i]->visit > engine->settled_serial)
            continue;

        const struct search search = find_members(engine, engine->unsettled[i]);
        enum bypass_reason reason = find_bypass_reason(engine, &search);

        if (!reason && !form(engine, &search))
            reason = BYPASS_OUT_OF_MEMORY;
        for (size_t k = 0; reason && k < search.job_count; k++)
            bypass_job(engine, engine->members[k], reason);
    }
    while (engine->unsettled_count > 0)
        engine->unsettled[--engine->unsettled_count]->is_unsettled = false;
    engine->settled_serial = engine->serial;
}

void group_set_running(struct engine_communicator *communicator, bool is_running)
{
    struct group *group = communicator->job->group;
    const bool was_running = communicator->view.is_running;
    size_t kept = 0;

    communicator->view.is_running = is_running;
    if (!group || is_running == was_running)
        return;
    if (is_running) {
        insert_running(&group->view, &communicator->view);
        return;
    }
    for (size_t i = 0; i < group->view.running_count; i++) {
        if (group->view.running[i] != &communicator->view)
            group->view.running[kept++] = group->view.running[i];
    }
    group->view.running_count = kept;
}
