/*
 * The oracle that some baselines are given: one iteration of a job that has the fabric to itself,
 * without jitter. Only the simulator can know it, and the simulator owns it.
 */
#pragma once

#include "model/traffic/maxmin.h"

/* Bursts of a job's different groups may overlap. */
struct burst {
    double begin_s;
    double end_s;
    double speed;
};

struct profile {
    double period_s; /* 0 where the job is stopped before it completes an iteration */
    double compute_s;
    double jitter_s;  /* the standard deviation of compute_s */
    double sending_s; /* the sum of its bursts, at solo speed */
    struct burst *bursts;
    size_t burst_count;
    size_t burst_capacity;
    /* The most that it asks of each link that can overload, sorted by the fabric's numbers. */
    struct link_load *loads;
    size_t load_count;
};

/* How much of its sending is not hidden behind compute, from 0 to 1. */
static inline double profile_exposure(const struct profile *profile)
{
    const double exposed_s = profile->period_s - profile->compute_s;

    return exposed_s < profile->sending_s ? exposed_s / profile->sending_s : 1;
}
