#include "engine/group.h"

#include "engine/bottlenecks.h"
#include "engine/check.h"
#include "engine/link.h"
#include "engine/orders.h"
#include "engine/progress.h"
#include "engine/view.h"

#include <stdlib.h>

/*
 * A job that meets unexpected traffic on one link cannot use all that others give up for it on the
 * rest. Pacing can lose once this fraction of a group's jobs may cross a link that is down, or this
 * fraction of its crossings of contended links are uncertain.
 */
#define MAX_REROUTED_FRACTION 0.2
#define MAX_UNCERTAIN_FRACTION 0.2

/* Planning around bursts (burst_limit.h) pays only while some jobs are clear of them. */
#define MAX_BACKGROUND_FRACTION 0.75

/*
 * A decision takes time in proportion to the group, and so does the rate of its events. So a group
 * of this many communicators moves in steps, which grow with it, and one decision answers all the
 * events in each.
 */
#define MIN_STEPPED_COUNT 64
#define STEP_NS_FOR_EACH (4 * MICROSECOND_NS)

static void mark_stale(struct engine *engine, struct engine_job *job)
{
    job->group = NULL;
    if (job->is_stale)
        return;
    job->is_stale = true;
    engine->stale[engine->stale_count++] = job;
}

static void destroy(struct group *group)
{
    free(group->safety.jobs);
    view_free(&group->view);
    free(group);
}

void group_invalidate(struct engine *engine, struct engine_job *job)
{
    struct group *group = job->group;

    if (!group) {
        mark_stale(engine, job);
        return;
    }
    progress_advance_group(engine, group);
    for (size_t i = 0; i < group->view.job_count; i++)
        mark_stale(engine, job_of(group->view.jobs[i]));
    timers_set(&engine->timers, &group->timer, NEVER_NS);
    destroy(group);
}

void group_review_link(struct engine *engine, uint32_t number)
{
    const struct engine_link *link = &engine->links[number];

    if (!link_classify(engine, number))
        return;
    for (size_t i = 0; i < link->use_count; i++)
        group_invalidate(engine, link->uses[i].pattern->communicator->job);
}

void group_forget_job(struct engine *engine, const struct engine_job *job)
{
    for (size_t i = engine->stale_count; job->is_stale && i-- > 0;) {
        if (engine->stale[i] == job) {
            engine->stale[i] = engine->stale[--engine->stale_count];
            break;
        }
    }
}

/* The jobs that are joined to one, which are gathered in engine->members, and what they face. */
struct search {
    uint64_t visit;
    size_t job_count;
    size_t communicator_count;
    size_t rerouted_jobs;        /* that may cross a link that is down */
    size_t jobs_with_background; /* traffic on some link */
    size_t contended_crossings;  /* of links that may overload */
    size_t uncertain_crossings;  /* of those, where the engine cannot predict what it will meet */
    size_t hidden_crossings;     /* of those, where unknown ECMP paths are the reason */
    bool has_partly_covered;
    bool has_probed_link;
    bool has_unconfirmed_link; /* that several jobs may overload */
};

static void add_member(struct engine *engine, struct search *search, struct engine_job *job)
{
    if (job->visit == search->visit)
        return;
    job->visit = search->visit;
    group_invalidate(engine, job);
    engine->members[search->job_count++] = job;
}

static void note_risks(struct search *search, const struct engine_link *link,
                       const struct engine_pattern *pattern)
{
    struct engine_job *job = pattern->communicator->job;
    enum bypass_reason risk = link->risk;

    search->has_probed_link |= link->is_probed_by_jobs;
    search->has_unconfirmed_link |= link->may_join_jobs && !link->joins_jobs;
    if (!link->may_overload && !link->has_hidden_contention && !link->risk)
        return;
    if (link_find_use(link, pattern)->worst_share == 0)
        return;
    if (!risk && link->has_hidden_contention)
        risk = BYPASS_ECMP_PATHS_UNKNOWN;
    search->hidden_crossings += link->has_hidden_contention;
    search->contended_crossings++;
    search->uncertain_crossings += link->has_hidden_contention || link->state.is_down;
    job->meets_background |= link->state.has_background;
    if (link->risk || !job->risk)
        job->risk = risk;
}

static void follow_links(struct engine *engine, struct search *search,
                         struct engine_pattern *pattern)
{
    pattern->has_metered_link = false;
    for (size_t i = 0; i < pattern->link_count; i++) {
        struct engine_link *link = &engine->links[pattern->links[i]];

        pattern->has_metered_link |= link_is_metered(link);
        note_risks(search, link, pattern);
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

        job->risk = BYPASS_NONE;
        job->meets_background = false;
        search.has_partly_covered |= job->partly_covered;
        FOR_EACH_COMMUNICATOR(communicator, job) {
            search.communicator_count += communicator->pattern != NULL;
            FOR_EACH_PATTERN(pattern, communicator)
                follow_links(engine, &search, pattern);
        }
        search.jobs_with_background += job->meets_background;
        search.rerouted_jobs +=
            job->risk && job->risk != BYPASS_ECMP_PATHS_UNKNOWN && !job->meets_background;
    }
    return search;
}

static bool are_many(const struct search *search, size_t crossings)
{
    return (double)crossings > MAX_UNCERTAIN_FRACTION * (double)search->contended_crossings;
}

static bool is_too_uncertain(const struct search *search)
{
    return (double)search->rerouted_jobs > MAX_REROUTED_FRACTION * (double)search->job_count ||
           (double)search->jobs_with_background >
               MAX_BACKGROUND_FRACTION * (double)search->job_count ||
           are_many(search, search->uncertain_crossings);
}

/*
 * Traffic that cannot be paced takes whatever a paced job gives up, so its contenders must run
 * free, and then so must theirs. A job that unknown ECMP paths may slow cannot use what others give
 * up for it.
 */
static enum bypass_reason find_bypass_reason(const struct engine *engine,
                                             const struct search *search)
{
    const bool avoids_unknown_traffic = engine->policy->avoids_unknown_traffic;

    if (!engine->policy->decide && !engine->policy->shift_ns)
        return BYPASS_POLICY_GIVES_NO_ORDERS;
    if (search->communicator_count == 0)
        return BYPASS_NO_TRAFFIC;
    if (search->hidden_crossings > 0 &&
        (search->job_count == 1 ||
         (avoids_unknown_traffic && are_many(search, search->hidden_crossings))))
        return BYPASS_ECMP_PATHS_UNKNOWN;
    if (search->job_count == 1 && search->has_probed_link)
        return BYPASS_CAPACITY_PROBE;
    if (search->job_count == 1)
        return search->has_unconfirmed_link ? BYPASS_CAPACITY_UNCONFIRMED : BYPASS_UNCONTENDED;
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
    if (job->risk && engine->policy->avoids_unknown_traffic && reason != BYPASS_ECMP_PATHS_UNKNOWN)
        job->bypass = job->risk;
    if (job->partly_covered)
        job->bypass = BYPASS_PARTLY_COVERED;
    FOR_EACH_COMMUNICATOR(communicator, job) {
        progress_advance(engine, communicator);
        progress_run_free(communicator);
        orders_note_speeds(engine, communicator);
    }
}

static int compare_jobs(const void *a, const void *b)
{
    const struct policy_job *const *first = a;
    const struct policy_job *const *second = b;

    return (*first)->serial < (*second)->serial ? -1 : 1;
}

static void add_to_group(struct engine *engine, struct group *group, struct engine_job *job)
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
            progress_run_free(communicator);
            orders_note_speeds(engine, communicator);
        }
        if (communicator->view.is_running)
            view_insert_running(view, &communicator->view);
    }
}

static bool populate(struct engine *engine, struct group *group, const struct search *search)
{
    struct policy_group *view = &group->view;

    if (search->communicator_count >= MIN_STEPPED_COUNT)
        group->step_ns = STEP_NS_FOR_EACH * (int64_t)search->communicator_count;
    *view = (struct policy_group){
        .job_count = search->job_count,
        .control_delay_s = clock_seconds(engine->control_delay_ns + group->step_ns),
        .now_ns = engine->now_ns,
        .step_s = clock_seconds(group->step_ns),
        .maxmin = &engine->maxmin,
    };
    if (!view_allocate(view, search->job_count, search->communicator_count))
        return false;
    for (size_t i = 0; i < view->job_count; i++)
        view->jobs[i] = &engine->members[i]->view;
    qsort(view->jobs, view->job_count, sizeof *view->jobs, compare_jobs);
    for (size_t i = 0; i < view->job_count; i++)
        add_to_group(engine, group, job_of(view->jobs[i]));
    return bottlenecks_choose(engine, group) &&
           view_allocate_links(view, view->link_count, view->communicator_count) &&
           check_begin(engine, group) &&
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
    group->meets_background = search->jobs_with_background > 0;
    group->decide_ns = engine->now_ns;
    group->timer.owner = group;
    timers_set(&engine->timers, &group->timer, engine->now_ns);
    return true;
}

static bool knows_all_contenders(enum bypass_reason bypass)
{
    return bypass == BYPASS_NONE || bypass == BYPASS_UNCONTENDED ||
           bypass == BYPASS_CAPACITY_PROBE || bypass == BYPASS_CAPACITY_UNCONFIRMED ||
           bypass == BYPASS_MEASURED_HARM || bypass == BYPASS_EXPECTED_HARM;
}

/* A job that falls short is evidence against its links only if nothing else could explain that. */
static void tell_estimator(const struct engine_job *job)
{
    const bool is_predictable = !job->risk && knows_all_contenders(job->bypass);

    FOR_EACH_COMMUNICATOR(communicator, job) {
        FOR_EACH_PATTERN(pattern, communicator)
            estimator_set_predictable(pattern->sender, is_predictable);
    }
}

void group_rebuild(struct engine *engine)
{
    /* A search may add to the list, but only jobs that are not on it. */
    for (size_t i = 0; i < engine->stale_count; i++) {
        if (engine->stale[i]->visit > engine->rebuilt_serial)
            continue;

        const struct search search = find_members(engine, engine->stale[i]);
        enum bypass_reason reason = find_bypass_reason(engine, &search);

        if (!reason && !form(engine, &search))
            reason = BYPASS_OUT_OF_MEMORY;
        for (size_t k = 0; k < search.job_count; k++) {
            if (reason)
                bypass_job(engine, engine->members[k], reason);
            tell_estimator(engine->members[k]);
        }
    }
    while (engine->stale_count > 0)
        engine->stale[--engine->stale_count]->is_stale = false;
    engine->rebuilt_serial = engine->serial;
}
