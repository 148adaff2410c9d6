#include "engine/policy/optimiser.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The largest tableau, 2 MB: some 500 collectives that contend for 500 links at one moment. */
#define MAX_CELLS (1 << 18)

/* Cells that one solution may update: about two milliseconds' work. */
#define WORK_BUDGET (1 << 22)

/* Steps for each row and column. Far more than a solution needs, unless it cycles. */
#define STEPS_PER_VARIABLE 8

/* A smaller coefficient is rounding error, and unsafe to divide by. */
#define TINY 1e-9

#define NO_DEMAND SIZE_MAX
#define NO_ROW SIZE_MAX

/* A demand's added speed, or a link's slack. It runs from 0 to `range`. */
struct optimiser_variable {
    size_t demand;
    double range;
    bool is_mirrored; /* it stands for range minus the true value */
    double edge;      /* nonbasic: roughly the square of how far a unit of it moves the solution */
};

struct optimiser_link {
    double asked; /* if every demand had all its headroom */
    size_t row;
};

struct optimiser_rank {
    double worth;
    struct demand *demand;
};

/*
 * Row r says: basic[r] + sum of cell[r][c] * nonbasic[c] = cell[r][columns], and each nonbasic
 * variable is 0. The last row holds what a unit of each column would add to the sum.
 */
struct tableau {
    double *cells;
    struct optimiser_variable *basic;
    struct optimiser_variable *nonbasic;
    size_t rows;
    size_t columns;
    size_t work;
};

bool optimiser_reserve(struct optimiser *optimiser, size_t link_count, size_t demand_count)
{
    const size_t cells = (link_count + 1) * (demand_count + 1);

    return ARRAY_RESERVE(optimiser->cells, optimiser->cell_capacity,
                         cells < MAX_CELLS ? cells : MAX_CELLS) &&
           ARRAY_RESERVE(optimiser->variables, optimiser->variable_capacity,
                         link_count + demand_count) &&
           ARRAY_RESERVE(optimiser->links, optimiser->link_capacity, link_count) &&
           ARRAY_RESERVE(optimiser->ranks, optimiser->rank_capacity, demand_count);
}

void optimiser_clear(struct optimiser *optimiser)
{
    free(optimiser->cells);
    free(optimiser->variables);
    free(optimiser->links);
    free(optimiser->ranks);
    *optimiser = (struct optimiser){0};
}

static double *row_at(const struct tableau *tableau, size_t row)
{
    return tableau->cells + row * (tableau->columns + 1);
}

/* Gives a column to each demand that can rise, and a row to each link that those can overload. */
static struct tableau lay_out(struct optimiser *optimiser, const struct maxmin *maxmin,
                              const struct demand *demands, size_t count)
{
    struct tableau tableau = {.cells = optimiser->cells, .nonbasic = optimiser->variables};

    for (size_t link = 0; link < maxmin->link_count; link++)
        optimiser->links[link] = (struct optimiser_link){.row = NO_ROW};
    for (size_t i = 0; i < count; i++) {
        const double headroom = maxmin_headroom(maxmin, &demands[i]);

        if (headroom == 0)
            continue;
        tableau.nonbasic[tableau.columns++] =
            (struct optimiser_variable){.demand = i, .range = headroom, .edge = 1};
        for (size_t k = 0; k < demands[i].load_count; k++)
            optimiser->links[demands[i].loads[k].link].asked +=
                headroom * demands[i].loads[k].share;
    }
    tableau.basic = tableau.nonbasic + tableau.columns;
    for (size_t link = 0; link < maxmin->link_count; link++) {
        if (optimiser->links[link].asked <= maxmin->spare[link] + TINY)
            continue;
        optimiser->links[link].row = tableau.rows;
        tableau.basic[tableau.rows++] =
            (struct optimiser_variable){.demand = NO_DEMAND, .range = INFINITY};
    }
    return tableau;
}

static void write_cells(struct tableau *tableau, const struct optimiser_link *links,
                        const struct maxmin *maxmin, const struct demand *demands)
{
    double *const gains = row_at(tableau, tableau->rows);
    double heaviest = 0;

    memset(tableau->cells, 0, (tableau->rows + 1) * (tableau->columns + 1) * sizeof(double));
    for (size_t column = 0; column < tableau->columns; column++) {
        const struct demand *demand = &demands[tableau->nonbasic[column].demand];

        for (size_t k = 0; k < demand->load_count; k++) {
            const struct link_load *load = &demand->loads[k];

            if (links[load->link].row == NO_ROW)
                continue;
            row_at(tableau, links[load->link].row)[column] = load->share;
            tableau->nonbasic[column].edge += load->share * load->share;
        }
        gains[column] = demand->weight;
        heaviest = demand->weight > heaviest ? demand->weight : heaviest;
    }
    for (size_t column = 0; column < tableau->columns; column++)
        gains[column] /= heaviest;
    for (size_t link = 0; link < maxmin->link_count; link++) {
        if (links[link].row != NO_ROW)
            row_at(tableau, links[link].row)[tableau->columns] = maxmin->spare[link];
    }
}

/* The column's variable goes to the top of its range, and is counted from there. */
static void mirror_column(struct tableau *tableau, size_t column)
{
    struct optimiser_variable *variable = &tableau->nonbasic[column];

    for (size_t row = 0; row <= tableau->rows; row++) {
        double *const cells = row_at(tableau, row);

        cells[tableau->columns] -= cells[column] * variable->range;
        cells[column] = -cells[column];
    }
    variable->is_mirrored = !variable->is_mirrored;
}

/* The two variables trade places; the one that leaves is at 0. */
static void pivot(struct tableau *tableau, size_t pivot_row, size_t column)
{
    double *const restrict source = row_at(tableau, pivot_row);
    const double scale = 1 / source[column];
    const struct optimiser_variable leaving = tableau->basic[pivot_row];

    source[column] = 1;
    for (size_t k = 0; k <= tableau->columns; k++)
        source[k] *= scale;
    for (size_t row = 0; row <= tableau->rows; row++) {
        if (row == pivot_row || row_at(tableau, row)[column] == 0)
            continue;

        double *const cells = row_at(tableau, row);
        const double factor = cells[column];

        cells[column] = 0;
        for (size_t k = 0; k <= tableau->columns; k++)
            cells[k] -= factor * source[k];
        tableau->work += tableau->columns;
    }
    tableau->basic[pivot_row] = tableau->nonbasic[column];
    tableau->nonbasic[column] = leaving;
    tableau->nonbasic[column].edge = 1;
    for (size_t k = 0; k < tableau->columns; k++) {
        const double edge = source[k] * source[k] * tableau->basic[pivot_row].edge;

        if (edge > tableau->nonbasic[k].edge)
            tableau->nonbasic[k].edge = edge;
    }
}

/* Raises the column's variable until it, or a basic one, meets an end of its range. */
static void raise_column(struct tableau *tableau, size_t column)
{
    double step = tableau->nonbasic[column].range;
    size_t blocking = NO_ROW;

    for (size_t row = 0; row < tableau->rows; row++) {
        const double slope = row_at(tableau, row)[column];
        const double value = row_at(tableau, row)[tableau->columns];
        const double room = slope > 0 ? value : tableau->basic[row].range - value;

        if (fabs(slope) > TINY && room < step * fabs(slope)) {
            step = room / fabs(slope);
            blocking = row;
        }
    }
    tableau->work += tableau->rows + tableau->columns;
    if (blocking == NO_ROW) {
        if (isfinite(step))
            mirror_column(tableau, column);
        else
            row_at(tableau, tableau->rows)[column] = 0; /* no true gain is unbounded */
        return;
    }

    const bool meets_top = row_at(tableau, blocking)[column] < 0;

    pivot(tableau, blocking, column);
    if (meets_top)
        mirror_column(tableau, column);
}

/* The most gain for the distance moved (Harris's Devex rule); `columns` where nothing gains. */
static size_t steepest_column(const struct tableau *tableau)
{
    const double *const gains = row_at(tableau, tableau->rows);
    size_t steepest = tableau->columns;
    double steepness = 0;

    for (size_t column = 0; column < tableau->columns; column++) {
        const double square = gains[column] * gains[column];

        if (gains[column] > TINY && square >= steepness * tableau->nonbasic[column].edge) {
            steepness = square / tableau->nonbasic[column].edge;
            steepest = column;
        }
    }
    return steepest;
}

static bool solve(struct tableau *tableau)
{
    size_t steps_left = STEPS_PER_VARIABLE * (tableau->rows + tableau->columns);

    for (; steps_left > 0 && tableau->work < WORK_BUDGET; steps_left--) {
        const size_t column = steepest_column(tableau);

        if (column == tableau->columns)
            return true;
        raise_column(tableau, column);
    }
    return false;
}

/* Links are checked again here, so that no error in the tableau can overload one. */
static void grant(struct maxmin *maxmin, struct demand *demands,
                  const struct optimiser_variable *variable, double value)
{
    const double speed = variable->is_mirrored ? variable->range - value : value;

    if (variable->demand == NO_DEMAND || !(speed > 0))
        return;

    const double headroom = maxmin_headroom(maxmin, &demands[variable->demand]);

    maxmin_grant(maxmin, &demands[variable->demand], speed < headroom ? speed : headroom);
}

static int compare_worthiest_first(const void *a, const void *b)
{
    const struct optimiser_rank *first = a;
    const struct optimiser_rank *second = b;

    if (first->worth != second->worth)
        return first->worth > second->worth ? -1 : 1;
    return first->demand < second->demand ? -1 : 1;
}

static void fill_greedily(struct optimiser *optimiser, struct maxmin *maxmin,
                          struct demand *demands, size_t count)
{
    size_t rank_count = 0;

    for (size_t i = 0; i < count; i++) {
        double load = TINY;

        if (maxmin_headroom(maxmin, &demands[i]) == 0)
            continue;
        for (size_t k = 0; k < demands[i].load_count; k++)
            load += demands[i].loads[k].share;
        optimiser->ranks[rank_count++] =
            (struct optimiser_rank){.worth = demands[i].weight / load, .demand = &demands[i]};
    }
    if (rank_count > 1)
        qsort(optimiser->ranks, rank_count, sizeof *optimiser->ranks, compare_worthiest_first);
    for (size_t i = 0; i < rank_count; i++) {
        struct demand *demand = optimiser->ranks[i].demand;

        maxmin_grant(maxmin, demand, maxmin_headroom(maxmin, demand));
    }
}

bool optimiser_fill(struct optimiser *optimiser, struct maxmin *maxmin, struct demand *demands,
                    size_t count)
{
    struct tableau tableau = lay_out(optimiser, maxmin, demands, count);
    bool is_best = tableau.rows == 0 || tableau.columns == 0;

    if (!is_best && (tableau.rows + 1) * (tableau.columns + 1) <= MAX_CELLS) {
        write_cells(&tableau, optimiser->links, maxmin, demands);
        is_best = solve(&tableau);
        for (size_t column = 0; column < tableau.columns; column++)
            grant(maxmin, demands, &tableau.nonbasic[column], 0);
        for (size_t row = 0; row < tableau.rows; row++)
            grant(maxmin, demands, &tableau.basic[row], row_at(&tableau, row)[tableau.columns]);
    }
    fill_greedily(optimiser, maxmin, demands, count);
    return is_best;
}
