/*
 * Hands out links so that the sum of weight times speed is greatest: a small linear program, solved
 * by the simplex method with bounded variables.
 *
 * Every step of that method is feasible, so it can stop when its budget of work is spent. What is
 * left, or the whole of a problem that is too large, then goes to the demands in order of weight
 * for each unit of load. The answer never exceeds a link or a limit, and leaves no demand that
 * could still rise. One thread may use an optimiser.
 */
#pragma once

#include "model/traffic/maxmin.h"

/* A zeroed one is empty. Only optimiser_reserve() allocates. */
struct optimiser {
    double *cells;
    struct optimiser_variable *variables;
    struct optimiser_link *links;
    struct optimiser_rank *ranks;
    size_t cell_capacity;
    size_t variable_capacity;
    size_t link_capacity;
    size_t rank_capacity;
};

bool optimiser_reserve(struct optimiser *optimiser, size_t link_count, size_t demand_count);
void optimiser_clear(struct optimiser *optimiser);

/*
 * Like maxmin_fill(), it adds to the speeds that the demands have. Weights are above 0. Returns
 * whether the answer is the best, and not merely what the budget allowed.
 */
bool optimiser_fill(struct optimiser *optimiser, struct maxmin *maxmin, struct demand *demands,
                    size_t count);
