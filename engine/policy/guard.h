/*
 * The guard keeps the `tactus` policy from sacrificing one job for the rest. It measures how far
 * each job has fallen behind where it would be with no orders at all.
 *
 * For that, each collective also runs in a SHADOW: a model of the fabric in which nothing is paced,
 * and links are shared max-min by tenants' weights. A job's DEBT is the time that it spends
 * communicating beyond its shadow's, less a tolerance. Debt is owed to the job, and raises its
 * priority.
 *
 * The policy's job state must begin with a `struct guard_job`, and its communicator state with a
 * `struct guard_communicator`.
 */
#pragma once

#include "engine/policy/policy.h"

struct guard_job {
    double debt_s;        /* below 0, credit */
    double overrun_s;     /* that its collectives have lately run beyond their allowances */
    double credit_worth;  /* of a second gained on the shadow */
    double shadow_busy_s; /* scratch */
};

struct guard_communicator {
    double shadow_work_s; /* left to do, at solo speed */
    double shadow_speed;
    double allowance_s;    /* of work that it may yet be given, before its size is disbelieved */
    uint64_t ready_serial; /* of the collective that the allowance was made for */
};

/* The communicator's claim on its fair share. */
struct demand guard_fair_demand(const struct policy_communicator *communicator);

/* To be called from the policy's regroup(), advance() and ready(). */
void guard_share_shadow(const struct policy_group *group);
void guard_advance(const struct policy_group *group, double elapsed_s);
void guard_ready(const struct policy_group *group, const struct policy_communicator *communicator);

/* Takes over a debt from another scheduler. */
void guard_restore(struct guard_job *job, double debt_s);

/* What debt and overruns multiply the value of a running collective's speed by. */
double guard_urgency(const struct policy_communicator *communicator);

/* The part of its fair speed that it must have, whatever its value. Above 0. */
double guard_owed_part(const struct policy_communicator *communicator);
