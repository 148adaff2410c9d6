/* Takes the events of engine.h, and calls the policy when a decision is due. */
#include "common/base/array.h"
#include "engine/awaited.h"
#include "engine/burst_limit.h"
#include "engine/check.h"
#include "engine/engine.h"
#include "engine/forecaster.h"
#include "engine/group.h"
#include "engine/link.h"
#include "engine/link_meter.h"
#include "engine/orders.h"
#include "engine/progress.h"
#include "engine/raise.h"
#include "engine/release.h"

/* An order's speed is above 0. This one holds a collective as well as 0 would. */
#define MIN_SPEED 1e-9

/* A group that runs free for a burst is looked at about as often as progress is reported. */
#define BURST_REVIEW_NS (20 * MILLISECOND_NS)

/* A shorter collective is timed no better than the control plane can, and may seem too fast. */
#define MIN_TIMED_DELAYS 20

/* Brings the communicator up to the time of an event, and its group unless that moves in steps. */
static void begin_event(struct engine *engine, struct engine_communicator *communicator,
                        int64_t now_ns)
{
    engine->now_ns = now_ns;
    group_rebuild(engine);

    struct group *group = communicator->job->group;

    if (group && now_ns >= group->view.now_ns + group->step_ns)
        progress_advance_group(engine, group);
    progress_advance(engine, communicator);
}

static void set_timer(struct engine *engine, struct group *group, int64_t at_ns)
{
    timers_set(&engine->timers, &group->timer,
               clock_later(at_ns, group->decided_ns + group->step_ns));
}

/* Sets the group's timer for whichever comes first: the policy's wish or a change of phase. */
static void schedule(struct engine *engine, struct group *group)
{
    set_timer(engine, group,
              clock_earlier(group->decide_ns, progress_next_phase_ns(engine, group)));
}

static void decide_soon(struct engine *engine, const struct engine_communicator *communicator)
{
    struct group *group = communicator->job->group;

    if (!group)
        return;
    group->decide_ns = engine->now_ns;
    set_timer(engine, group, engine->now_ns);
}

/* Learns from the collective that has just ended, and from the gap after it. */
static void note_cycle(const struct engine *engine, struct engine_communicator *communicator)
{
    struct past_collective *latest = &communicator->latest;

    if (latest->bytes == 0)
        return;
    latest->work_s = (float)communicator->view.total_s;
    latest->taken_s =
        (float)clock_seconds(communicator->idle_since_ns - communicator->view.ready_ns);
    latest->gap_s = (float)clock_seconds(engine->now_ns - communicator->idle_since_ns);
    iteration_add(&communicator->iteration, latest);
    check_note_cycle(communicator, engine->now_ns);
    communicator->view.slack = iteration_next_slack(&communicator->iteration);
    communicator->view.gap_s = latest->gap_s;
}

void engine_ready(struct engine *engine, struct engine_pattern *pattern, double bytes,
                  int64_t now_ns)
{
    struct engine_communicator *communicator = pattern->communicator;
    const double total_s = isfinite(bytes) && bytes > 0 ? bytes / pattern->solo_bytes_per_s : 0;

    begin_event(engine, communicator, now_ns);
    progress_abandon(engine, communicator);
    link_meter_note(engine, pattern, 0, 0);
    note_cycle(engine, communicator);
    communicator->latest = (struct past_collective){.pattern = (uint32_t)pattern->serial,
                                                    .bytes = total_s > 0 ? (float)bytes : 0};
    communicator->order.collective++;
    communicator->order.speed = communicator->order.standing_speed;
    communicator->view.speed = communicator->order.speed;
    progress_ready(engine, pattern, communicator->view.transfer ? INFINITY : total_s);

    const struct group *group = communicator->job->group;

    /* It may have left its group since its standing order was given. */
    if (!group) {
        progress_run_free(communicator);
        orders_note_speeds(engine, communicator);
    } else if (engine->policy->ready) {
        engine->policy->ready(engine->policy_state, &group->view, &communicator->view);
    }
    decide_soon(engine, communicator);
}

/* `done_s` is all the work that the running collective has done. */
static void meter_links(struct engine *engine, struct engine_communicator *communicator,
                        double done_s)
{
    struct progress_estimate *progress = &communicator->progress;

    link_meter_note(engine, communicator->pattern, done_s - progress->reported_work_s,
                    progress->planned_work_s - progress->reported_planned_s);
    progress->reported_work_s = done_s;
    progress->reported_planned_s = progress->planned_work_s;
}

void engine_transfer_progress(struct engine *engine, struct engine_transfer *transfer,
                              double done_bytes, int64_t now_ns)
{
    struct engine_communicator *communicator = transfer->job->communicators;

    if (communicator->progress.phase == PHASE_IDLE || !isfinite(done_bytes))
        return;

    const double done_s =
        fmax(done_bytes - transfer->earlier_bytes, 0) / communicator->pattern->solo_bytes_per_s;

    begin_event(engine, communicator, now_ns);
    meter_links(engine, communicator, done_s);
    if (progress_report_transfer(engine, communicator, done_s))
        decide_soon(engine, communicator);
    link_meter_judge(engine, communicator->pattern);
}

void engine_progress(struct engine *engine, struct engine_communicator *communicator,
                     double fraction, int64_t now_ns)
{
    if (communicator->progress.phase == PHASE_IDLE || !isfinite(fraction))
        return;
    begin_event(engine, communicator, now_ns);
    meter_links(engine, communicator, policy_clamp(fraction, 0, 1) * communicator->view.total_s);
    if (progress_report(engine, communicator, policy_clamp(fraction, 0, 1)))
        decide_soon(engine, communicator);
    link_meter_judge(engine, communicator->pattern);
}

void engine_done(struct engine *engine, struct engine_communicator *communicator, int64_t now_ns)
{
    if (communicator->progress.phase == PHASE_IDLE)
        return;
    begin_event(engine, communicator, now_ns);

    const bool was_handed_on = communicator->progress.phase == PHASE_ENDING;
    const int64_t taken_ns = now_ns - communicator->view.ready_ns;

    meter_links(engine, communicator, communicator->view.total_s);
    progress_done(engine, communicator);
    if (was_handed_on && communicator->job->group && communicator->job->group->step_ns == 0)
        schedule(engine, communicator->job->group);
    else
        decide_soon(engine, communicator);
    link_meter_judge(engine, communicator->pattern);
    if (engine->policy->is_checked && taken_ns > MIN_TIMED_DELAYS * engine->control_delay_ns)
        raise_note_speed(engine, communicator->pattern,
                         communicator->view.total_s /
                             clock_seconds(taken_ns + engine->control_delay_ns));
}

void engine_note_gap(struct engine *engine, const struct engine_job *job, int64_t now_ns)
{
    FOR_EACH_COMMUNICATOR(communicator, job) {
        FOR_EACH_PATTERN(pattern, communicator)
            estimator_note_gap(engine->estimator, pattern->sender, now_ns);
    }
}

static void take_link_state(struct engine *engine, uint32_t link)
{
    engine->links[link].state = estimator_link_state(engine->estimator, link);
    group_review_link(engine, link);
}

void engine_sample_link(struct engine *engine, uint32_t link, const struct link_sample *sample,
                        int64_t now_ns)
{
    engine->now_ns = now_ns;
    if (!engine->policy->avoids_unknown_traffic || link >= engine->fabric->link_count ||
        (engine->steering && steering_may_misname(engine->steering, link)) ||
        !ARRAY_RESERVE(engine->links, engine->link_capacity, engine->fabric->link_count))
        return;
    if (estimator_add_sample(engine->estimator, link, sample, now_ns))
        take_link_state(engine, link);
    if (engine->policy->is_checked && engine->links[link].use_count > 0)
        raise_note_load(engine, link, &engine->links[link].counted_excess,
                        8 * sample->sent_bytes / clock_seconds(sample->interval_ns) /
                            link_capacity_bps(engine, link));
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

/* Returns when to do so again. */
static int64_t set_speeds(struct engine *engine, struct group *group)
{
    const struct policy_group *view = &group->view;

    for (size_t i = 0; i < view->communicator_count; i++) {
        view->communicators[i]->speed = ORDER_FREE;
        view->communicators[i]->standing_speed = ORDER_FREE;
    }
    if (view->is_free)
        return NEVER_NS;
    if (burst_limit_speeds(engine, group))
        return engine->now_ns + BURST_REVIEW_NS;
    if (!engine->policy->decide)
        return NEVER_NS;

    const int64_t again_ns = engine->policy->decide(engine->policy_state, view);

    if (engine->policy->is_checked)
        release_needless_orders(view);
    return again_ns;
}

static void decide_group(struct engine *engine, struct group *group)
{
    const struct policy_group *view = &group->view;

    progress_advance_group(engine, group);
    progress_update_phases(engine, group);
    awaited_update(group);
    check_review(engine, group);
    group->decided_ns = engine->now_ns;

    const int64_t again_ns = set_speeds(engine, group);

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
    forecaster_offer(engine, group);
    schedule(engine, group);
}

size_t engine_decide(struct engine *engine, int64_t now_ns, const struct order **orders)
{
    engine->now_ns = now_ns;
    for (uint32_t link; estimator_next_change(engine->estimator, now_ns, &link);)
        take_link_state(engine, link);
    raise_expire(engine);
    group_rebuild(engine);
    for (struct group *group; (group = timers_take_due(&engine->timers, now_ns));)
        decide_group(engine, group);
    forecaster_work(engine);
    *orders = engine->orders;
    return orders_collect(engine);
}

int64_t engine_deadline_ns(const struct engine *engine)
{
    if (engine->stale_count > 0 || engine->changed_count > 0)
        return engine->now_ns;
    return clock_earlier(timers_next_ns(&engine->timers), estimator_deadline_ns(engine->estimator));
}
