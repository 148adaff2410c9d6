/*
 * A link that has lost capacity shows it when its jobs overlap: each gets less than it has got
 * before, and between them they keep to one level, the ceiling. A job that is merely slow, or is
 * waiting for a late rank, does not look like that.
 *
 * Jobs that are paced to a ceiling could never show that it has gone. So a ceiling is planned with
 * only for a while, and then goes on trial: the jobs run as if it were not there, and either meet
 * it again or pass it.
 */
#include "engine/estimator/estimate.h"

/* Less than this of what was expected is a shortfall, and not the error in reports of progress. */
#define SHORT_BELOW 0.85

/* So many ticks of shortfall make a ceiling. One that was there a moment ago needs fewer. */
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

/* A trial costs one collision, so this is the price of letting go of a healed link in time. */
#define BELIEVED_NS (3 * SECOND_NS)

/* Jobs that have not overlapped in so long leave nothing to judge by. */
#define LONGEST_TRIAL_NS (30 * SECOND_NS)

#define REVIEW_NS (2 * HISTORY_TICK_NS)

struct moment {
    double load;
    bool is_short;
};

/* Up to two distinct jobs. */
struct pair {
    const struct engine_job *first;
    bool has_two;
};

static void add_job(struct pair *pair, const struct engine_job *job)
{
    pair->first = pair->first ? pair->first : job;
    pair->has_two |= job != pair->first;
}

/* Once jobs are paced, the slower of two gets all that it was promised, so only the sum tells. */
static struct moment look_at(const struct engine_link *link, int64_t tick)
{
    struct pair sending = {0};
    struct pair falling_short = {0};
    double done_s = 0;
    double expected_s = 0;

    for (const struct link_use *use = link->uses; use < link->uses + link->use_count; use++) {
        struct history_tick work = history_at(&use->pattern->history, tick);
        const struct engine_job *job = use->pattern->communicator->job;

        if (use->known_share == 0 || work.done_s == 0)
            continue;
        if (tick * HISTORY_TICK_NS < use->pattern->suspect_until_ns)
            work.expected_s = work.done_s;
        done_s += use->known_share * (double)work.done_s;
        expected_s += use->known_share * (double)work.expected_s;
        add_job(&sending, job);
        if ((double)work.done_s < SHORT_BELOW * (double)work.expected_s && job_is_foreseeable(job))
            add_job(&falling_short, job);
    }

    const bool is_paced = link->estimate->ceiling > 0 && !link->estimate->is_on_trial;

    return (struct moment){done_s / clock_seconds(HISTORY_TICK_NS),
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
static struct evidence search(const struct engine_link *link, int64_t newest, int64_t oldest)
{
    const size_t needed = link->estimate->is_on_trial ? CONFIRMING_TICKS : FINDING_TICKS;
    struct evidence evidence = {0, 0};
    double short_loads[SEARCH_TICKS];
    double recent[PASSING_TICKS] = {0};
    size_t count = 0;

    for (int64_t tick = newest; tick >= oldest && newest - tick < SEARCH_TICKS; tick--) {
        const struct moment moment = look_at(link, tick);
        double sustained = 0;

        recent[(newest - tick) % PASSING_TICKS] = moment.load;
        for (size_t i = 0; i < PASSING_TICKS; i++)
            sustained += recent[i] / PASSING_TICKS;
        evidence.peak = fmax(evidence.peak, sustained);
        if (moment.is_short)
            insert_sorted(short_loads, count++, moment.load);
        if (count < needed)
            continue;
        if (evidence.peak > PASSING * short_loads[count / 2])
            break;
        evidence.ceiling = short_loads[count / 2];
    }
    return evidence;
}

/* The last tick of which every user's work has been reported. */
static int64_t newest_tick(const struct engine *engine, const struct engine_link *link)
{
    int64_t known_ns = engine->now_ns;

    for (size_t i = 0; i < link->use_count; i++)
        known_ns = clock_earlier(known_ns, estimate_known_until_ns(engine, link->uses[i].pattern));
    return known_ns / HISTORY_TICK_NS - 1;
}

/* Only counters can tell a smaller link from one that strangers are filling. */
static bool is_ours_alone(const struct engine_link *link)
{
    return link->estimate->is_counted && link->estimate->outside_peak == 0 && !link->hides_rivals &&
           !link->estimate->has_excess &&
           (link->estimate->ceiling > 0 || link->estimate->outside == 0);
}

/* Strangers that have since been found in a user's way may be all that the ceiling was. */
static bool is_explained_away(const struct engine_link *link)
{
    for (size_t i = 0; i < link->use_count; i++) {
        if (link->uses[i].pattern->strangers_found_ns > link->estimate->ceiling_found_ns)
            return true;
    }
    return false;
}

static double revise(const struct estimator_link *estimate, double found)
{
    const bool confirms = estimate->is_on_trial && found > SHORT_BELOW * estimate->ceiling &&
                          found < CONFIRMING_BELOW * estimate->ceiling;

    return confirms ? estimate->ceiling + CONFIRMING_GAIN * (found - estimate->ceiling) : found;
}

int64_t capacity_review(const struct engine *engine, struct engine_link *link)
{
    struct estimator_link *estimate = link->estimate;
    const int64_t age_ns = engine->now_ns - estimate->ceiling_found_ns;
    const bool has_ceiling = estimate->ceiling > 0;
    const double planned = has_ceiling && !estimate->is_on_trial ? estimate->ceiling : 1;
    const struct evidence evidence =
        search(link, newest_tick(engine, link),
               has_ceiling ? estimate->ceiling_found_ns / HISTORY_TICK_NS + 1 : 0);

    if (is_ours_alone(link) && evidence.ceiling > 0 &&
        evidence.ceiling < SHORT_BELOW * fmin(planned, estimate->negotiated)) {
        estimate->ceiling = revise(estimate, evidence.ceiling);
        estimate->ceiling_found_ns = engine->now_ns;
    } else if (!is_ours_alone(link) || is_explained_away(link) ||
               evidence.peak > PASSING * estimate->ceiling ||
               age_ns > BELIEVED_NS + LONGEST_TRIAL_NS) {
        estimate->ceiling = 0;
    }
    estimate->is_on_trial =
        estimate->ceiling > 0 && engine->now_ns - estimate->ceiling_found_ns >= BELIEVED_NS;
    return estimate->ceiling > 0 ? engine->now_ns + REVIEW_NS : NEVER_NS;
}
