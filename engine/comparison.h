/*
 * Compares a job's speed with orders and without. Its time is cut into PERIODS of one kind or the
 * other, and each is compared with its neighbours, so that a trend cancels out. Speed is measured
 * in seconds for each byte of one stream's collectives, over whole iterations.
 */
#pragma once

#include "engine/gain.h"

#include <stdbool.h>
#include <stdint.h>

/* The logarithm of a job's time with orders over its time without. A weight of 0 knows nothing. */
struct loss {
    double mean;
    double weight; /* 1 over the variance */
};

/* The recent samples of one period. */
struct period_times {
    double count;       /* it stops rising once the oldest begin to fade */
    double independent; /* how many independent ones they are worth */
    double mean;
    double variance;
};

/* A zeroed one knows nothing. */
struct comparison {
    double slowest_s; /* the longest iteration in the job's group; the owner sets it */
    bool is_paced;    /* in this period */

    /* The sample being taken: whole iterations that all fall in this period. */
    bool is_sampling;
    uint32_t sampled_count; /* of collectives */
    double sampled_s;
    double sampled_bytes;

    struct period_times current;
    struct period_times previous;
    double drift;        /* the variance of what else has changed between the two */
    struct loss settled; /* from the periods before */
};

void comparison_begin_period(struct comparison *comparison, bool is_paced);

/*
 * The stream has a new collective ready. The one before had so many bytes, and was ready `cycle_s`
 * ago. An iteration has `length` of them.
 */
void comparison_add_cycle(struct comparison *comparison, double bytes, double cycle_s,
                          uint32_t length);

/* Later times cannot be compared with those so far, as when they are of another stream. */
void comparison_forget_times(struct comparison *comparison);

/* The job's speed may have changed for other reasons, by about this part of it. */
void comparison_age(struct comparison *comparison, double change);

/* The job has gained or lost a contender. */
void comparison_note_contender(struct comparison *comparison);

/* From the last two periods, and from all. */
struct loss comparison_latest(const struct comparison *comparison);
struct loss comparison_overall(const struct comparison *comparison);

struct gain comparison_gain(const struct comparison *comparison);

struct loss loss_combine(struct loss a, struct loss b);
