#include "common/base/array.h"
#include "engine/estimator/estimate.h"

#include <stdlib.h>

/* Counters and reports are stamped some milliseconds apart, which would swamp a shorter window. */
#define SHORTEST_WINDOW_NS (750 * MILLISECOND_NS)

/* One standard deviation of that error, and of the error in what a job puts on the wire. */
#define TIMING_NOISE_S 0.012
#define VOLUME_NOISE 0.01

/* Acknowledgements, headers and small collectives come to less than this of a link. */
#define MIN_OUTSIDE 0.04
#define OUTSIDE_DEVIATIONS 3

/*
 * Strangers win little of a crowded link. So it takes less to go on believing in them, or to doubt
 * that a shortfall is the link's own fault.
 */
#define SUSPECT_DEVIATIONS 1

/* Counters that are short by so much lag. It takes less, so that it tends to be noticed first. */
#define LAG_DEVIATIONS 2

/* Bursts come again. Outside traffic is believed in until the counters have lacked it this long. */
#define OUTSIDE_MEMORY_NS (10 * SECOND_NS)

/*
 * A flow that wants less than this of a link gets it whatever we do, and is planned around. A
 * larger one is being held back by our jobs, and would take what they gave up.
 */
#define GREEDY_OUTSIDE 0.1

/* A change in a link's room of less than this is not worth forming its groups again. */
#define SAME_ROOM 0.02

/* Neighbouring links' samples arrive together. A review waits for them all. */
#define BATCH_NS (10 * MILLISECOND_NS)

/* Sizes below this are bound by latency and the control delay, and say nothing of a link. */
#define SHORTEST_TELLING_S 0.005

void estimate_note_work(struct engine *engine, struct engine_communicator *communicator,
                        double fraction)
{
    struct progress_estimate *progress = &communicator->progress;
    struct engine_pattern *pattern = communicator->pattern;
    const struct policy_communicator *view = &communicator->view;
    const int64_t from_ns = clock_later(progress->noted_ns, view->ready_ns);
    const double elapsed_s = clock_seconds(engine->now_ns - view->ready_ns);
    const double span_s = clock_seconds(engine->now_ns - from_ns);
    const double done_s = fmax(view->total_s * fraction - progress->noted_work_s, 0);
    const bool is_telling = view->total_s >= SHORTEST_TELLING_S;
    const double expected_s =
        fmin(progress->allowed_work_s - progress->noted_allowed_s, pattern->proven_speed * span_s);

    history_add(&pattern->history, from_ns, engine->now_ns, done_s,
                is_telling && job_is_foreseeable(communicator->job) ? expected_s : done_s);
    if (communicator->job->meets_strangers && communicator->job->group)
        burst_note_work(engine, pattern,
                        (struct stretch){span_s, done_s, expected_s, progress->unnoted_planned_s});
    progress->unnoted_planned_s = 0;
    progress->noted_ns = engine->now_ns;
    progress->noted_work_s += done_s;
    progress->noted_allowed_s = progress->allowed_work_s;
    if (is_telling && fraction == 1 && elapsed_s > 0)
        pattern->proven_speed = fmax(pattern->proven_speed, fmin(view->total_s / elapsed_s, 1));
}

int64_t estimate_known_until_ns(const struct engine *engine, const struct engine_pattern *pattern)
{
    const struct engine_communicator *communicator = pattern->communicator;

    if (communicator->pattern != pattern || communicator->progress.phase == PHASE_IDLE)
        return engine->now_ns;
    return clock_later(communicator->progress.noted_ns, communicator->view.ready_ns);
}

static double capacity_of(const struct estimator_link *estimate)
{
    return estimate->ceiling > 0 ? fmin(estimate->ceiling, estimate->negotiated)
                                 : estimate->negotiated;
}

static bool has_strangers(const struct estimator_link *estimate)
{
    return estimate->outside_peak >= GREEDY_OUTSIDE * capacity_of(estimate);
}

/*
 * Outside load is a mean, and may be absent for a while, so it never slows a job that is alone.
 * What greedy strangers take depends on what we send, and is left to burst.c.
 */
static double room_of(const struct engine_link *link)
{
    const struct estimator_link *estimate = link->estimate;
    const double capacity = estimate->is_on_trial ? estimate->negotiated : capacity_of(estimate);
    double largest = 0;

    if (has_strangers(estimate))
        return capacity;
    for (size_t i = 0; i < link->use_count; i++)
        largest = fmax(largest, link->uses[i].known_share);
    return fmax(capacity - estimate->outside_peak, fmin(largest, capacity));
}

/* Passes the estimate on to the groups, if it tells them anything new. */
static void publish(struct engine *engine, struct engine_link *link, bool have_paths_changed)
{
    const struct estimator_link *estimate = link->estimate;
    const double capacity = capacity_of(estimate);
    const double room = link->use_count > 0 ? room_of(link) : capacity;
    const struct link_verdict verdict = {
        .lost = 1 - room,
        .has_strangers = has_strangers(estimate),
        .is_counted = estimate->is_counted,
        .is_down = estimate->is_down,
        .is_on_trial = estimate->is_on_trial,
    };
    const struct link_verdict *old = &link->verdict;

    if (!have_paths_changed && fabs(verdict.lost - old->lost) <= SAME_ROOM * room &&
        (verdict.lost == 0) == (old->lost == 0) && verdict.has_strangers == old->has_strangers &&
        verdict.is_counted == old->is_counted && verdict.is_down == old->is_down &&
        verdict.is_on_trial == old->is_on_trial)
        return;
    link->verdict = verdict;
    link_review(engine, link);
}

static void note_outside(struct estimator_link *estimate, struct remainder excess,
                         int64_t window_ns)
{
    const double window_s = clock_seconds(window_ns);
    const double deviations = (excess.carried_s - MIN_OUTSIDE * window_s) / excess.noise_s;
    const double outside =
        deviations < OUTSIDE_DEVIATIONS ? 0 : fmin(excess.carried_s / window_s, 1);

    estimate->outside = outside;
    estimate->has_excess = deviations > SUSPECT_DEVIATIONS;
    estimate->outside_quiet_ns += window_ns;
    if (has_strangers(estimate) ? estimate->has_excess : outside > estimate->outside_peak / 2)
        estimate->outside_quiet_ns = 0;
    if (outside > estimate->outside_peak + SAME_ROOM ||
        estimate->outside_quiet_ns >= OUTSIDE_MEMORY_NS) {
        estimate->outside_peak = outside;
        estimate->outside_quiet_ns = 0;
    }
}

static double departed_s(const struct engine_link *link, int64_t from_ns, int64_t to_ns)
{
    return link->departed ? history_done_s(link->departed, from_ns, to_ns) : 0;
}

/* Sets each use's `window_work_s`. Work that is yet to be reported counts as noise. */
static struct remainder subtract_certain(const struct engine *engine, struct engine_link *link,
                                         const struct window *window)
{
    struct remainder remainder = {window->carried_s -
                                      departed_s(link, window->from_ns, window->to_ns),
                                  TIMING_NOISE_S + VOLUME_NOISE * window->carried_s};

    for (struct link_use *use = link->uses; use < link->uses + link->use_count; use++) {
        const int64_t known_ns =
            clock_later(estimate_known_until_ns(engine, use->pattern), window->from_ns);

        use->window_work_s = history_done_s(&use->pattern->history, window->from_ns, window->to_ns);
        remainder.carried_s -= use->certain_share * use->window_work_s;
        if (known_ns < window->to_ns)
            remainder.noise_s +=
                use->worst_share * clock_seconds(window->to_ns - known_ns) / OUTSIDE_DEVIATIONS;
    }
    return remainder;
}

/*
 * A counter that lags shows too little in one window, and makes up for it in a later one. Strangers
 * can only add. So an excess is theirs only beyond what has been missing, and no more can be
 * missing than we sent just before the window. Returns that part of the excess.
 */
static double discount_lag(struct engine_link *link, const struct window *window, double excess_s)
{
    struct estimator_link *estimate = link->estimate;
    double just_sent_s = departed_s(link, window->from_ns - LONGEST_LAG_NS, window->from_ns);

    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++)
        just_sent_s +=
            use->worst_share * history_done_s(&use->pattern->history,
                                              window->from_ns - LONGEST_LAG_NS, window->from_ns);
    excess_s -= fmin(estimate->unshown_s, just_sent_s);
    estimate->unshown_s = fmax(-excess_s, 0);
    return excess_s;
}

/* The benefit of the doubt goes to whatever is believed. */
static void lose_track_of_lag(struct estimator_link *estimate)
{
    estimate->unshown_s = estimate->has_lagged && !has_strangers(estimate) ? INFINITY : 0;
}

/* Until counters are seen to lag, any excess is a stranger's. That is then no longer known. */
static void note_lag(struct estimator_link *estimate)
{
    if (estimate->has_lagged)
        return;
    estimate->has_lagged = true;
    estimate->outside_peak = 0;
    lose_track_of_lag(estimate);
}

/* A job that strangers slow on one link falls short on all, and the others are not to blame. */
static void excuse_users(const struct engine *engine, const struct engine_link *link,
                         const struct window *window, bool are_strangers_new)
{
    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++) {
        if (use->worst_share == 0)
            continue;
        /* The burst may end too early in the next window to show there. */
        use->pattern->suspect_until_ns =
            clock_later(use->pattern->suspect_until_ns, window->to_ns + SHORTEST_WINDOW_NS);
        if (are_strangers_new)
            use->pattern->strangers_found_ns = engine->now_ns;
    }
}

/* Returns whether paths have changed. */
static bool judge_window(struct engine *engine, struct engine_link *link,
                         const struct window *window)
{
    struct estimator_link *estimate = link->estimate;
    const int64_t window_ns = window->to_ns - window->from_ns;

    estimate->outside = NAN;
    if (link->use_count == 0 || window->from_ns < link->blind_until_ns ||
        window->from_ns < engine->now_ns - (HISTORY_TICKS - 1) * HISTORY_TICK_NS) {
        lose_track_of_lag(estimate);
        return false;
    }

    const struct remainder remainder = subtract_certain(engine, link, window);
    const bool have_paths_changed = paths_learn(engine, link, remainder);
    struct remainder excess = remainder;

    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++)
        excess.carried_s -= (use->worst_share - use->certain_share) * use->window_work_s;

    const bool is_short = excess.carried_s < -LAG_DEVIATIONS * excess.noise_s;

    excess.carried_s = discount_lag(link, window, excess.carried_s);
    if (is_short)
        note_lag(estimate);
    note_outside(estimate, excess, window_ns);
    if (estimate->has_excess)
        excuse_users(engine, link, window, has_strangers(estimate) && !link->verdict.has_strangers);
    if (estimate->outside > 0)
        paths_ignore_window(estimate);
    estimate->is_counted = true;
    return have_paths_changed;
}

/*
 * Returns whether the window is complete. Some devices bring their counters up to date only every
 * few seconds, so one that has not moved does not end a window while we are sending.
 */
static bool gather(const struct engine_link *link, struct window *window,
                   const struct window *sample)
{
    if (llabs(sample->from_ns - window->to_ns) > HISTORY_TICK_NS ||
        window->to_ns == window->from_ns)
        *window = (struct window){.from_ns = sample->from_ns};
    window->to_ns = sample->to_ns;
    window->carried_s += sample->carried_s;
    if (window->to_ns - window->from_ns < SHORTEST_WINDOW_NS)
        return false;
    for (size_t i = 0; sample->carried_s == 0 && i < link->use_count; i++) {
        const struct link_use *use = &link->uses[i];

        if (use->known_share *
                history_done_s(&use->pattern->history, sample->from_ns, sample->to_ns) >
            0)
            return false;
    }
    return true;
}

/* Outside traffic stays believed in: only counters can show that it has gone. */
static bool lose_count(struct engine_link *link)
{
    struct estimator_link *estimate = link->estimate;

    estimate->gathering = (struct window){0};
    estimate->is_counted = false;
    estimate->outside = NAN;
    lose_track_of_lag(estimate);
    estimate->ceiling = 0;
    estimate->is_on_trial = false;
    return paths_forget(link);
}

static struct estimator_link *provide_estimate(struct engine *engine, uint32_t link)
{
    if (link >= engine->fabric->link_count ||
        !ARRAY_RESERVE(engine->links, engine->link_capacity, engine->fabric->link_count))
        return NULL;
    if (engine->links[link].estimate)
        return engine->links[link].estimate;
    if (!timers_reserve(&engine->link_timers, engine->link_capacity))
        return NULL;

    struct estimator_link *estimate = malloc(sizeof *estimate);

    if (estimate)
        *estimate = (struct estimator_link){
            .link = link, .timer.owner = estimate, .negotiated = 1, .outside = NAN};
    engine->links[link].estimate = estimate;
    return estimate;
}

void engine_sample_link(struct engine *engine, uint32_t link, const struct link_sample *sample,
                        int64_t now_ns)
{
    struct estimator_link *estimate =
        engine->policy->avoids_unknown_traffic ? provide_estimate(engine, link) : NULL;

    engine->now_ns = now_ns;
    if (!estimate || !(engine->fabric->links[link].capacity_bps > 0))
        return;

    struct engine_link *sampled = &engine->links[link];
    const double capacity_bps = engine->fabric->links[link].capacity_bps;
    const int64_t end_ns = now_ns - sample->age_ns;
    const struct window counted = {end_ns - sample->interval_ns, end_ns,
                                   8 * sample->sent_bytes / capacity_bps};
    bool have_paths_changed = false;

    estimate->negotiated = sample->speed_bps > 0 ? fmin(sample->speed_bps / capacity_bps, 1) : 1;
    estimate->is_down = sample->state == LINK_DOWN;
    estimate->fresh_until_ns = end_ns + sample->lifetime_ns;
    if (!(counted.carried_s >= 0 && isfinite(counted.carried_s))) {
        have_paths_changed = lose_count(sampled);
    } else if (gather(sampled, &estimate->gathering, &counted)) {
        have_paths_changed = judge_window(engine, sampled, &estimate->gathering);
        estimate->gathering = (struct window){end_ns, end_ns, 0};
    }
    publish(engine, sampled, have_paths_changed);

    const bool has_closed = estimate->gathering.from_ns == estimate->gathering.to_ns;
    const int64_t due_ns =
        has_closed && sampled->use_count > 1 ? now_ns + BATCH_NS : estimate->fresh_until_ns;

    /* A review that is already due sooner will set the next. */
    if (estimate->timer.place == 0 || due_ns < estimate->timer.at_ns)
        timers_set(&engine->link_timers, &estimate->timer, due_ns);
}

void estimate_review_due(struct engine *engine)
{
    struct estimator_link *estimate;

    while ((estimate = timers_take_due(&engine->link_timers, engine->now_ns))) {
        struct engine_link *link = &engine->links[estimate->link];

        if (engine->now_ns >= estimate->fresh_until_ns) {
            estimate->negotiated = 1;
            estimate->is_down = false;
            publish(engine, link, lose_count(link));
            continue;
        }
        timers_set(&engine->link_timers, &estimate->timer,
                   clock_earlier(capacity_review(engine, link), estimate->fresh_until_ns));
        publish(engine, link, false);
    }
}

/* A loader ends transfers constantly, and its links would never be judged if each blinded them. */
static bool keep_departed(const struct engine *engine, struct engine_link *link,
                          const struct link_use *use)
{
    if (!link->estimate || !use->pattern->communicator->job->transfer || use->hashed_flows > 0)
        return false;
    if (!link->departed)
        link->departed = calloc(1, sizeof *link->departed);
    if (link->departed)
        history_absorb(link->departed, &use->pattern->history, use->certain_share, engine->now_ns);
    return link->departed;
}

void estimate_drop_use(struct engine *engine, struct engine_link *link, const struct link_use *use)
{
    if (use->worst_share > 0 && !keep_departed(engine, link, use))
        link->blind_until_ns = engine->now_ns + LONGEST_LAG_NS;
    if (link->estimate)
        paths_drop_use(link->estimate, use);
}

struct link_estimate engine_link_estimate(const struct engine *engine, uint32_t link)
{
    const struct estimator_link *estimate =
        link < engine->link_capacity ? engine->links[link].estimate : NULL;
    const double capacity_bps = engine->fabric->links[link].capacity_bps;

    if (!estimate || !estimate->is_counted)
        return (struct link_estimate){NAN, NAN};
    return (struct link_estimate){estimate->ceiling > 0 ? estimate->ceiling * capacity_bps : NAN,
                                  estimate->outside * capacity_bps};
}
