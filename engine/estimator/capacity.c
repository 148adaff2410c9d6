#include "engine/estimator/capacity.h"

/* Less than this of what was expected is a shortfall, and not the error in reports of progress. */
#define SHORT_BELOW 0.85

/* So many ticks of shortfall make a ceiling. A probe needs fewer to confirm one. */
#define FINDING_TICKS 4
#define CONFIRMING_TICKS 2

/* Buffers hide part of a shortfall at first, so those few ticks only nudge the ceiling. */
#define CONFIRMING_BELOW 1.5
#define CONFIRMING_GAIN 0.125

/* How far back to look: a window of counters, and the time that they take to arrive. */
#define SEARCH_TICKS 60

/* A load that passes a ceiling by this much, for so many ticks, disproves it. */
#define PASSING 1.25
#define PASSING_TICKS 3

/* The time between probes. Each costs one collision, and without them no link could recover. */
#define PROBE_AFTER_NS (3 * SECOND_NS)

/* Jobs that have not overlapped in so long leave nothing to judge by. */
#define LONGEST_PROBE_NS (30 * SECOND_NS)

#define REVIEW_NS (2 * HISTORY_TICK_NS)

struct tick_load {
    double load;
    double top_load; /* that one whole collective put on it */
    bool is_short;
};

/* Up to two distinct jobs. */
struct job_pair {
    const void *first;
    bool has_two;
};

static void add_job(struct job_pair *pair, const void *job)
{
    pair->first = pair->first ? pair->first : job;
    pair->has_two |= job != pair->first;
}

/* Once jobs are paced, the slower of two gets all that it was promised, so only the sum tells. */
static struct tick_load look_at(const struct estimator_link *link, int64_t tick)
{
    struct job_pair sending = {0};
    struct job_pair falling_short = {0};
    double done_s = 0;
    double expected_s = 0;
    double top_load = 0;

    FOR_EACH_USE(use, link) {
        struct history_tick work = history_at(&use->sender->history, tick);
        const void *job = use->sender->job;

        if (use->known_share == 0 || work.done_s == 0)
            continue;
        if (tick * HISTORY_TICK_NS < use->sender->suspect_until_ns)
            work.expected_s = work.done_s;
        done_s += use->known_share * (double)work.done_s;
        expected_s += use->known_share * (double)work.expected_s;
        top_load = fmax(top_load, use->known_share * (double)work.top_speed);
        add_job(&sending, job);
        if ((double)work.done_s < SHORT_BELOW * (double)work.expected_s &&
            use->sender->is_predictable)
            add_job(&falling_short, job);
    }

    const bool is_paced = link->ceiling > 0 && !link->is_probing;

    return (struct tick_load){done_s / clock_seconds(HISTORY_TICK_NS), top_load,
                              (is_paced ? sending.has_two : falling_short.has_two) &&
                                  done_s < SHORT_BELOW * expected_s};
}

struct evidence {
    double ceiling; /* 0 where there is none */
    double peak;    /* the highest load since then, or else in all the ticks searched */
};

static void insert_sorted(double *loads, size_t count, double load)
{
    for (; count > 0 && loads[count - 1] > load; count--)
        loads[count] = loads[count - 1];
    loads[count] = load;
}

/* Goes back from the newest tick, for as long as the median of the shortfalls is not passed. */
static struct evidence search(const struct estimator_link *link, int64_t newest, int64_t oldest)
{
    const size_t needed = link->is_probing ? CONFIRMING_TICKS : FINDING_TICKS;
    struct evidence evidence = {0, 0};
    double short_loads[SEARCH_TICKS];
    double recent[PASSING_TICKS] = {0};
    size_t count = 0;

    for (int64_t tick = newest; tick >= oldest && newest - tick < SEARCH_TICKS; tick--) {
        const struct tick_load seen = look_at(link, tick);
        double sustained = 0;

        recent[(newest - tick) % PASSING_TICKS] = seen.load;
        for (size_t i = 0; i < PASSING_TICKS; i++)
            sustained += recent[i] / PASSING_TICKS;
        evidence.peak = fmax(evidence.peak, fmax(sustained, seen.top_load));
        if (seen.is_short)
            insert_sorted(short_loads, count++, seen.load);
        if (count < needed)
            continue;
        if (evidence.peak > PASSING * short_loads[count / 2])
            break;
        evidence.ceiling = short_loads[count / 2];
    }
    return evidence;
}

/* The last tick of which every sender's work has been reported. */
static int64_t newest_tick(const struct estimator_link *link, int64_t now_ns)
{
    int64_t known_ns = now_ns;

    FOR_EACH_USE(use, link)
        known_ns = clock_earlier(known_ns, sender_known_until_ns(use->sender, now_ns));
    return known_ns / HISTORY_TICK_NS - 1;
}

/* Only counters can tell a smaller link from one that background traffic is filling. */
static bool carries_only_senders(const struct estimator_link *link)
{
    return link->has_counters && link->background_peak == 0 && !link->has_hidden_contention &&
           !link->has_excess && (link->ceiling > 0 || link->background == 0);
}

/* Background traffic since found on a sender's other links may be all that the ceiling was. */
static bool is_explained_away(const struct estimator_link *link)
{
    FOR_EACH_USE(use, link) {
        if (use->sender->background_found_ns > link->ceiling_found_ns)
            return true;
    }
    return false;
}

static double revise(const struct estimator_link *link, double found)
{
    const bool confirms = link->is_probing && found > SHORT_BELOW * link->ceiling &&
                          found < CONFIRMING_BELOW * link->ceiling;

    return confirms ? link->ceiling + CONFIRMING_GAIN * (found - link->ceiling) : found;
}

int64_t capacity_review(struct estimator_link *link, int64_t now_ns)
{
    const int64_t age_ns = now_ns - link->ceiling_found_ns;
    const bool has_ceiling = link->ceiling > 0;
    const double planned = has_ceiling && !link->is_probing ? link->ceiling : 1;
    const struct evidence evidence =
        search(link, newest_tick(link, now_ns),
               has_ceiling ? link->ceiling_found_ns / HISTORY_TICK_NS + 1 : 0);

    if (carries_only_senders(link) && evidence.ceiling > 0 &&
        evidence.ceiling < SHORT_BELOW * fmin(planned, link->negotiated)) {
        link->ceiling = revise(link, evidence.ceiling);
        link->ceiling_found_ns = now_ns;
    } else if (!carries_only_senders(link) || is_explained_away(link) ||
               evidence.peak > PASSING * link->ceiling ||
               age_ns > PROBE_AFTER_NS + LONGEST_PROBE_NS) {
        link->ceiling = 0;
    }
    link->is_probing = link->ceiling > 0 && now_ns - link->ceiling_found_ns >= PROBE_AFTER_NS;
    return link->ceiling > 0 ? now_ns + REVIEW_NS : NEVER_NS;
}
