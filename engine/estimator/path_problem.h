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
#define PROBLEM_UNKNOWNS 16

/* Windows of counters, and instants at which the link could have been overloaded. */
#define PROBLEM_ROWS 16
#define PROBLEM_INSTANTS 64

/* Reported rates may add up to this much of a link without its having carried more than it can. */
#define PROBLEM_OVERLOAD 1.08

/* Of an unknown's counts, no more than this are tried. */
#define PROBLEM_OPTIONS 17

/* A search gives up after so many: about half a millisecond. */
#define PROBLEM_BRANCHES 6000

struct problem_option {
    uint32_t count;
    double cost;   /* the negative logarithm of its probability before the evidence, give or take */
    double weight; /* the answer: its probability after */
};

struct unknown {
    uint32_t flow_count;
    double odds;                   /* that each of them crosses the link; between 0 and 1 */
    float work_s[PROBLEM_ROWS];    /* that one flow would have put on the link */
    float loads[PROBLEM_INSTANTS]; /* likewise */
    struct problem_option options[PROBLEM_OPTIONS]; /* the cheapest first, which costs 0 */
    size_t option_count;
};

struct problem {
    struct unknown unknowns[PROBLEM_UNKNOWNS];
    size_t unknown_count;
    float carried_s[PROBLEM_ROWS]; /* by the unknowns */
    float noise_s[PROBLEM_ROWS];   /* one standard deviation, as a first guess; 0 in an empty row */
    float certain_loads[PROBLEM_INSTANTS];
    size_t instant_count; /* loads are 0 beyond it, or at least no overload */
    size_t branch_count;  /* that solving it took */
};

enum problem_outcome {
    PROBLEM_SOLVED,
    PROBLEM_MISFIT,   /* no counts explain the evidence */
    PROBLEM_TOO_HARD, /* too many might */
};

enum problem_outcome problem_solve(struct problem *problem);
