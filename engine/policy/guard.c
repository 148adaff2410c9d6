#include "engine/policy/guard.h"

/*
 * A job may lose this much of each second to others' gain, so its iterations take up to a ninth
 * longer. More would save more in all; this is the price that one tenant can be asked to pay.
 */
#define TOLERANCE 0.1

/*
 * Debt first raises a job's value, e-fold in this much, and so is repaid where that costs least. A
 * steeper rise, or credit that lowered value, would lose 2 to 3 points on the sprayed traces.
 */
#define URGENT_DEBT_S 0.5

/* If it grows all the same, the job is owed its fair speed: none of it at first, then all. */
#define OWED_FROM_S 0.1
#define OWED_IN_FULL_S 0.3

/* Old luck, good or bad, must not decide a job's treatment for long. */
#define MAX_DEBT_S 1.0
#define MAX_CREDIT_S 0.25

/*
 * A collective that waits its turn falls behind its shadow, and catches up. So that a very long one
 * cannot be held until its shadow ends, a lag beyond this counts as debt at once.
 */
#define LONGEST_WAIT_S 0.1

/*
 * A job whose collectives queue behind each other overlaps them with compute. A stall costs it in
 * full, but a gain may be hidden, so this much of its credit is not counted. More tolerance for
 * such jobs would gain 0.2 points, and take the worst job to 1.19 times its time without orders.
 */
#define HIDDEN_CREDIT 0.5
#define OVERLAPPED_FROM 0.2

/* The part of its fair speed that a collective always keeps, so that everything moves. */
#define FLOOR 0.02

/*
 * A collective that has been given this many times its size, and runs on, is larger than it said or
 * slower than its links. No order is to blame for that, so its shadow is given the excess too.
 * Otherwise understating sizes would earn debt.
 */
#define MAX_GIVEN 1.1

/*
 * Yet it may be an honest one that unseen traffic slows, and that would take whatever it gave up.
 * So time run over is owed as debt is, but lowers the job's value: it gets its fair speed and
 * little more. This much of that time is forgotten in each second, because bursts come again.
 */
#define OVERRUN_FADING 0.02

struct demand guard_fair_demand(const struct policy_communicator *communicator)
{
    struct demand demand = policy_demand(communicator);

    demand.weight *= communicator->job->tenant_weight;
    return demand;
}

void guard_share_shadow(const struct policy_group *group)
{
    size_t count = 0;

    for (size_t i = 0; i < group->communicator_count; i++) {
        const struct guard_communicator *shadow = group->communicators[i]->state;

        if (shadow->shadow_work_s > 0)
            group->demands[count++] = guard_fair_demand(group->communicators[i]);
    }
    maxmin_reset(group->maxmin, group->link_count);
    maxmin_fill(group->maxmin, group->demands, count);
    count = 0;
    for (size_t i = 0; i < group->communicator_count; i++) {
        struct guard_communicator *shadow = group->communicators[i]->state;

        shadow->shadow_speed = shadow->shadow_work_s > 0 ? group->demands[count++].speed : 0;
    }
}

/* Runs the shadow on from `*passed_s`, to `until_s` or the end of a collective: then true. */
static bool run_shadow(const struct policy_group *group, double *passed_s, double until_s)
{
    struct guard_communicator *ending = NULL;
    double step_s = until_s - *passed_s;

    for (size_t i = 0; i < group->communicator_count; i++) {
        struct guard_communicator *shadow = group->communicators[i]->state;

        if (shadow->shadow_work_s < shadow->shadow_speed * step_s) {
            step_s = shadow->shadow_work_s / shadow->shadow_speed;
            ending = shadow;
        }
    }
    *passed_s += step_s;
    for (size_t i = 0; i < group->communicator_count; i++) {
        struct guard_communicator *shadow = group->communicators[i]->state;
        struct guard_job *job = group->communicators[i]->job->state;
        const double work_s = shadow->shadow_speed * step_s;

        if (shadow->shadow_work_s <= 0)
            continue;
        job->shadow_busy_s = *passed_s;
        shadow->shadow_work_s -= work_s;
        if (shadow == ending || shadow->shadow_work_s <= 0) {
            shadow->shadow_work_s = 0;
            shadow->shadow_speed = 0;
            ending = ending ? ending : shadow;
        }
    }
    return ending != NULL;
}

static void lengthen_shadows(const struct policy_group *group, double elapsed_s)
{
    bool is_any_revived = false;

    for (size_t i = 0; i < group->running_count; i++) {
        const struct policy_communicator *each = group->running[i];
        struct guard_communicator *shadow = each->state;
        struct guard_job *job = each->job->state;

        shadow->allowance_s -= each->estimated_speed * elapsed_s;
        if (shadow->allowance_s >= 0)
            continue;
        if (shadow->ready_serial == each->ready_serial)
            job->overrun_s -= shadow->allowance_s / each->estimated_speed;
        is_any_revived |= shadow->shadow_work_s <= 0;
        shadow->shadow_work_s -= shadow->allowance_s;
        shadow->allowance_s = 0;
    }
    if (is_any_revived)
        guard_share_shadow(group);
}

void guard_advance(const struct policy_group *group, double elapsed_s)
{
    double passed_s = 0;

    lengthen_shadows(group, elapsed_s);
    while (run_shadow(group, &passed_s, elapsed_s))
        guard_share_shadow(group);
    for (size_t i = 0; i < group->job_count; i++) {
        struct guard_job *job = group->jobs[i]->state;
        const double busy_s = group->jobs[i]->running_count > 0 ? elapsed_s : 0;
        const double lost_s = busy_s - job->shadow_busy_s;

        job->debt_s += (lost_s > 0 ? lost_s : lost_s * job->credit_worth) - TOLERANCE * elapsed_s;
        job->debt_s = policy_clamp(job->debt_s, -MAX_CREDIT_S, MAX_DEBT_S);
        job->overrun_s = policy_clamp(job->overrun_s - OVERRUN_FADING * elapsed_s, 0, MAX_DEBT_S);
        job->shadow_busy_s = 0;
    }
}

void guard_ready(const struct policy_group *group, const struct policy_communicator *communicator)
{
    struct guard_communicator *shadow = communicator->state;
    struct guard_job *job = communicator->job->state;

    job->credit_worth = 1 - HIDDEN_CREDIT * fmin(communicator->queued_part / OVERLAPPED_FROM, 1);
    /* The job is ahead of its shadow, by the time that the shadow would still have needed. */
    if (shadow->shadow_speed > 0)
        job->debt_s -= job->credit_worth * shadow->shadow_work_s / shadow->shadow_speed;
    job->debt_s = policy_clamp(job->debt_s, -MAX_CREDIT_S, MAX_DEBT_S);
    shadow->shadow_work_s = communicator->total_s;
    shadow->allowance_s = MAX_GIVEN * communicator->total_s;
    shadow->ready_serial = communicator->ready_serial;
    guard_share_shadow(group);
}

static double debt_of(const struct policy_communicator *communicator)
{
    const struct guard_communicator *shadow = communicator->state;
    const struct guard_job *job = communicator->job->state;
    const double behind_s = communicator->remaining_s - shadow->shadow_work_s;

    if (shadow->shadow_speed == 0 || behind_s <= LONGEST_WAIT_S * shadow->shadow_speed)
        return job->debt_s;
    return fmin(job->debt_s + behind_s / shadow->shadow_speed - LONGEST_WAIT_S, MAX_DEBT_S);
}

void guard_restore(struct guard_job *job, double debt_s)
{
    job->debt_s = fmin(debt_s, MAX_DEBT_S);
}

double guard_urgency(const struct policy_communicator *communicator)
{
    const struct guard_job *job = communicator->job->state;
    const double due_s = fmax(debt_of(communicator), 0) - fmax(job->overrun_s - OWED_FROM_S, 0);

    return due_s != 0 ? exp(due_s / URGENT_DEBT_S) : 1;
}

double guard_owed_part(const struct policy_communicator *communicator)
{
    const struct guard_job *job = communicator->job->state;
    const double owed_s = fmax(debt_of(communicator), job->overrun_s);
    const double part = (owed_s - OWED_FROM_S) / (OWED_IN_FULL_S - OWED_FROM_S);

    /* What it gave up during a burst would go to the background traffic. */
    return communicator->burst_loss > 0 ? 1 : policy_clamp(part, FLOOR, 1);
}
