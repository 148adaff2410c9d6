#include "common/base/array.h"
#include "common/base/clock.h"
#include "engine/model.h"
#include "model/traffic/router.h"

#include <stdlib.h>

/* An order's speed is above 0. This one holds a collective as well as 0 would. */
#define MIN_SPEED 1e-9

/* A speed that differs from its order by less is rounding error, and not worth a message. */
#define SAME_SPEED 1e-10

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
    if (!engine->policy_state || !engine->router) {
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
    if (engine->router)
        router_destroy(engine->router);
    for (size_t link = 0; link < engine->link_capacity; link++) {
        free(engine->links[link].uses);
        free(engine->links[link].estimate);
        free(engine->links[link].departed);
    }
    timers_clear(&engine->link_timers);
    timers_clear(&engine->timers);
    maxmin_clear(&engine->maxmin);
    free(engine->policy_state);
    free(engine->links);
    link_loads_clear(&engine->loads);
    free(engine->unsettled);
    free(engine->members);
    free(engine->touched);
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
        !ARRAY_RESERVE(engine->unsettled, engine->unsettled_capacity, count) ||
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
    group_unsettle(engine, job);
    job->view.tenant_weight = weight;
    job->view.weight = engine->aim == ENGINE_AIM_THROUGHPUT ? weight * gpus : weight;
    job->view.gpus = gpus;
    job->view.oracle = info->oracle;
    job->partly_covered = info->partly_covered;
}

void engine_remove_job(struct engine *engine, struct engine_job *job, int64_t now_ns)
{
    engine->now_ns = now_ns;
    for (struct engine_communicator *each = job->communicators, *next; each; each = next) {
        next = each->next;
        engine_remove_communicator(engine, each, now_ns);
    }
    for (size_t i = engine->unsettled_count; job->is_unsettled && i-- > 0;) {
        if (engine->unsettled[i] == job) {
            engine->unsettled[i] = engine->unsettled[--engine->unsettled_count];
            break;
        }
    }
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
        !ARRAY_RESERVE(engine->touched, engine->touched_capacity, count) ||
        !ARRAY_RESERVE(engine->orders, engine->order_capacity, count)) {
        free(state);
        free(communicator);
        return NULL;
    }
    communicator->view = (struct policy_communicator){
        .job = &job->view, .state = state, .speed = POLICY_FREE, .standing_speed = POLICY_FREE};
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
    for (size_t i = engine->touched_count; communicator->is_touched && i-- > 0;) {
        if (engine->touched[i] == communicator) {
            engine->touched[i] = engine->touched[--engine->touched_count];
            break;
        }
    }
    while (*place != communicator)
        place = &(*place)->next;
    *place = communicator->next;
    engine->communicator_count--;
    free(communicator->view.state);
    free(communicator);
}

/* Brings the communicator's group up to the time of an event. */
static void begin_event(struct engine *engine, struct engine_communicator *communicator,
                        int64_t now_ns)
{
    engine->now_ns = now_ns;
    group_settle(engine);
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
    fraction = policy_clamp(fraction, 0, 1);
    estimate_note_work(engine, communicator, fraction);
    if (progress_report(engine, communicator, fraction))
        decide_soon(engine, communicator);
}

void engine_done(struct engine *engine, struct engine_communicator *communicator, int64_t now_ns)
{
    if (communicator->progress.phase == PHASE_IDLE)
        return;
    begin_event(engine, communicator, now_ns);

    const bool was_handed_on = communicator->progress.phase == PHASE_ENDING;

    estimate_note_work(engine, communicator, 1);
    progress_done(engine, communicator);
    if (was_handed_on && communicator->job->group)
        schedule(engine, communicator->job->group);
    else
        decide_soon(engine, communicator);
}

static bool same_speed(double a, double b)
{
    return a == b || fabs(a - b) < SAME_SPEED;
}

static bool has_new_speeds(const struct engine_communicator *communicator)
{
    const struct order *order = &communicator->order;

    return !same_speed(communicator->view.standing_speed, order->standing_speed) ||
           (communicator->progress.phase != PHASE_IDLE &&
            !same_speed(communicator->view.speed, order->speed));
}

void engine_touch(struct engine *engine, struct engine_communicator *communicator)
{
    if (communicator->is_touched || !has_new_speeds(communicator))
        return;
    communicator->is_touched = true;
    engine->touched[engine->touched_count++] = communicator;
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
    progress_phases(engine, group);
    for (size_t i = 0; i < view->communicator_count; i++) {
        view->communicators[i]->speed = POLICY_FREE;
        view->communicators[i]->standing_speed = POLICY_FREE;
    }

    const int64_t again_ns = burst_limit_speeds(engine, group)
                                 ? engine->now_ns + BURST_REVIEW_NS
                                 : engine->policy->decide(engine->policy_state, view);

    /* However soon it asks to be called again, a policy must not keep the engine spinning. */
    group->decide_ns = clock_later(again_ns, engine->now_ns + 1 + engine->control_delay_ns);
    for (size_t i = 0; i < view->communicator_count; i++) {
        struct policy_communicator *each = view->communicators[i];

        each->speed =
            each->is_running ? valid_speed(each->speed) : communicator_of(each)->order.speed;
        each->standing_speed = valid_speed(each->standing_speed);
        engine_touch(engine, communicator_of(each));
    }
    progress_speeds(group);
    schedule(engine, group);
}

size_t engine_decide(struct engine *engine, int64_t now_ns, const struct order **orders)
{
    size_t count = 0;

    engine->now_ns = now_ns;
    estimate_review_due(engine);
    group_settle(engine);
    for (struct group *group; (group = timers_take_due(&engine->timers, now_ns));)
        decide_group(engine, group);
    for (size_t i = 0; i < engine->touched_count; i++) {
        struct engine_communicator *communicator = engine->touched[i];

        communicator->is_touched = false;
        if (!has_new_speeds(communicator))
            continue;
        communicator->order.speed = communicator->view.speed;
        communicator->order.standing_speed = communicator->view.standing_speed;
        engine->orders[count++] = communicator->order;
    }
    engine->touched_count = 0;
    *orders = engine->orders;
    return count;
}

int64_t engine_deadline_ns(const struct engine *engine)
{
    if (engine->unsettled_count > 0 || engine->touched_count > 0)
        return engine->now_ns;
    return clock_earlier(timers_next_ns(&engine->timers), timers_next_ns(&engine->link_timers));
}

int64_t engine_shift_ns(struct engine *engine, struct engine_job *job, int64_t now_ns)
{
    if (!engine->policy->shift_ns)
        return 0;
    engine->now_ns = now_ns;
    group_settle(engine);
    if (!job->group)
        return 0;
    progress_advance_group(engine, job->group);
    return engine->policy->shift_ns(engine->policy_state, &job->group->view, &job->view);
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
