#include "engine/estimator/paths.h"

#include <stdlib.h>
#include <string.h>

/* A share is known when its standard deviation is below this: 98% sure, of a flow that fills it. */
#define SURE_SHARE 0.14

/* Jobs report their progress at different times, so single ticks of theirs do not line up. */
#define INSTANT_TICKS 2

/* A share that has moved by less is not worth forming groups again for. */
#define SAME_SHARE 0.15

/* A window's noise is overstated, to find no false background traffic. This part is typical. */
#define TYPICAL_NOISE 0.5

/* Of many flows, only so many counts on each side of the mean are tried. */
#define MAX_STEPS 8
#define STEPS_PER_DEVIATION 3

/* The problem skips unlikely counts, so none is passed on as fitting worse than this. */
#define WORST_FIT 0.02

/*
 * Problems are solved on the thread that gives orders, and may take about a twentieth of its time.
 * Posing one costs as much as so many branches for each of the link's users.
 */
#define BRANCHES_PER_S (100.0 * PROBLEM_BRANCHES)
#define POSING_BRANCHES 50

/*
 * A problem that was too hard teaches nothing, and stays so until the link has other rows or users.
 * The link then gives up more and more of its attempts, up to so many in a row.
 */
#define MAX_BACKOFF PROBLEM_ROWS

/* Its multiples spread evenly between whole numbers. */
#define GOLDEN_RATIO 1.6180339887

_Static_assert(PROBLEM_OPTIONS > HOPS_FLOWS && PROBLEM_OPTIONS > 2 * MAX_STEPS, "the options fit");

/* A communicator's rings use the same connections, so they are one unknown. */
struct question {
    struct problem problem;
    const struct sender_use *first_uses[PROBLEM_UNKNOWNS];
    struct crossing crossings[PROBLEM_UNKNOWNS]; /* of no flows, where they are too many */
};

static bool is_placed(const struct sender_use *use)
{
    return use->known_share == use->worst_share;
}

static double flow_share(const struct sender_use *use)
{
    return use->uncertain_share / use->uncertain_count;
}

static bool share_connections(const struct sender_use *a, const struct sender_use *b)
{
    return a->sender->communicator == b->sender->communicator &&
           a->uncertain_count == b->uncertain_count &&
           a->sender->link_count == b->sender->link_count;
}

static size_t find_unknown(const struct question *question, const struct sender_use *use)
{
    size_t i = 0;

    while (i < question->problem.unknown_count && !share_connections(question->first_uses[i], use))
        i++;
    return i;
}

static void list_every_count(struct unknown *unknown, const struct crossing *crossing)
{
    double odds[HOPS_FLOWS + 1];

    crossing_count_odds(crossing, odds);
    for (uint32_t count = 0; count <= crossing->flow_count; count++)
        unknown->options[unknown->option_count++] =
            (struct problem_option){count, -log(odds[count]), 0};
}

/* So many flows are spread about normally. */
static void list_likely_counts(struct unknown *unknown)
{
    const double mean = unknown->flow_count * unknown->odds;
    const double variance = mean * (1 - unknown->odds);
    const double stride = fmax(round(sqrt(variance) / STEPS_PER_DEVIATION), 1);

    for (int step = -MAX_STEPS; step <= MAX_STEPS; step++) {
        const double count = round(mean) + step * stride;

        if (count >= 0 && count <= unknown->flow_count)
            unknown->options[unknown->option_count++] = (struct problem_option){
                (uint32_t)count, (count - mean) * (count - mean) / (2 * variance), 0};
    }
}

static int compare_cheapest_first(const void *a, const void *b)
{
    const struct problem_option *first = a;
    const struct problem_option *second = b;

    if (first->cost != second->cost)
        return first->cost < second->cost ? -1 : 1;
    return first->count < second->count ? -1 : 1;
}

static void list_options(struct unknown *unknown, struct crossing *crossing,
                         const struct sender_use *use, uint32_t link)
{
    struct problem_option *options = unknown->options;

    if (unknown->flow_count <= HOPS_FLOWS &&
        hops_find_crossing(&use->sender->hops, link, crossing) &&
        crossing->flow_count == unknown->flow_count) {
        list_every_count(unknown, crossing);
    } else {
        crossing->flow_count = 0;
        list_likely_counts(unknown);
    }
    qsort(options, unknown->option_count, sizeof *options, compare_cheapest_first);
    for (size_t i = unknown->option_count; i-- > 0;)
        options[i].cost -= options[0].cost;
}

static bool add_unknown(struct question *question, const struct sender_use *use, uint32_t link)
{
    const size_t i = find_unknown(question, use);

    if (i == PROBLEM_UNKNOWNS)
        return false;

    struct unknown *unknown = &question->problem.unknowns[i];

    if (i == question->problem.unknown_count) {
        question->first_uses[question->problem.unknown_count++] = use;
        unknown->flow_count = use->uncertain_count;
        unknown->odds = use->crossing_odds;
        list_options(unknown, &question->crossings[i], use, link);
    }
    for (size_t row = 0; row < PROBLEM_ROWS; row++)
        unknown->work_s[row] += (float)flow_share(use) * use->work_s[row];
    return true;
}

/* Work that is yet to be reported is missing, which can hide an overload but never invent one. */
static void add_instant(struct question *question, const struct estimator_link *link,
                        const uint8_t *unknown_of, int64_t last_tick)
{
    struct problem *problem = &question->problem;
    const size_t instant = problem->instant_count;
    double certain = 0;
    double worst = 0;

    for (size_t i = 0; i < problem->unknown_count; i++)
        problem->unknowns[i].loads[instant] = 0;
    for (size_t i = 0; i < link->use_count; i++) {
        const struct sender_use *use = &link->uses[i];
        double speed = 0;

        for (int64_t tick = last_tick; tick > last_tick - INSTANT_TICKS; tick--)
            speed += (double)history_at(&use->sender->history, tick).done_s;
        speed /= clock_seconds(INSTANT_TICKS * HISTORY_TICK_NS);
        certain += use->certain_share * speed;
        worst += (use->certain_share + use->uncertain_share) * speed;
        if (use->uncertain_count > 0)
            problem->unknowns[unknown_of[i]].loads[instant] += (float)(flow_share(use) * speed);
    }
    problem->certain_loads[instant] = (float)certain;
    problem->instant_count += worst > PROBLEM_OVERLOAD;
}

static bool pose(struct question *question, const struct estimator_link *link, int64_t now_ns)
{
    struct problem *problem = &question->problem;
    const int64_t newest = now_ns / HISTORY_TICK_NS - 1;
    uint8_t unknown_of[4 * PROBLEM_UNKNOWNS];

    memset(question, 0, sizeof *question);
    if (link->use_count > sizeof unknown_of)
        return false;
    for (size_t i = 0; i < link->use_count; i++) {
        if (link->uses[i].uncertain_count > 0 &&
            !add_unknown(question, &link->uses[i], link->number))
            return false;
        unknown_of[i] = (uint8_t)find_unknown(question, &link->uses[i]);
    }
    for (size_t row = 0; row < PROBLEM_ROWS; row++) {
        problem->carried_s[row] = (float)link->rows[row].carried_s;
        problem->noise_s[row] = (float)(TYPICAL_NOISE * link->rows[row].noise_s);
    }
    for (int64_t tick = newest;
         tick > newest - HISTORY_TICKS && problem->instant_count < PROBLEM_INSTANTS;
         tick -= INSTANT_TICKS)
        add_instant(question, link, unknown_of, tick);
    return true;
}

static bool set_shares(struct sender_use *use, double least, double most)
{
    const struct sender_use old = *use;

    use->known_share = use->certain_share + least;
    use->worst_share = use->certain_share + most;
    return use->known_share != old.known_share || use->worst_share != old.worst_share;
}

/* Only what this link has added is passed on, or the others would hear their own evidence back. */
static void pass_on(const struct unknown *unknown, const struct crossing *crossing)
{
    double odds[HOPS_FLOWS + 1];
    double fits[HOPS_FLOWS + 1] = {0};

    if (crossing->flow_count == 0)
        return;
    crossing_count_odds(crossing, odds);
    for (size_t i = 0; i < unknown->option_count; i++) {
        const struct problem_option *option = &unknown->options[i];

        fits[option->count] = option->weight / odds[option->count] + WORST_FIT;
    }
    crossing_set_evidence(crossing, fits);
}

struct answer {
    double mean;
    double deviation;
};

static struct answer answer_to(const struct unknown *unknown)
{
    double mean = 0;
    double square = 0;

    for (size_t i = 0; i < unknown->option_count; i++) {
        const struct problem_option *option = &unknown->options[i];

        mean += option->weight * option->count;
        square += option->weight * option->count * option->count;
    }
    return (struct answer){mean, sqrt(fmax(square - mean * mean, 0))};
}

static bool place(struct estimator_link *link, const struct question *question)
{
    bool has_changed = false;

    for (size_t i = 0; i < question->problem.unknown_count; i++)
        pass_on(&question->problem.unknowns[i], &question->crossings[i]);
    FOR_EACH_USE(use, link) {
        if (use->uncertain_count == 0)
            continue;

        const struct answer answer =
            answer_to(&question->problem.unknowns[find_unknown(question, use)]);
        const double share = round(answer.mean) * flow_share(use);

        if (is_placed(use) && fabs(use->certain_share + share - use->known_share) < SAME_SHARE)
            continue;
        has_changed |= answer.deviation * flow_share(use) < SURE_SHARE
                           ? set_shares(use, share, share)
                           : set_shares(use, 0, use->uncertain_share);
    }
    return has_changed;
}

static bool add_row(struct estimator_link *link, struct remainder remainder)
{
    struct remainder *rows = link->rows;
    bool has_uncertain = false;

    memmove(rows + 1, rows, (PROBLEM_ROWS - 1) * sizeof *rows);
    rows[0] = remainder;
    FOR_EACH_USE(use, link) {
        memmove(use->work_s + 1, use->work_s, (PROBLEM_ROWS - 1) * sizeof *use->work_s);
        use->work_s[0] = (float)use->window_work_s;
        has_uncertain |= use->uncertain_count > 0;
    }
    return has_uncertain;
}

/* Where there is not time for all, each link solves as many as the others, in different windows. */
static bool has_budget(struct estimator *estimator, struct estimator_link *link, int64_t now_ns)
{
    if (link->problem_cost == 0) {
        link->problem_cost = PROBLEM_BRANCHES;
        link->problem_credit = fmod(GOLDEN_RATIO * link->number, 1);
    }
    estimator->problem_demand *= exp(-clock_seconds(now_ns - estimator->problem_demand_ns));
    estimator->problem_demand += link->problem_cost;
    estimator->problem_demand_ns = now_ns;
    link->problem_credit += fmin(BRANCHES_PER_S / estimator->problem_demand, 1);
    if (link->problem_credit < 1)
        return false;
    link->problem_credit--;
    return true;
}

bool paths_learn(struct estimator *estimator, struct estimator_link *link,
                 struct remainder remainder, int64_t now_ns)
{
    struct question question;

    if (!add_row(link, remainder) || !has_budget(estimator, link, now_ns))
        return false;

    const enum problem_outcome outcome =
        pose(&question, link, now_ns) ? problem_solve(&question.problem) : PROBLEM_TOO_HARD;

    link->problem_cost =
        (double)(question.problem.branch_count + POSING_BRANCHES * link->use_count);
    link->problem_backoff =
        outcome == PROBLEM_TOO_HARD ? fmin(2 * link->problem_backoff + 1, MAX_BACKOFF) : 0;
    link->problem_credit -= link->problem_backoff;
    if (outcome != PROBLEM_MISFIT)
        return outcome == PROBLEM_SOLVED && place(link, &question);

    /* Background traffic can add to a link's load, but only a change of paths can take from it. */
    FOR_EACH_USE(use, link)
        remainder.carried_s -= (use->worst_share - use->certain_share) * use->window_work_s;
    paths_ignore_window(link);
    return remainder.carried_s < 0 && paths_forget(link);
}

bool paths_forget(struct estimator_link *link)
{
    bool has_changed = false;

    memset(link->rows, 0, sizeof link->rows);
    FOR_EACH_USE(use, link) {
        if (use->uncertain_count == 0)
            continue;
        hops_forget_link(&use->sender->hops, link->number);
        has_changed |= set_shares(use, 0, use->uncertain_share);
    }
    return has_changed;
}

void paths_ignore_window(struct estimator_link *link)
{
    link->rows[0].noise_s = 0;
}

void paths_drop_use(struct estimator_link *link, const struct sender_use *use)
{
    for (size_t row = 0; row < PROBLEM_ROWS; row++) {
        link->rows[row].carried_s -=
            (use->known_share - use->certain_share) * (double)use->work_s[row];
        if (!is_placed(use) && use->work_s[row] > 0)
            link->rows[row].noise_s = 0;
    }
}

bool paths_list(struct estimator_sender *sender, struct router *router,
                const struct connection *connections, size_t count)
{
    const struct fabric *fabric = router_fabric(router);
    struct route route;
    struct error error;

    if (fabric->routing == FABRIC_SPRAY)
        return true;
    /* The sender's loads came from these same routes, so only memory can fail. */
    for (size_t i = 0; i < count && !sender->hops.is_too_large; i++) {
        if (connections[i].share > 0 && (!router_find(router, &connections[i], &route, &error) ||
                                         !hops_add_flow(&sender->hops, fabric, &route)))
            return false;
    }
    return true;
}

void paths_inherit(struct estimator_sender *sender, struct estimator_sender *replaced)
{
    hops_inherit(&sender->hops, &replaced->hops);
    for (size_t i = 0; i < sender->link_count; i++) {
        const struct estimator_link *link = sender->links[i];
        struct sender_use *use = link_use_by(link, sender);
        const struct sender_use *old = link_use_by(link, replaced);

        if (!old || !(old->uncertain_share > 0) || use->uncertain_count != old->uncertain_count ||
            hops_has_new_flow(&sender->hops, link->number))
            continue;

        /* The same connections may cross the link, so the same part of them is known to. */
        const double scale = use->uncertain_share / old->uncertain_share;

        set_shares(use, scale * (old->known_share - old->certain_share),
                   scale * (old->worst_share - old->certain_share));
    }
}
