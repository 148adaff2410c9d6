/*
 * The guard keeps the `tactus` policy from sacrificing one job for the rest. It measures how far
 * each job has fallen behind where it would be with no orders at all, which is in the shadow
 * (shadow.h).
 *
 * A job's LOSS is the time for which its collectives delay it, beyond what they do in the shadow.
 * Loss above a tolerance first raises the job's priority, then earns it its fair speed, and at last
 * makes its group run free.
 *
 * The policy's job state must begin with a `struct guard_job`, and its communicator state with a
 * `struct guard_communicator`.
 */
#pragma once

#include "engine/policy/shadow.h"

/* A fading sum of loss, and of the time in which it arose. */
struct loss_rate {
    double lost_s;
    double elapsed_s;
};

struct guard_job {
    /* Its loss less a tolerance; below 0, credit. */
    double pressure_s; /* raises its value */
    double debt_s;     /* earns it its fair speed */

    double balance_s; /* its recent loss, with no tolerance */
    double overrun_s; /* that its collectives have lately run beyond their allowances */
    struct loss_rate paced;
    struct loss_rate unpaced; /* which is the shadow's error */
    bool is_unpaced;

    /* Scratch: the most that any of its collectives has just delayed it. */
    double delayed_s;
    double shadow_delayed_s;
};

struct guard_communicator {
    struct shadow shadow; /* first, as shadow.h needs */
    struct stopwatch stopwatch;
    double sure_hidden; /* the part of its lateness within slack that is taken to cost nothing */
    double within_s;    /* its recent lateness within slack, less its shadow's */
    int64_t advanced_ns;
    double allowance_s;    /* of work that it may yet be given, before its size is disbelieved */
    uint64_t ready_serial; /* of the collective that the allowance was made for */
};

/* To be called from the policy's regroup(), advance() and ready(). */
void guard_regroup(const struct policy_group *group);
void guard_advance(const struct policy_group *group, double elapsed_s);
void guard_ready(const struct policy_group *group, const struct policy_communicator *communicator);

/*
 * Whether orders are costing the group GPU-hours, or a job more than its fair speed can repay, or
 * the shadow is too far from the truth to tell.
 */
bool guard_expects_harm(const struct policy_group *group);

/* Takes over a debt from another scheduler. */
void guard_restore(struct guard_job *job, double debt_s);

/* What loss and overruns multiply the value of a running collective's speed by. */
double guard_urgency(const struct policy_communicator *communicator);

/* The part of its fair speed that it must have, whatever its value. Above 0. */
double guard_owed_part(const struct policy_communicator *communicator);
