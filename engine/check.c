#include "engine/check.h"

#include "common/base/array.h"

/* Much less than a spell. */
#define REVIEW_NS (25 * MILLISECOND_NS)

/* Another stream is timed once it has done this many times the work of the one that is. */
#define RETIMING_RATIO 2

/* Or once that one has been silent for this long. */
#define SILENT_ITERATIONS 10
#define MIN_SILENCE_S 5.0

static void show_phase(const struct engine *engine, struct group *group)
{
    const struct policy *policy = engine->policy;
    enum bypass_reason bypass = BYPASS_NONE;

    if (group->safety.phase == SAFETY_BACKED_OFF)
        bypass = BYPASS_MEASURED_HARM;
    else if (policy->expects_harm && group->safety.job_count > 0 &&
             policy->expects_harm(&group->view))
        bypass = BYPASS_EXPECTED_HARM;
    group->view.is_free = bypass != BYPASS_NONE || group->safety.phase == SAFETY_SPELL;
    for (size_t i = 0; i < group->view.job_count; i++)
        job_of(group->view.jobs[i])->bypass = bypass;
}

/* Transfers are slowed on purpose, and orders that are not sent have no effect to measure. */
static bool is_checked(const struct engine *engine, const struct engine_job *job)
{
    return engine->policy->is_checked && !job->transfer.job && !job->view.is_shadowed;
}

bool check_begin(struct engine *engine, struct group *group)
{
    const struct policy_group *view = &group->view;
    struct safety_group *safety = &group->safety;
    uint64_t newest = 0;
    double heaviest = 0;

    safety->jobs = array_create(view->job_count, sizeof *safety->jobs);
    if (!safety->jobs)
        return false;
    for (size_t i = 0; i < view->job_count; i++) {
        if (!job_of(view->jobs[i])->transfer.job)
            newest = view->jobs[i]->serial;
        if (is_checked(engine, job_of(view->jobs[i])))
            heaviest = fmax(heaviest, view->jobs[i]->tenant_weight);
    }
    for (size_t i = 0; i < view->job_count; i++) {
        struct engine_job *job = job_of(view->jobs[i]);

        if (job->newest_contender < newest) {
            job->newest_contender = newest;
            comparison_note_contender(&job->safety.comparison);
        }
        job->safety.weight = job->view.weight;
        job->safety.allowance = heaviest / job->view.tenant_weight;
        if (is_checked(engine, job))
            safety->jobs[safety->job_count++] = &job->safety;
        else
            safety_exempt(&job->safety, engine->now_ns);
    }
    safety_join(safety, &engine->random, engine->now_ns);
    show_phase(engine, group);
    return true;
}

static bool has_fallen_silent(const struct engine_communicator *timed, int64_t now_ns)
{
    return clock_seconds(now_ns - timed->view.ready_ns) >
           SILENT_ITERATIONS * iteration_time_s(&timed->iteration) + MIN_SILENCE_S;
}

void check_note_cycle(struct engine_communicator *communicator, int64_t now_ns)
{
    struct engine_job *job = communicator->job;
    struct comparison *comparison = &job->safety.comparison;
    const struct past_collective *latest = &communicator->latest;

    communicator->work_s += (double)latest->work_s;
    if (job->timed && job->timed != communicator && has_fallen_silent(job->timed, now_ns))
        job->timed->work_s = 0;
    if (!job->timed || communicator->work_s > RETIMING_RATIO * job->timed->work_s) {
        job->timed = communicator;
        if (job->steering)
            steering_note_cycle(job->steering, NULL, now_ns);
        comparison_forget_times(comparison);
    }
    if (job->timed != communicator)
        return;
    job->safety.iteration_s = iteration_time_s(&communicator->iteration);
    if (job->steering)
        steering_note_cycle(job->steering,
                            &(struct steering_cycle){latest->bytes, latest->taken_s + latest->gap_s,
                                                     communicator->iteration.length,
                                                     job->safety.iteration_s},
                            now_ns);
    if (job->safety.phase == SAFETY_UNCHECKED ||
        (!job->group && safety_is_stale(&job->safety, now_ns)))
        comparison_forget_times(comparison);
    else
        comparison_add_cycle(comparison, latest->bytes, latest->taken_s + latest->gap_s,
                             communicator->iteration.length);
}

void check_note_departure(const struct engine_job *job)
{
    for (size_t i = 0; job->group && !job->transfer.job && i < job->group->safety.job_count; i++)
        comparison_note_contender(&job->group->safety.jobs[i]->comparison);
}

void check_review(struct engine *engine, struct group *group)
{
    if (engine->now_ns < group->review_ns)
        return;
    group->review_ns = engine->now_ns + REVIEW_NS;
    for (size_t i = 0; i < group->view.job_count; i++)
        job_of(group->view.jobs[i])->safety.expected_loss = group->view.jobs[i]->expected_loss;
    safety_review(&group->safety, &engine->random, engine->now_ns);
    show_phase(engine, group);
}
