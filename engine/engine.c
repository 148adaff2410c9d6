#include "engine/engine.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "engine/burst_limit.h"
#include "engine/group.h"
#include "engine/link.h"
#include "engine/orders.h"
#include "engine/pattern.h"
#include "engine/progress.h"

#include <stdlib.h>

/* An order's speed is above 0. This one holds a collective as well as 0 would. */
#define MIN_SPEED 1e-9

/* A group that runs free for a burst is looked at about as often as progress is reported. */
#define BURST_REVIEW_NS (20 * MILLISECOND_NS)

struct engine *engine_create(const struct fabric *fabric, const struct engine_options *options)
{
    struct engine *engine = calloc(1, sizeof *engine);

    if (!engine)
        return NULL;
    engine->fabric = fabric;
    engine->policy = options->policy;
    engine->aim = options->aim;
    engine->control_delay_ns = options->control_delay_ns;
    engine->policy_state = array_create(options->policy->state_bytes, 1);
    engine->router = router_create(fabric);
    engine->estimator = estimator_create(engine->router);
    if (!engine->policy_state || !engine->router || !engine->estimator) {
        engine_destroy(engine);
        return NULL;
    }
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    for (struct engine_job *job = engine->jobs, *next; job; job = next) {
        next = job->next;
        engine_remove_job(engine, job, engine->now_ns);
    }
    if (engine->policy_state && engine->policy->clear)
        engine->policy->clear(engine->policy_state);
    estimator_destroy(engine->estimator);
    if (engine->router)
        router_destroy(engine->router);
    for (size_t link = 0; link < engine->link_capacity; link++)
        free(engine->links[link].uses);
    timers_clear(&engine->timers);
    maxmin_clear(&engine->maxmin);
    free(engine->policy_state);
    free(engine->links);
    link_loads_clear(&engine->loads);
    free(engine->stale);
    free(engine->members);
    free(engine->changed);
    free(engine->orders);
    free(engine);
}

struct engine_job *engine_add_job(struct engine *engine, const struct engine_job_info *info,
                                  int64_t now_ns)
{
    const size_t count = engine->job_count + 1;
    struct engine_job *job = calloc(1, sizeof *job);
    void *state = array_create(engine->policy->job_state_bytes, 1);

    if (!job || !state || !timers_reserve(&engine->timers, count) ||
        !ARRAY_RESERVE(engine->stale, engine->stale_capacity, count) ||
        !ARRAY_RESERVE(engine->members, engine->member_capacity, count)) {
        free(state);
        free(job);
        return NULL;
    }
    job->view.serial = ++engine->serial;
    job->view.state = state;
    job->bypass = BYPASS_NO_TRAFFIC;
    job->next = engine->jobs;
    if (job->next)
        job->next->previous = job;
    engine->jobs = job;
    engine->job_count = count;
    engine_update_job(engine, job, info, now_ns);
    return job;
}

void engine_update_job(struct engine *engine, struct engine_job *job,
                       const struct engine_job_info *info, int64_t now_ns)
{
    const uint32_t gpus = info->gpus > 0 ? info->gpus : 1;
    const double weight = isnormal(info->weight) && info->weight > 0 ? info->weight : 1;

    engine->now_ns = now_ns;
    group_invalidate(engine, job);
    job->view.tenant_weight = weight;
    job->view.weight = engine->aim == ENGINE_AIM_THROUGHPUT ? weight * gpus : weight;
    job->view.gpus = gpus;
    job->partly_covered = info->partly_covered;
}

void engine_remove_job(struct engine *engine, struct engine_job *job, int64_t now_ns)
{
    engine->now_ns = now_ns;
    for (struct engine_communicator *each = job->communicators, *next; each; each = next) {
        next = each->next;
        engine_remove_communicator(engine, each, now_ns);
    }
    group_forget_job(engine, job);
    if (job->next)
        job->next->previous = job->previous;
    *(job->previous ? &job->previous->next : &engine->jobs) = job->next;
    engine->job_count--;
    free(job->transfer);
    free(job->view.state);
    free(job);
}

struct engine_communicator *engine_add_communicator(struct engine *engine, struct engine_job *job,
                                                    void *owner)
{
    const size_t count = engine->communicator_count + 1;
    struct engine_communicator *communicator = calloc(1, sizeof *communicator);
    void *state = array_create(engine->policy->communicator_state_bytes, 1);

    if (!communicator || !state ||
        !ARRAY_RESERVE(engine->changed, engine->changed_capacity, count) ||
        !ARRAY_RESERVE(engine->orders, engine->order_capacity, count)) {
        free(state);
        free(communicator);
        return NULL;
    }
    communicator->view = (struct policy_communicator){
        .job = &job->view, .state = state, .speed = ORDER_FREE, .standing_speed = ORDER_FREE};
    communicator->order =
        (struct order){.owner = owner, .speed = ORDER_FREE, .standing_speed = ORDER_FREE};
    communicator->job = job;
    communicator->next = job->communicators;
    job->communicators = communicator;
    engine->communicator_count = count;
    return communicator;
}

void engine_remove_communicator(struct engine *engine, struct engine_communicator *communicator,
                                int64_t now_ns)
{
    struct engine_communicator **place = &communicator->job->communicators;

    for (struct engine_pattern *each = communicator->patterns, *next; each; each = next) {
        next = each->next;
        engine_remove_pattern(engine, each, now_ns);
    }
    orders_forget(engine, communicator);
    while (*place != communicator)
        place = &(*place)->next;
    *place = communicator->next;
    engine->communicator_count--;
    free(communicator->view.state);
    free(communicator);
}

struct engine_pattern *engine_add_pattern(struct engine *engine,
                                          struct engine_communicator *communicator,
                                          const struct connection *connections, size_t count,
                                          struct error *error)
{
    return pattern_add(engine, communicator, connections, count, error);
}

void engine_inherit_pattern(struct engine *engine, struct engine_pattern *pattern,
                            struct engine_pattern *replaced)
{
    pattern_inherit(engine, pattern, replaced);
}

void engine_remove_pattern(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns)
{
    engine->now_ns = now_ns;
    pattern_remove(engine, pattern);
}

double engine_solo_bytes_per_s(const struct engine_pattern *pattern)
{
    return pattern->solo_bytes_per_s;
}

/* Brings the communicator's group up to the time of an event. */
static void begin_event(struct engine *engine, struct engine_communicator *communicator,
                        int64_t now_ns)
{
    engine->now_ns = now_ns;
    group_rebuild(engine);
    if (communicator->job->group)
        progress_advance_group(engine, communicator->job->group);
    else
        progress_advance(engine, communicator);
}

/* Sets the group's timer for whichever comes first: the policy's wish or a change of phase. */
static void schedule(struct engine *engine, struct group *group)
{
    timers_set(&engine->timers, &group->timer,
               clock_earlier(group->decide_ns, progress_next_phase_ns(engine, group)));
}

static void decide_soon(struct engine *engine, const struct engine_communicator *communicator)
{
    struct group *group = communicator->job->group;

    if (!group)
        return;
    group->decide_ns = engine->now_ns;
    timers_set(&engine->timers, &group->timer, engine->now_ns);
}

void engine_ready(struct engine *engine, struct engine_pattern *pattern, double bytes,
                  int64_t now_ns)
{
    struct engine_communicator *communicator = pattern->communicator;

    begin_event(engine, communicator, now_ns);
    progress_abandon(engine, communicator);
    communicator->order.collective++;
    communicator->order.speed = communicator->order.standing_speed;
    communicator->view.speed = communicator->order.speed;
    progress_ready(engine, pattern, isfinite(bytes) && bytes > 0 ? bytes : 0);

    const struct group *group = communicator->job->group;

    if (group && engine->policy->ready)
        engine->policy->ready(engine->policy_state, &group->view, &communicator->view);
    decide_soon(engine, communicator);
}

void engine_progress(struct engine *engine, struct engine_communicator *communicator,
                     double fraction, int64_t now_ns)
{
    if (communicator->progress.phase == PHASE_IDLE || !isfinite(fraction))
        return;
    begin_event(engine, communicator, now_ns);
    if (progress_report(engine, communicator, policy_clamp(fraction, 0, 1)))
        decide_soon(engine, communicator);
}

void engine_done(struct engine *engine, struct engine_communicator *communicator, int64_t now_ns)
{
    if (communicator->progress.phase == PHASE_IDLE)
        return;
    begin_event(engine, communicator, now_ns);

    const bool was_handed_on = communicator->progress.phase == PHASE_ENDING;

    progress_done(engine, communicator);
    if (was_handed_on && communicator->job->group)
        schedule(engine, communicator->job->group);
    else
        decide_soon(engine, communicator);
}

static void take_link_state(struct engine *engine, uint32_t link)
{
    link_refresh(engine, link);
    group_review_link(engine, link);
}

void engine_sample_link(struct engine *engine, uint32_t link, const struct link_sample *sample,
                        int64_t now_ns)
{
    engine->now_ns = now_ns;
    if (engine->policy->avoids_unknown_traffic && link < engine->fabric->link_count &&
        ARRAY_RESERVE(engine->links, engine->link_capacity, engine->fabric->link_count) &&
        estimator_add_sample(engine->estimator, link, sample, now_ns))
        take_link_state(engine, link);
}

struct link_estimate engine_link_estimate(const struct engine *engine, uint32_t link)
{
    return estimator_link_estimate(engine->estimator, link);
}

static double valid_speed(double speed)
{
    if (speed <= 1)
        return speed > MIN_SPEED ? speed : MIN_SPEED;
    return isfinite(speed) ? 1 : ORDER_FREE;
}

static void decide_group(struct engine *engine, struct group *group)
{
    const struct policy_group *view = &group->view;

    progress_advance_group(engine, group);
    progress_update_phases(engine, group);
    for (size_t i = 0; i < view->communicator_count; i++) {
        view->communicators[i]->speed = ORDER_FREE;
        view->communicators[i]->standing_speed = ORDER_FREE;
    }

    int64_t again_ns = NEVER_NS;

    if (burst_limit_speeds(engine, group))
        again_ns = engine->now_ns + BURST_REVIEW_NS;
    else if (engine->policy->decide)
        again_ns = engine->policy->decide(engine->policy_state, view);
    /* However soon it asks to be called again, a policy must not keep the engine spinning. */
    group->decide_ns = clock_later(again_ns, engine->now_ns + 1 + engine->control_delay_ns);
    for (size_t i = 0; i < view->communicator_count; i++) {
        struct policy_communicator *each = view->communicators[i];

        each->speed =
            each->is_running ? valid_speed(each->speed) : communicator_of(each)->order.speed;
        each->standing_speed = valid_speed(each->standing_speed);
        orders_note_speeds(engine, communicator_of(each));
    }
    progress_update_speeds(group);
    schedule(engine, group);
}

size_t engine_decide(struct engine *engine, int64_t now_ns, const struct order **orders)
{
    engine->now_ns = now_ns;
    for (uint32_t link; estimator_next_change(engine->estimator, now_ns, &link);)
        take_link_state(engine, link);
    group_rebuild(engine);
    for (struct group *group; (group = timers_take_due(&engine->timers, now_ns));)
        decide_group(engine, group);
    *orders = engine->orders;
    return orders_collect(engine);
}

int64_t engine_deadline_ns(const struct engine *engine)
{
    if (engine->stale_count > 0 || engine->changed_count > 0)
        return engine->now_ns;
    return clock_earlier(timers_next_ns(&engine->timers), estimator_deadline_ns(engine->estimator));
}

enum bypass_reason engine_job_bypass(const struct engine_job *job)
{
    return job->bypass;
}

bool engine_save_snapshot(const struct engine *engine, const struct engine_job *job,
                          struct policy_snapshot *snapshot)
{
    if (engine->policy->save)
        *snapshot = engine->policy->save(&job->view);
    return engine->policy->save != NULL;
}

void engine_restore_snapshot(const struct engine *engine, struct engine_job *job,
                             const struct policy_snapshot *snapshot)
{
    if (engine->policy->restore)
        engine->policy->restore(&job->view, snapshot);
}
