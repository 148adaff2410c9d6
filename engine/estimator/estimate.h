/*
 * The estimator (docs/design.md). Private to this folder:
 *
 *   rate_history.c     what each pattern has lately achieved
 *   sample.c    gathers counters into windows, and finds the traffic that is not ours
 *   burst.c     finds when that traffic is there, and what it leaves for our jobs
 *   capacity.c  finds the level at which a link's users hold each other back
 *   paths.c     finds which hashed flows cross a link, by posing a puzzle.c
 *   hops.c      carries what one link shows of a flow to the other links of its paths
 *
 * Loads and capacities are shares of the capacity that the fabric gives the link, and amounts of
 * traffic are seconds at that capacity.
 */
#pragma once

#include "engine/model.h"

/* A counter may be this much older than its reading, and by a different amount each time. */
#define LONGEST_LAG_NS (250 * MILLISECOND_NS)

/* A stretch of time, and what a link's counters say that it carried then. */
struct window {
    int64_t from_ns;
    int64_t to_ns;
    double carried_s;
};

/* A window, less what is certain to have crossed the link: the rest is hashed, or not ours. */
struct remainder {
    double carried_s;
    double noise_s; /* one standard deviation; 0 where the row is empty */
};

struct estimator_link {
    uint32_t link;
    struct timer timer;     /* for its next review */
    int64_t fresh_until_ns; /* after which the counters say nothing */
    struct window gathering;
    bool is_counted; /* a window has closed, and the counters have stayed fresh since */

    bool is_down;
    double negotiated; /* the port's speed, where that is less than 1 */

    /* The most of our traffic that the counters can have yet to show; INFINITY where unknown. */
    double unshown_s;
    bool has_lagged; /* they have shown less than we sent */

    double outside;           /* in the latest window; NAN where unknown */
    bool has_excess;          /* that may have held some, if too little to be sure of */
    double outside_peak;      /* the most in any window lately; 0 where there has been none */
    int64_t outside_quiet_ns; /* for how long the counters have shown nothing near that */

    double ceiling;           /* the capacity that collectives have shown; 0 where none has */
    int64_t ceiling_found_ns; /* when they last did */
    bool is_on_trial;         /* plans ignore the ceiling, to see whether it is still there */

    struct remainder rows[PUZZLE_ROWS]; /* the latest first; see link_use.work_s */
    double puzzle_cost;                 /* of its latest, in branches; 0 before the first */
    double puzzle_credit;               /* it may solve one for each 1 */
};

/* burst.c */

/* Judges by the pattern's latest work whether the strangers on its links are sending. */
void burst_note_work(struct engine *engine, struct engine_pattern *pattern, struct stretch added);

/* capacity.c */

/* Finds, tests or forgets the link's ceiling. Returns when to be called again, or NEVER_NS. */
int64_t capacity_review(const struct engine *engine, struct engine_link *link);

/* paths.c */

/*
 * Places the hashed flows that the windows so far leave no doubt about. Each use's `window_work_s`
 * must be that of this window. Returns whether any use's shares have changed.
 */
bool paths_learn(struct engine *engine, struct engine_link *link, struct remainder remainder);

/* Likewise. */
bool paths_forget(struct engine_link *link);

/* The latest window held traffic that is not ours, and is no evidence. */
void paths_ignore_window(struct estimator_link *estimate);

/* Call before the use is removed. */
void paths_drop_use(struct estimator_link *estimate, const struct link_use *use);
