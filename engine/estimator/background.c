#include "engine/estimator/background.h"

#include <stdlib.h>

/* Counters and reports are stamped some milliseconds apart, which would swamp a shorter window. */
#define SHORTEST_WINDOW_NS (750 * MILLISECOND_NS)

/* One standard deviation of that error, and of the error in what a job puts on the wire. */
#define TIMING_NOISE_S 0.012
#define VOLUME_NOISE 0.01

/* Acknowledgements, headers and small collectives come to less than this of a link. */
#define MIN_BACKGROUND 0.04

/* An excess of so many standard deviations is background traffic. */
#define BACKGROUND_DEVIATIONS 3

/*
 * Background traffic wins little of a crowded link. So a smaller excess is enough to go on assuming
 * it, and to keep a job's shortfall from being blamed on the link's capacity.
 */
#define SUSPECT_DEVIATIONS 1

/* Counters that are short by this much lag. The bar is lower, so that lag is noticed first. */
#define LAG_DEVIATIONS 2

/* Bursts recur, so background traffic is assumed until the counters have lacked it this long. */
#define BACKGROUND_MEMORY_NS (10 * SECOND_NS)

/*
 * A flow that wants less than this of a link gets it whatever jobs do, and is planned around. A
 * larger one is being held back by the jobs, and would take what they gave up.
 */
#define GREEDY_BACKGROUND 0.1

bool background_is_greedy(const struct estimator_link *link)
{
    return link->background_peak >= GREEDY_BACKGROUND * link_capacity(link);
}

static double work_in(const struct sender_use *use, int64_t from_ns, int64_t to_ns)
{
    return history_done_s(&use->sender->history, from_ns, to_ns);
}

static double departed_s(const struct estimator_link *link, int64_t from_ns, int64_t to_ns)
{
    return link->departed ? history_done_s(link->departed, from_ns, to_ns) : 0;
}

bool background_gather(struct estimator_link *link, const struct window *sample)
{
    struct window *window = &link->gathering;

    if (llabs(sample->from_ns - window->to_ns) > HISTORY_TICK_NS ||
        window->to_ns == window->from_ns)
        *window = (struct window){.from_ns = sample->from_ns};
    window->to_ns = sample->to_ns;
    window->carried_s += sample->carried_s;
    if (window->to_ns - window->from_ns < SHORTEST_WINDOW_NS)
        return false;
    if (sample->carried_s > 0)
        return true;
    /* Some devices update their counters only every few seconds. Wait, if anyone has sent. */
    FOR_EACH_USE(use, link) {
        if (use->known_share * work_in(use, sample->from_ns, sample->to_ns) > 0)
            return false;
    }
    return true;
}

static struct remainder subtract_certain(struct estimator_link *link, const struct window *window,
                                         int64_t now_ns)
{
    struct remainder remainder = {
        .carried_s = window->carried_s - departed_s(link, window->from_ns, window->to_ns),
        .noise_s = TIMING_NOISE_S + VOLUME_NOISE * window->carried_s,
    };

    FOR_EACH_USE(use, link) {
        const int64_t known_ns =
            clock_later(sender_known_until_ns(use->sender, now_ns), window->from_ns);

        use->window_work_s = work_in(use, window->from_ns, window->to_ns);
        remainder.carried_s -= use->known_share * use->window_work_s;
        /* Work that is yet to be reported counts as noise. */
        if (known_ns < window->to_ns)
            remainder.noise_s +=
                use->worst_share * clock_seconds(window->to_ns - known_ns) / BACKGROUND_DEVIATIONS;
    }
    return remainder;
}

/*
 * A counter that lags shows too little in one window, and makes up for it in a later one. So an
 * excess is background traffic only beyond what has been missing, and no more can be missing than
 * was sent just before the window. Returns that part of the excess.
 */
static double discount_lag(struct estimator_link *link, const struct window *window,
                           double excess_s)
{
    const int64_t lag_from_ns = window->from_ns - LONGEST_LAG_NS;
    double just_sent_s = departed_s(link, lag_from_ns, window->from_ns);

    FOR_EACH_USE(use, link)
        just_sent_s += use->worst_share * work_in(use, lag_from_ns, window->from_ns);
    excess_s -= fmin(link->unshown_s, just_sent_s);
    link->unshown_s = fmax(-excess_s, 0);
    return excess_s;
}

/* With the lag unknown, the next excess is read as whatever agrees with the present estimate. */
static void lose_track_of_lag(struct estimator_link *link)
{
    link->unshown_s = link->has_lagged && !background_is_greedy(link) ? INFINITY : 0;
}

void background_skip_window(struct estimator_link *link)
{
    link->background = NAN;
    lose_track_of_lag(link);
}

/* Until counters are seen to lag, any excess passes for background traffic. That is withdrawn. */
static void note_lag(struct estimator_link *link)
{
    if (link->has_lagged)
        return;
    link->has_lagged = true;
    link->background_peak = 0;
    lose_track_of_lag(link);
}

static void note_excess(struct estimator_link *link, struct remainder excess, int64_t window_ns)
{
    const double window_s = clock_seconds(window_ns);
    const double deviations = (excess.carried_s - MIN_BACKGROUND * window_s) / excess.noise_s;
    const double load =
        deviations < BACKGROUND_DEVIATIONS ? 0 : fmin(excess.carried_s / window_s, 1);

    link->background = load;
    link->has_excess = deviations > SUSPECT_DEVIATIONS;
    link->background_quiet_ns += window_ns;
    if (background_is_greedy(link) ? link->has_excess : load > link->background_peak / 2)
        link->background_quiet_ns = 0;
    if (load > link->background_peak + SAME_USABLE_SHARE ||
        link->background_quiet_ns >= BACKGROUND_MEMORY_NS) {
        link->background_peak = load;
        link->background_quiet_ns = 0;
    }
}

/* A job that is slowed on this link falls short on all its links, and the others are not slow. */
static void excuse_senders(const struct estimator_link *link, const struct window *window,
                           int64_t now_ns)
{
    const bool is_new = background_is_greedy(link) && !link->published.has_background;

    FOR_EACH_USE(use, link) {
        if (use->worst_share == 0)
            continue;
        /* The burst may end too early in the next window to show there. */
        use->sender->suspect_until_ns =
            clock_later(use->sender->suspect_until_ns, window->to_ns + SHORTEST_WINDOW_NS);
        if (is_new)
            use->sender->background_found_ns = now_ns;
    }
}

void background_judge(struct estimator_link *link, const struct window *window, int64_t now_ns)
{
    struct remainder excess = subtract_certain(link, window, now_ns);

    FOR_EACH_USE(use, link)
        excess.carried_s -= (use->worst_share - use->known_share) * use->window_work_s;

    const bool is_short = excess.carried_s < -LAG_DEVIATIONS * excess.noise_s;

    excess.carried_s = discount_lag(link, window, excess.carried_s);
    if (is_short)
        note_lag(link);
    note_excess(link, excess, window->to_ns - window->from_ns);
    if (link->has_excess)
        excuse_senders(link, window, now_ns);
}

/* A data loader ends transfers constantly. If each blinded its links, none would be judged. */
static bool keep_departed(struct estimator_link *link, const struct sender_use *use, int64_t now_ns)
{
    if (!link->was_sampled || !use->sender->is_transfer || use->worst_share > use->known_share)
        return false;
    if (!link->departed)
        link->departed = calloc(1, sizeof *link->departed);
    if (link->departed)
        history_absorb(link->departed, &use->sender->history, use->known_share, now_ns);
    return link->departed;
}

void background_drop_use(struct estimator_link *link, const struct sender_use *use, int64_t now_ns)
{
    if (use->worst_share > 0 && !keep_departed(link, use, now_ns))
        link->blind_until_ns = now_ns + LONGEST_LAG_NS;
}
