/* A cost is the negative logarithm of a probability. */
#include "engine/estimator/path_problem.h"

#include <math.h>
#include <stdbool.h>

/* One standard deviation of the error in an instant's load. */
#define LOAD_NOISE 0.1F

/* Counts that cost this much more than the best are under a thousandth as likely. */
#define HOPELESS 7

/* If the best costs more than this, the evidence is of something else. */
#define MISFIT 60

/*
 * How noisy a link's counters are is itself unknown: the fit shows it. The first guess counts as so
 * many rows.
 */
#define GUESS_ROWS 4.0F

/* The flows that have been counted so far. */
struct branch {
    double prior_cost;
    double misfit_cost; /* these two are no more than those of any way to count the rest */
    double overload_cost;
    float left_s[PROBLEM_ROWS]; /* of what was carried */
    float here[PROBLEM_INSTANTS];
    float elsewhere[PROBLEM_INSTANTS]; /* on each of the other paths, on average */
};

struct search {
    struct problem *problem;
    struct unknown *order[PROBLEM_UNKNOWNS];
    float max_s[PROBLEM_UNKNOWNS + 1][PROBLEM_ROWS]; /* that those from here on could explain */
    float precision[PROBLEM_ROWS];
    float row_count;      /* that are not empty */
    float elsewhere_part; /* of a flow that is not here; 0 where the other paths differ by flow */
    struct problem_option *chosen[PROBLEM_UNKNOWNS];

    /* Weights are relative to the best so far. */
    double best_cost;
    double weight;
};

static float excess(float value)
{
    return (value + fabsf(value)) / 2;
}

/* Sums are kept in so many parts, which lets the compiler use vectors. */
#define PARTS 4

static float add_up(const float parts[PARTS])
{
    return parts[0] + parts[1] + parts[2] + parts[3];
}

static double misfit_cost(const struct search *search, const struct branch *branch, size_t depth)
{
    float sums[PARTS] = {0};

    for (size_t first = 0; first < PROBLEM_ROWS; first += PARTS) {
        for (size_t part = 0; part < PARTS; part++) {
            const size_t row = first + part;
            const float off_s = excess(-branch->left_s[row]) +
                                excess(branch->left_s[row] - search->max_s[depth][row]);

            sums[part] += off_s * off_s * search->precision[row];
        }
    }
    /* Student's distribution, which is what not knowing the noise makes of the normal one. */
    return (double)((search->row_count + GUESS_ROWS) * logf(1 + add_up(sums) / GUESS_ROWS)) / 2;
}

static double overload_cost(const struct branch *branch)
{
    float sums[PARTS] = {0};

    for (size_t first = 0; first < PROBLEM_INSTANTS; first += PARTS) {
        for (size_t part = 0; part < PARTS; part++) {
            const float over = excess(branch->here[first + part] - (float)PROBLEM_OVERLOAD) +
                               excess(branch->elsewhere[first + part] - (float)PROBLEM_OVERLOAD);

            sums[part] += over * over;
        }
    }
    return (double)(add_up(sums) / (LOAD_NOISE * LOAD_NOISE)) / 2;
}

static double cost_of(const struct branch *branch)
{
    return branch->prior_cost + branch->misfit_cost + branch->overload_cost;
}

static bool is_hopeless(const struct search *search, const struct branch *branch)
{
    return cost_of(branch) > search->best_cost + HOPELESS;
}

static void tally(struct search *search, double cost)
{
    const size_t count = search->problem->unknown_count;

    if (cost < search->best_cost) {
        const double kept = exp(cost - search->best_cost);

        search->best_cost = cost;
        search->weight *= kept;
        for (size_t i = 0; i < count; i++) {
            for (size_t k = 0; k < search->order[i]->option_count; k++)
                search->order[i]->options[k].weight *= kept;
        }
    }

    const double weight = exp(search->best_cost - cost);

    search->weight += weight;
    for (size_t i = 0; i < count; i++)
        search->chosen[i]->weight += weight;
}

/*
 * Completes `next`, which has its parent's costs of evidence, unless it turns out hopeless. The
 * counters come first, because they are cheaper to weigh and rule out most branches.
 */
static bool count_flows(const struct search *search, struct branch *restrict next,
                        const struct branch *restrict branch, size_t depth, float count)
{
    const struct unknown *unknown = search->order[depth];
    const float others = search->elsewhere_part * ((float)unknown->flow_count - count);

    for (size_t row = 0; row < PROBLEM_ROWS; row++)
        next->left_s[row] = branch->left_s[row] - count * unknown->work_s[row];
    next->misfit_cost = misfit_cost(search, next, depth + 1);
    if (is_hopeless(search, next))
        return false;
    for (size_t i = 0; i < PROBLEM_INSTANTS; i++) {
        next->here[i] = branch->here[i] + count * unknown->loads[i];
        next->elsewhere[i] = branch->elsewhere[i] + others * unknown->loads[i];
    }
    next->overload_cost = overload_cost(next);
    return !is_hopeless(search, next);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than PROBLEM_UNKNOWNS */
static void explore(struct search *search, const struct branch *branch, size_t depth)
{
    if (depth == search->problem->unknown_count) {
        tally(search, cost_of(branch));
        return;
    }

    struct unknown *unknown = search->order[depth];

    /* The likeliest first, so that a good answer soon bounds the rest. */
    for (size_t i = 0; i < unknown->option_count; i++) {
        struct problem_option *option = &unknown->options[i];
        struct branch next;

        next.prior_cost = branch->prior_cost + option->cost;
        next.misfit_cost = branch->misfit_cost;
        next.overload_cost = branch->overload_cost;
        if (is_hopeless(search, &next) || ++search->problem->branch_count > PROBLEM_BRANCHES)
            break;
        search->chosen[depth] = option;
        if (count_flows(search, &next, branch, depth, (float)option->count))
            explore(search, &next, depth + 1);
    }
}

static double influence(const struct unknown *unknown)
{
    double work_s = 0;

    for (size_t row = 0; row < PROBLEM_ROWS; row++)
        work_s += (double)unknown->work_s[row];
    return work_s * sqrt(unknown->flow_count * unknown->odds * (1 - unknown->odds));
}

/* The unknowns that matter most go first, where they prune most. */
static void prepare(struct search *search)
{
    struct problem *problem = search->problem;
    const double odds = problem->unknowns[0].odds;

    search->elsewhere_part = (float)(odds / (1 - odds));
    for (size_t i = 0; i < problem->unknown_count; i++) {
        struct unknown *unknown = &problem->unknowns[i];
        size_t place = i;

        for (; place > 0 && influence(search->order[place - 1]) < influence(unknown); place--)
            search->order[place] = search->order[place - 1];
        search->order[place] = unknown;
        if (fabs(unknown->odds - odds) > 1e-6)
            search->elsewhere_part = 0;
    }
    for (size_t row = 0; row < PROBLEM_ROWS; row++) {
        const float noise_s = problem->noise_s[row];

        search->row_count += noise_s > 0 ? 1 : 0;
        search->precision[row] = noise_s > 0 ? 1 / (noise_s * noise_s) : 0;
        for (size_t i = problem->unknown_count; i-- > 0;)
            search->max_s[i][row] =
                search->max_s[i + 1][row] +
                (float)search->order[i]->flow_count * search->order[i]->work_s[row];
    }
}

enum problem_outcome problem_solve(struct problem *problem)
{
    struct search search = {.problem = problem, .best_cost = MISFIT};
    struct branch root = {0};

    prepare(&search);
    for (size_t row = 0; row < PROBLEM_ROWS; row++)
        root.left_s[row] = problem->carried_s[row];
    for (size_t i = 0; i < problem->instant_count; i++)
        root.here[i] = problem->certain_loads[i];
    root.misfit_cost = misfit_cost(&search, &root, 0);
    root.overload_cost = overload_cost(&root);
    if (!is_hopeless(&search, &root))
        explore(&search, &root, 0);
    if (problem->branch_count > PROBLEM_BRANCHES)
        return PROBLEM_TOO_HARD;
    if (search.best_cost >= MISFIT)
        return PROBLEM_MISFIT;
    for (size_t i = 0; i < problem->unknown_count; i++) {
        for (size_t k = 0; k < problem->unknowns[i].option_count; k++)
            problem->unknowns[i].options[k].weight /= search.weight;
    }
    return PROBLEM_SOLVED;
}
