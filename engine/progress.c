#include "engine/progress.h"

#include "engine/view.h"

/* The best speed rises at once and falls by this part of the gap: one slow run proves little. */
#define BEST_SPEED_DECAY 0.125

/* A collective that was allowed less than this of its top speed says nothing of its best. */
#define UNHINDERED 0.9

/*
 * A job that always has contenders is never allowed that much. But if it runs free, and needs this
 * many times the work that was planned, and a few control delays more, it is slower than was
 * thought.
 */
#define SHORTFALL 1.2
#define SHORTFALL_DELAYS 5

/* Shorter collectives are bound by latency, and timed no better than the control plane can. */
#define SHORTEST_SAMPLE_S 0.005

/* An ENDING collective is due in one control delay. Its links stay handed on for this many. */
#define GRACE_DELAYS 3

/* Reports are up to 25 ms old, so progress is judged over a longer time than that. */
#define PROGRESS_WINDOW_NS (40 * MILLISECOND_NS)

/*
 * A collective that does less than this of what it was allowed is stalled, as when it waits for a
 * late rank. It keeps twice what it used, and enough to show when it moves again.
 */
#define STALLED_BELOW 0.25
#define MIN_STALLED_SPEED 0.05

/* The part of a running mean that each collective replaces. */
#define TYPICAL_GAIN 0.1

/* A longer cycle than so many typical ones is a pause, as for a checkpoint, and counts as this. */
#define LONGEST_CYCLES 10

/* Work below this has run out: times are rounded to nanoseconds. */
#define NO_WORK_S 1e-9

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static void allow(struct engine_communicator *communicator, double speed)
{
    communicator->progress.allowed_speed = speed;
    communicator->view.estimated_speed =
        lesser(speed, lesser(1 - communicator->view.burst_loss, communicator->pattern->best_speed));
}

void progress_run_free(struct engine_communicator *communicator)
{
    communicator->view.burst_loss = 0;
    communicator->view.speed = ORDER_FREE;
    communicator->view.standing_speed = ORDER_FREE;
    if (communicator->progress.phase != PHASE_IDLE)
        allow(communicator, 1);
}

/* Counts so many more seconds at the present speeds. */
static void run_for(struct engine_communicator *communicator, double seconds)
{
    struct policy_communicator *view = &communicator->view;
    struct progress_estimate *progress = &communicator->progress;
    const double work_s = view->estimated_speed * seconds;

    progress->allowed_work_s += progress->allowed_speed * seconds;
    progress->window_expected_work_s += work_s;
    progress->planned_work_s += work_s;
    if (view->transfer)
        communicator->transfer.done_s += work_s;
    else if (progress->phase == PHASE_OVERDUE)
        view->remaining_s += work_s; /* the longer it is late, the longer it is likely to be */
    else
        view->remaining_s -= lesser(work_s, view->remaining_s);
}

void progress_advance(struct engine *engine, struct engine_communicator *communicator)
{
    struct progress_estimate *progress = &communicator->progress;

    if (progress->phase != PHASE_IDLE)
        run_for(communicator, clock_seconds(engine->now_ns - progress->updated_ns));
    progress->updated_ns = engine->now_ns;
}

void progress_advance_group(struct engine *engine, struct group *group)
{
    struct policy_group *view = &group->view;
    const double elapsed_s = clock_seconds(engine->now_ns - view->now_ns);

    if (engine->now_ns <= view->now_ns)
        return;
    view->now_ns = engine->now_ns;
    for (size_t i = 0; i < view->communicator_count; i++)
        progress_advance(engine, communicator_of(view->communicators[i]));
    if (engine->policy->advance)
        engine->policy->advance(engine->policy_state, view, elapsed_s);
}

/*
 * For one control delay a new collective runs at its standing speed, and may slow the others,
 * before any order can know of it. That time has been counted already, without it.
 */
static void count_head_start(const struct policy_group *group)
{
    view_share_out(group);
    for (size_t i = 0; i < group->running_count; i++) {
        struct engine_communicator *communicator = communicator_of(group->running[i]);

        run_for(communicator, -group->control_delay_s);
        allow(communicator, group->demands[i].speed);
        run_for(communicator, group->control_delay_s);
    }
}

static void update_mean(double *mean, double sample)
{
    *mean += (*mean > 0 ? TYPICAL_GAIN : 1) * (sample - *mean);
}

static void update_typical_sizes(const struct engine *engine,
                                 struct engine_communicator *communicator)
{
    struct policy_communicator *view = &communicator->view;
    const double gap_s = clock_seconds(engine->now_ns - communicator->idle_since_ns);
    double cycle_s = view->total_s + gap_s;

    if (view->typical_cycle_s > 0)
        cycle_s = lesser(cycle_s, LONGEST_CYCLES * view->typical_cycle_s);
    if (communicator->order.collective > 1)
        update_mean(&view->typical_cycle_s, cycle_s);
    update_mean(&view->typical_total_s, view->total_s);
}

void progress_ready(struct engine *engine, struct engine_pattern *pattern, double total_s)
{
    struct engine_communicator *communicator = pattern->communicator;
    struct policy_communicator *view = &communicator->view;
    const struct group *group = communicator->job->group;

    communicator->progress = (struct progress_estimate){
        .phase = PHASE_RUNNING, .updated_ns = engine->now_ns, .window_start_ns = engine->now_ns};
    view_show_pattern(pattern);
    view->ready_serial = ++engine->serial;
    view->ready_ns = engine->now_ns;
    view->total_s = total_s;
    view->remaining_s = view->total_s;
    view->is_sending = true;
    view->job->running_count++;
    estimator_begin_work(pattern->sender, view->total_s, engine->now_ns);
    update_typical_sizes(engine, communicator);
    view_set_running(communicator, true);
    if (!group || group->step_ns > 0) {
        allow(communicator, lesser(view->speed, 1));
        return;
    }
    allow(communicator, 0);
    if (engine->control_delay_ns > 0)
        count_head_start(&group->view);
}

/* Compares the work done since the window began with the work expected. */
static void check_for_stall(struct engine *engine, struct engine_communicator *communicator,
                            double done_s)
{
    struct progress_estimate *progress = &communicator->progress;
    const double window_s = clock_seconds(engine->now_ns - progress->window_start_ns);
    const double work_s = done_s - progress->window_start_work_s;

    if (engine->now_ns - progress->window_start_ns < PROGRESS_WINDOW_NS)
        return;
    /* One that was held to a trickle sends too few chunks to be judged by. */
    if (progress->window_expected_work_s >= window_s * MIN_STALLED_SPEED / 2) {
        progress->is_stalled = work_s < STALLED_BELOW * progress->window_expected_work_s;
        progress->stalled_speed = fmax(2 * work_s / window_s, MIN_STALLED_SPEED);
        view_update_top_speed(communicator);
    }
    progress->window_start_ns = engine->now_ns;
    progress->window_start_work_s = done_s;
    progress->window_expected_work_s = 0;
}

static void tell_estimator(const struct engine *engine,
                           const struct engine_communicator *communicator, double done_s)
{
    const struct work_report report = {
        .done_s = done_s,
        .allowed_s = communicator->progress.allowed_work_s,
        .planned_s = communicator->progress.planned_work_s,
        .can_show_bursts = communicator->job->meets_background && communicator->job->group,
    };

    estimator_report_work(communicator->pattern->sender, &report, engine->now_ns);
}

bool progress_report(struct engine *engine, struct engine_communicator *communicator,
                     double fraction)
{
    struct policy_communicator *view = &communicator->view;
    struct progress_estimate *progress = &communicator->progress;
    const double delay_s = clock_seconds(engine->control_delay_ns);
    const double remaining_s = view->total_s * (1 - fraction) - view->estimated_speed * delay_s;
    const double estimated_s = view->remaining_s;
    const double top_speed = view->top_speed;

    tell_estimator(engine, communicator, view->total_s * fraction);
    check_for_stall(engine, communicator, view->total_s * fraction);
    if (progress->phase == PHASE_RUNNING) {
        view->remaining_s = fmax(remaining_s, 0);
    } else if (remaining_s > delay_s) {
        view->remaining_s = remaining_s;
        progress->phase = PHASE_RUNNING;
        view_set_running(communicator, true);
        return true;
    }
    return view->top_speed != top_speed || fabs(view->remaining_s - estimated_s) > delay_s;
}

bool progress_report_transfer(struct engine *engine, struct engine_communicator *communicator,
                              double done_s)
{
    const struct policy_communicator *view = &communicator->view;
    const double delay_s = clock_seconds(engine->control_delay_ns);
    const double estimated_s = communicator->transfer.done_s;
    const double top_speed = view->top_speed;

    tell_estimator(engine, communicator, done_s);
    check_for_stall(engine, communicator, done_s);
    communicator->transfer.done_s = done_s + view->estimated_speed * delay_s;
    return view->top_speed != top_speed ||
           fabs(communicator->transfer.done_s - estimated_s) > delay_s;
}

static void learn_best_speed(struct engine *engine, struct engine_communicator *communicator)
{
    const struct policy_communicator *view = &communicator->view;
    struct engine_pattern *pattern = communicator->pattern;
    const double elapsed_s = clock_seconds(engine->now_ns - view->ready_ns);

    if (view->total_s < SHORTEST_SAMPLE_S || elapsed_s <= 0)
        return;

    const double speed = lesser(1, view->total_s / elapsed_s);
    const double top_speed = view_offered_speed(pattern);
    const double allowed = lesser(1, communicator->progress.allowed_work_s / elapsed_s / top_speed);
    const struct group *group = communicator->job->group;
    const bool is_telling = group && !communicator->job->meets_background;
    const double planned_s = communicator->progress.planned_work_s;

    if (speed > pattern->best_speed)
        pattern->best_speed = speed;
    else if (is_telling && group->view.is_free &&
             planned_s > SHORTFALL * view->total_s + SHORTFALL_DELAYS * group->view.control_delay_s)
        pattern->best_speed = fmax(speed, pattern->best_speed * sqrt(view->total_s / planned_s));
    else if (is_telling && allowed >= UNHINDERED)
        pattern->best_speed +=
            BEST_SPEED_DECAY * (lesser(1, speed / allowed) - pattern->best_speed);
}

void progress_done(struct engine *engine, struct engine_communicator *communicator)
{
    tell_estimator(engine, communicator, communicator->view.total_s);
    learn_best_speed(engine, communicator);
    progress_abandon(engine, communicator);
}

void progress_abandon(struct engine *engine, struct engine_communicator *communicator)
{
    if (communicator->progress.phase == PHASE_IDLE)
        return;
    view_set_running(communicator, false);
    estimator_end_work(communicator->pattern->sender);
    communicator->progress = (struct progress_estimate){.phase = PHASE_IDLE};
    communicator->idle_since_ns = engine->now_ns;
    communicator->view.is_sending = false;
    communicator->view.job->running_count--;
    communicator->view.remaining_s = 0;
    communicator->view.estimated_speed = 0;
    view_update_top_speed(communicator);
}

void progress_rescale(struct engine_pattern *pattern, double factor)
{
    struct engine_communicator *communicator = pattern->communicator;
    struct progress_estimate *progress = &communicator->progress;

    if (communicator->pattern != pattern)
        return;
    communicator->view.total_s *= factor;
    communicator->view.remaining_s *= factor;
    communicator->transfer.size_s *= factor;
    communicator->transfer.done_s *= factor;
    progress->allowed_work_s *= factor;
    progress->planned_work_s *= factor;
    progress->reported_work_s *= factor;
    progress->reported_planned_s *= factor;
    progress->window_start_work_s *= factor;
    progress->window_expected_work_s *= factor;
    view_show_pattern(pattern);
}

void progress_update_phases(struct engine *engine, struct group *group)
{
    if (engine->control_delay_ns == 0)
        return;
    for (size_t i = 0; i < group->view.communicator_count; i++) {
        struct engine_communicator *communicator = communicator_of(group->view.communicators[i]);
        struct progress_estimate *progress = &communicator->progress;

        if (progress->phase == PHASE_RUNNING && communicator->view.remaining_s <= NO_WORK_S) {
            progress->phase = PHASE_ENDING;
            progress->overdue_ns = engine->now_ns + GRACE_DELAYS * engine->control_delay_ns;
            view_set_running(communicator, false);
        } else if (progress->phase == PHASE_ENDING && engine->now_ns >= progress->overdue_ns) {
            progress->phase = PHASE_OVERDUE;
            view_set_running(communicator, true);
        }
    }
}

void progress_update_speeds(struct group *group)
{
    view_share_out(&group->view);
    for (size_t i = 0; i < group->view.running_count; i++)
        allow(communicator_of(group->view.running[i]), group->view.demands[i].speed);
}

int64_t progress_next_phase_ns(const struct engine *engine, const struct group *group)
{
    /* Far enough to be looked at again before, and near enough not to overflow. */
    double soonest_s = 3600;
    int64_t next_ns = NEVER_NS;

    if (engine->control_delay_ns == 0)
        return NEVER_NS;
    for (size_t i = 0; i < group->view.communicator_count; i++) {
        struct policy_communicator *view = group->view.communicators[i];
        const struct progress_estimate *progress = &communicator_of(view)->progress;

        if (progress->phase == PHASE_ENDING)
            next_ns = clock_earlier(next_ns, progress->overdue_ns);
        if (progress->phase != PHASE_RUNNING ||
            view->remaining_s >= soonest_s * view->estimated_speed)
            continue;
        soonest_s = view->remaining_s / view->estimated_speed;
        next_ns = clock_earlier(next_ns, engine->now_ns + 1 + (int64_t)(soonest_s * SECOND_NS));
    }
    return next_ns;
}
