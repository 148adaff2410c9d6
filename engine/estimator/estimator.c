#include "engine/estimator/estimator.h"

#include "common/base/array.h"
#include "engine/estimator/background.h"
#include "engine/estimator/burst.h"
#include "engine/estimator/capacity.h"

#include <stdlib.h>
#include <string.h>

/* Neighbouring links' samples arrive together. A review waits for them all. */
#define BATCH_NS (10 * MILLISECOND_NS)

/* Shorter collectives are bound by latency and the control delay, and say nothing of a link. */
#define SHORTEST_TELLING_S 0.005

struct estimator *estimator_create(const struct fabric *fabric)
{
    struct estimator *estimator = calloc(1, sizeof *estimator);

    if (estimator)
        estimator->fabric = fabric;
    return estimator;
}

void estimator_destroy(struct estimator *estimator)
{
    if (!estimator)
        return;
    timers_clear(&estimator->timers);
    for (size_t i = 0; i < estimator->link_capacity; i++) {
        if (!estimator->links[i])
            continue;
        free(estimator->links[i]->uses);
        free(estimator->links[i]->departed);
        free(estimator->links[i]);
    }
    free(estimator->links);
    free(estimator);
}

static double capacity_bps(const struct estimator *estimator, uint32_t link)
{
    const bool is_known = link < estimator->link_capacity && estimator->links[link];

    return fmax(estimator->fabric->links[link].capacity_bps,
                is_known ? estimator->links[link]->raised_bps : 0);
}

/* NULL when memory runs out. */
static struct estimator_link *provide_link(struct estimator *estimator, uint32_t number)
{
    if (!ARRAY_RESERVE(estimator->links, estimator->link_capacity, (size_t)number + 1))
        return NULL;
    if (estimator->links[number])
        return estimator->links[number];

    struct estimator_link *link = malloc(sizeof *link);

    if (link)
        *link = (struct estimator_link){
            .number = number, .timer.owner = link, .negotiated = 1, .background = NAN};
    estimator->links[number] = link;
    return link;
}

static void destroy_sender(struct estimator_sender *sender)
{
    free(sender->links);
    free(sender);
}

/* Finds the sender's links, and makes room on each for its use. */
static bool reserve_links(struct estimator *estimator, struct estimator_sender *sender,
                          const struct link_loads *loads)
{
    sender->links = array_create(loads->count, sizeof *sender->links);
    for (size_t i = 0; sender->links && i < loads->count; i++) {
        struct estimator_link *link = provide_link(estimator, loads->links[i].link);

        if (!link || !ARRAY_RESERVE(link->uses, link->use_capacity, link->use_count + 1))
            return false;
        sender->links[sender->link_count++] = link;
    }
    return sender->links != NULL;
}

struct estimator_sender *estimator_add_sender(struct estimator *estimator,
                                              const struct sender_info *info, int64_t now_ns)
{
    struct estimator_sender *sender = calloc(1, sizeof *sender);

    if (!sender)
        return NULL;
    if (!reserve_links(estimator, sender, info->loads)) {
        destroy_sender(sender);
        return NULL;
    }
    sender->job = info->job;
    sender->communicator = info->communicator;
    sender->is_transfer = info->is_transfer;
    for (size_t i = 0; i < sender->link_count; i++) {
        struct estimator_link *link = sender->links[i];
        const double scale = info->solo_bytes_per_s / (capacity_bps(estimator, link->number) / 8);

        /* A new scheduler hears of counters before it hears of the jobs behind them. */
        if (link->use_count == 0)
            link->blind_until_ns = now_ns;
        link->has_broken_lockstep = false;
        link->uses[link->use_count++] =
            (struct sender_use){.sender = sender,
                                .known_share = info->loads->links[i].known * scale,
                                .worst_share = info->loads->links[i].worst * scale};
    }
    return sender;
}

void estimator_remove_sender(struct estimator_sender *sender, int64_t now_ns)
{
    for (size_t i = 0; i < sender->link_count; i++) {
        struct estimator_link *link = sender->links[i];
        struct sender_use *use = link_use_by(link, sender);

        background_drop_use(link, use, now_ns);
        link->use_count--;
        memmove(use, use + 1, (size_t)(link_uses_end(link) - use) * sizeof *use);
    }
    destroy_sender(sender);
}

void estimator_begin_work(struct estimator_sender *sender, double total_s, int64_t now_ns)
{
    sender->is_sending = true;
    sender->total_s = total_s;
    sender->began_ns = sender->reported_ns = now_ns;
    sender->reported_done_s = sender->reported_allowed_s = sender->reported_planned_s = 0;
}

void estimator_report_work(struct estimator_sender *sender, const struct work_report *report,
                           int64_t now_ns)
{
    const double elapsed_s = clock_seconds(now_ns - sender->began_ns);
    const double span_s = clock_seconds(now_ns - sender->reported_ns);
    const bool is_telling = sender->total_s >= SHORTEST_TELLING_S;
    const struct work_span span = {
        .sending_s = span_s,
        .done_s = fmax(report->done_s - sender->reported_done_s, 0),
        .allowed_s =
            fmin(report->allowed_s - sender->reported_allowed_s, sender->proven_speed * span_s),
        .planned_s = report->planned_s - sender->reported_planned_s,
    };
    const bool can_judge = is_telling && sender->is_predictable;
    const double allowed_s = report->allowed_s - sender->reported_allowed_s;

    history_add(
        &sender->history, sender->reported_ns, now_ns,
        (struct history_tick){.done_s = (float)span.done_s,
                              .expected_s = (float)(can_judge ? span.allowed_s : span.done_s),
                              .allowed_s = (float)(can_judge ? allowed_s : span.done_s)});
    if (report->can_show_bursts)
        burst_note_work(sender, &span, now_ns);
    sender->reported_ns = now_ns;
    sender->reported_done_s += span.done_s;
    sender->reported_allowed_s = report->allowed_s;
    sender->reported_planned_s = report->planned_s;
    if (report->done_s < sender->total_s || elapsed_s <= 0)
        return;

    const double speed = fmin(sender->total_s / elapsed_s, 1);

    history_note_speed(&sender->history, speed);
    if (is_telling)
        sender->proven_speed = fmax(sender->proven_speed, speed);
}

void estimator_end_work(struct estimator_sender *sender)
{
    sender->is_sending = false;
}

void estimator_note_gap(struct estimator *estimator, const struct estimator_sender *sender,
                        int64_t now_ns)
{
    for (size_t i = 0; i < sender->link_count; i++) {
        struct estimator_link *link = sender->links[i];

        link->blind_until_ns = now_ns + LONGEST_LAG_NS;
        link->background_peak = 0;
        link->burst_until_ns = 0;
        if (link->was_sampled)
            timers_set(&estimator->timers, &link->timer, now_ns);
    }
}

void estimator_set_predictable(struct estimator_sender *sender, bool is_predictable)
{
    sender->is_predictable = is_predictable;
}

void estimator_set_hidden_contention(struct estimator *estimator, uint32_t link, bool has_any)
{
    estimator->links[link]->has_hidden_contention = has_any;
}

/*
 * Background load is a mean, and may be absent for a while, so it never slows a job that has the
 * link to itself. Greedy traffic takes more as jobs send less, and is planned for burst by burst.
 */
static double usable_share(const struct estimator_link *link)
{
    if (link->use_count == 0)
        return link_capacity(link);

    const double capacity = link->is_probing ? link->negotiated : link_capacity(link);
    double largest = 0;

    if (background_is_greedy(link))
        return capacity;
    FOR_EACH_USE(use, link)
        largest = fmax(largest, use->known_share);
    return fmax(capacity - link->background_peak, fmin(largest, capacity));
}

/* Replaces the published state, and returns true, if the engine would learn anything by that. */
static bool publish(struct estimator_link *link)
{
    const double usable = usable_share(link);
    const struct link_state *old = &link->published;
    const struct link_state state = {
        .lost_share = 1 - usable,
        .has_background = background_is_greedy(link),
        .is_down = link->is_down,
        .is_probing = link->is_probing,
    };

    if (fabs(state.lost_share - old->lost_share) <= SAME_USABLE_SHARE * usable &&
        (state.lost_share == 0) == (old->lost_share == 0) &&
        state.has_background == old->has_background && state.is_down == old->is_down &&
        state.is_probing == old->is_probing)
        return false;
    link->published = state;
    return true;
}

static void lose_counters(struct estimator_link *link)
{
    link->gathering = (struct window){0};
    link->has_counters = false;
    link->ceiling = 0;
    link->is_probing = false;
    background_skip_window(link);
}

static void scale_use(struct sender_use *use, double factor)
{
    use->known_share *= factor;
    use->worst_share *= factor;
}

void estimator_raise_link(struct estimator *estimator, uint32_t link, double raised_bps,
                          int64_t now_ns)
{
    struct estimator_link *raised = estimator->links[link];
    const double before_bps = capacity_bps(estimator, link);

    raised->raised_bps = raised_bps;
    FOR_EACH_USE(use, raised)
        scale_use(use, before_bps / capacity_bps(estimator, link));
    raised->blind_until_ns = now_ns + LONGEST_LAG_NS;
    raised->background_peak = 0;
    raised->ceiling = 0;
    raised->is_probing = false;
    publish(raised);
}

void estimator_rescale_sender(struct estimator *estimator, struct estimator_sender *sender,
                              double factor, int64_t now_ns)
{
    for (size_t i = 0; i < sender->link_count; i++)
        scale_use(link_use_by(sender->links[i], sender), factor);
    sender->total_s /= factor;
    sender->reported_done_s /= factor;
    sender->reported_allowed_s /= factor;
    sender->reported_planned_s /= factor;
    sender->proven_speed = fmin(sender->proven_speed / factor, 1);
    sender->history = (struct rate_history){0};
    estimator_note_gap(estimator, sender, now_ns);
}

/* Judges the window that has just closed. */
static void judge_window(struct estimator_link *link, int64_t now_ns)
{
    const struct window window = link->gathering;

    link->gathering = (struct window){window.to_ns, window.to_ns, 0};
    if (link->use_count == 0 || window.from_ns < link->blind_until_ns ||
        window.from_ns < now_ns - (HISTORY_TICKS - 1) * HISTORY_TICK_NS) {
        background_skip_window(link);
        return;
    }
    background_judge(link, &window, now_ns);
    link->has_counters = true;
}

bool estimator_add_sample(struct estimator *estimator, uint32_t link,
                          const struct link_sample *sample, int64_t now_ns)
{
    const double bps = capacity_bps(estimator, link);
    struct estimator_link *sampled = bps > 0 ? provide_link(estimator, link) : NULL;

    if (!sampled || !timers_reserve(&estimator->timers, estimator->link_capacity))
        return false;

    const int64_t end_ns = now_ns - sample->age_ns;
    const struct window counted = {end_ns - sample->interval_ns, end_ns,
                                   8 * sample->sent_bytes / bps};

    sampled->was_sampled = true;
    sampled->negotiated = sample->speed_bps > 0 ? fmin(sample->speed_bps / bps, 1) : 1;
    sampled->is_down = sample->state == LINK_DOWN;
    sampled->fresh_until_ns = end_ns + sample->lifetime_ns;
    if (!(counted.carried_s >= 0 && isfinite(counted.carried_s)))
        lose_counters(sampled);
    else if (background_gather(sampled, &counted))
        judge_window(sampled, now_ns);

    const bool has_closed = sampled->gathering.from_ns == sampled->gathering.to_ns;
    const int64_t due_ns =
        has_closed && sampled->use_count > 1 ? now_ns + BATCH_NS : sampled->fresh_until_ns;

    /* A review that is already due sooner will set the next. */
    if (sampled->timer.place == 0 || due_ns < sampled->timer.at_ns)
        timers_set(&estimator->timers, &sampled->timer, due_ns);
    return publish(sampled);
}

bool estimator_next_change(struct estimator *estimator, int64_t now_ns, uint32_t *link)
{
    for (struct estimator_link *due; (due = timers_take_due(&estimator->timers, now_ns));) {
        if (now_ns >= due->fresh_until_ns) {
            due->negotiated = 1;
            due->is_down = false;
            lose_counters(due);
        } else {
            timers_set(&estimator->timers, &due->timer,
                       clock_earlier(capacity_review(due, now_ns), due->fresh_until_ns));
        }
        *link = due->number;
        if (publish(due))
            return true;
    }
    return false;
}

int64_t estimator_deadline_ns(const struct estimator *estimator)
{
    return timers_next_ns(&estimator->timers);
}

struct link_state estimator_link_state(const struct estimator *estimator, uint32_t link)
{
    return estimator->links[link]->published;
}

bool estimator_link_has_burst(const struct estimator *estimator, uint32_t link, int64_t now_ns)
{
    return estimator->links[link]->burst_until_ns > now_ns;
}

struct link_estimate estimator_link_estimate(const struct estimator *estimator, uint32_t link)
{
    const struct estimator_link *found =
        link < estimator->link_capacity ? estimator->links[link] : NULL;

    if (!found || !found->has_counters)
        return (struct link_estimate){NAN, NAN, false};

    const double bps = capacity_bps(estimator, link);

    return (struct link_estimate){found->ceiling > 0 ? found->ceiling * bps : NAN,
                                  found->background * bps,
                                  found->ceiling > 0 && found->is_ceiling_proven};
}
