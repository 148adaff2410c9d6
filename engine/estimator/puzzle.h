/*
 * How many of each communicator's ECMP connections cross one link? Every set of counts is weighed
 * by its odds, by how well it explains the link's counters, and by whether the rates that were seen
 * could have fitted through. Branch and bound skips the hopeless ones, within a budget.
 *
 * Loads are shares of the link's capacity, and amounts are seconds at that capacity.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* More communicators than this could not be told apart. Such a link stays unknown. */
#define PUZZLE_UNKNOWNS 16

/* Windows of counters, and instants at which the link could have been overloaded. */
#define PUZZLE_ROWS 16
#define PUZZLE_INSTANTS 64

/* Reported rates may add up to this much of a link without its having carried more than it can. */
#define PUZZLE_OVERLOAD 1.08

/* Of an unknown's counts, no more than this are tried. */
#define PUZZLE_OPTIONS 17

/* A search gives up after so many: about half a millisecond. */
#define PUZZLE_BRANCHES 6000

struct puzzle_option {
    uint32_t count;
    double cost;   /* the negative logarithm of its probability before the evidence, give or take */
    double weight; /* the answer: its probability after */
};

struct unknown {
    uint32_t flow_count;
    double odds;                  /* that each of them crosses the link; between 0 and 1 */
    float work_s[PUZZLE_ROWS];    /* that one flow would have put on the link */
    float loads[PUZZLE_INSTANTS]; /* likewise */
    struct puzzle_option options[PUZZLE_OPTIONS]; /* the cheapest first, which costs 0 */
    size_t option_count;
};

struct puzzle {
    struct unknown unknowns[PUZZLE_UNKNOWNS];
    size_t unknown_count;
    float carried_s[PUZZLE_ROWS]; /* by the unknowns */
    float noise_s[PUZZLE_ROWS];   /* one standard deviation, as a first guess; 0 in an empty row */
    float certain_loads[PUZZLE_INSTANTS];
    size_t instant_count; /* loads are 0 beyond it, or at least no overload */
    size_t branch_count;  /* that solving it took */
};

enum puzzle_outcome {
    PUZZLE_SOLVED,
    PUZZLE_MISFIT,   /* no counts explain the evidence */
    PUZZLE_TOO_HARD, /* too many might */
};

enum puzzle_outcome puzzle_solve(struct puzzle *puzzle);
