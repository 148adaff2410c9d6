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

/*
 * Jobs in exact lockstep have never gone faster, so nothing seems amiss. If they have only sent
 * together for so many ticks, they are judged once by what they should reach, and so staggered.
 */
#define LOCKSTEP_TICKS 8

/*
 * Slow hosts make jobs fall short too. They are ruled out if the joint load was steady, to within
 * this part, and a job went this much faster once the others gave way.
 */
#define STEADY_WITHIN 0.1
#define FASTER_ALONE 1.2

#define REVIEW_NS (2 * HISTORY_TICK_NS)

struct tick_load {
    double load;
    double top_load;  /* that one whole collective put on it */
    double speed;     /* of the fastest sender */
    double top_speed; /* of the fastest whole collective */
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
static struct tick_load look_at(const struct estimator_link *link, int64_t tick, bool is_lockstep)
{
    struct job_pair sending = {0};
    struct job_pair falling_short = {0};
    struct tick_load seen = {0};
    double done_s = 0;
    double expected_s = 0;

    FOR_EACH_USE(use, link) {
        struct history_tick work = history_at(&use->sender->history, tick);
        const void *job = use->sender->job;

        if (use->known_share == 0 || work.done_s == 0)
            continue;
        if (is_lockstep)
            work.expected_s = work.allowed_s;
        if (tick * HISTORY_TICK_NS < use->sender->suspect_until_ns)
            work.expected_s = work.done_s;
        done_s += use->known_share * (double)work.done_s;
        expected_s += use->known_share * (double)work.expected_s;
        seen.top_load = fmax(seen.top_load, use->known_share * (double)work.top_speed);
        seen.speed = fmax(seen.speed, (double)work.done_s / clock_seconds(HISTORY_TICK_NS));
        seen.top_speed = fmax(seen.top_speed, work.top_speed);
        add_job(&sending, job);
        if ((double)work.done_s < SHORT_BELOW * (double)work.expected_s &&
            use->sender->is_predictable)
            add_job(&falling_short, job);
    }

    const bool is_paced = link->ceiling > 0 && !link->is_probing;

    seen.load = done_s / clock_seconds(HISTORY_TICK_NS);
    seen.is_short =
        (is_paced ? sending.has_two : falling_short.has_two) && done_s < SHORT_BELOW * expected_s;
    return seen;
}

static bool is_in_lockstep(const struct estimator_link *link, int64_t newest)
{
    size_t joint_count = 0;

    for (int64_t tick = newest; newest - tick < SEARCH_TICKS; tick--) {
        struct job_pair sending = {0};

        FOR_EACH_USE(use, link) {
            if (use->known_share > 0 && history_at(&use->sender->history, tick).done_s > 0)
                add_job(&sending, use->sender->job);
        }
        if (sending.first && !sending.has_two)
            return false;
        joint_count += sending.has_two;
    }
    return joint_count >= LOCKSTEP_TICKS;
}

struct evidence {
    double ceiling;     /* 0 where there is none */
    double peak;        /* the highest load since then, or else in all the ticks searched */
    double top_speed;   /* of any whole collective, likewise */
    double short_speed; /* the highest of any sender, in the ticks of shortfall */
    bool is_steady;     /* the load in those */
};

static void insert_sorted(double *loads, size_t count, double load)
{
    for (; count > 0 && loads[count - 1] > load; count--)
        loads[count] = loads[count - 1];
    loads[count] = load;
}

/* Goes back from the newest tick, for as long as the median of the shortfalls is not passed. */
static struct evidence search(const struct estimator_link *link, int64_t newest, int64_t oldest,
                              bool is_lockstep)
{
    const size_t needed = link->is_probing ? CONFIRMING_TICKS : FINDING_TICKS;
    struct evidence evidence = {0};
    double short_loads[SEARCH_TICKS];
    double recent[PASSING_TICKS] = {0};
    size_t count = 0;

    for (int64_t tick = newest; tick >= oldest && newest - tick < SEARCH_TICKS; tick--) {
        const struct tick_load seen = look_at(link, tick, is_lockstep);
        double sustained = 0;

        recent[(newest - tick) % PASSING_TICKS] = seen.load;
        for (size_t i = 0; i < PASSING_TICKS; i++)
            sustained += recent[i] / PASSING_TICKS;
        evidence.peak = fmax(evidence.peak, fmax(sustained, seen.top_load));
        evidence.top_speed = fmax(evidence.top_speed, seen.top_speed);
        if (seen.is_short) {
            insert_sorted(short_loads, count++, seen.load);
            evidence.short_speed = fmax(evidence.short_speed, seen.speed);
        }
        if (count < needed)
            continue;
        if (evidence.peak > PASSING * short_loads[count / 2])
            break;
        evidence.ceiling = short_loads[count / 2];
        evidence.is_steady = short_loads[count - 1] - short_loads[(count - 1) / 2] <=
                             STEADY_WITHIN * evidence.ceiling;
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

static bool confirms(const struct estimator_link *link, double found)
{
    return link->is_probing && found > SHORT_BELOW * link->ceiling &&
           found < CONFIRMING_BELOW * link->ceiling;
}

static double revise(const struct estimator_link *link, double found)
{
    return confirms(link, found) ? link->ceiling + CONFIRMING_GAIN * (found - link->ceiling)
                                 : found;
}

/* The jobs did no better for being paced, so no more is expected of them until they show it. */
static void blame_hosts(struct estimator_link *link, double speed)
{
    link->ceiling = 0;
    FOR_EACH_USE(use, link)
        use->sender->proven_speed = fmin(use->sender->proven_speed, speed);
}

int64_t capacity_review(struct estimator_link *link, int64_t now_ns)
{
    const int64_t age_ns = now_ns - link->ceiling_found_ns;
    const bool has_ceiling = link->ceiling > 0;
    const double planned = has_ceiling && !link->is_probing ? link->ceiling : 1;
    const int64_t newest = newest_tick(link, now_ns);
    const bool is_lockstep =
        !has_ceiling && !link->has_broken_lockstep && is_in_lockstep(link, newest);
    const struct evidence evidence = search(
        link, newest, has_ceiling ? link->ceiling_found_ns / HISTORY_TICK_NS + 1 : 0, is_lockstep);

    link->is_ceiling_proven =
        has_ceiling && (link->is_ceiling_proven || evidence.top_speed > link->proving_speed);

    const bool is_short = carries_only_senders(link) && evidence.ceiling > 0 &&
                          evidence.ceiling < SHORT_BELOW * fmin(planned, link->negotiated);

    if (is_short && has_ceiling && !link->is_probing && !link->is_ceiling_proven) {
        blame_hosts(link, evidence.short_speed);
    } else if (is_short) {
        link->is_ceiling_proven &= confirms(link, evidence.ceiling);
        link->proving_speed =
            evidence.is_steady ? FASTER_ALONE * evidence.short_speed : (double)INFINITY;
        link->has_broken_lockstep |= is_lockstep;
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
