#include "engine/policy/guard.h"

/*
 * A job may lose this much of each second to others' gain. Beyond it, pressure raises the job's
 * value, e-fold in URGENT_PRESSURE_S, and so is repaid where that costs least. The rise is slow
 * because values that swing break up the packing of links, which is where the gain comes from.
 */
#define PRESSURE_TOLERANCE 0.026
#define URGENT_PRESSURE_S 1.0
#define MIN_PRESSURE_S (-0.25)
#define MAX_PRESSURE_S 1.5

/* If it loses more all the same, the job is owed its fair speed: none of it at first, then all. */
#define DEBT_TOLERANCE 0.035
#define OWED_FROM_S 0.02
#define OWED_IN_FULL_S 0.3

/* Above this debt the group runs free. Time without orders repays debt, down to the second. */
#define UNPAYABLE_DEBT_S 1.0
#define RESTED_DEBT_S 0.1

/* Old luck, good or bad, must not decide a job's treatment for long. */
#define MAX_DEBT_S 2.0
#define MAX_CREDIT_S 0.3

/* The group also runs free while its mean GPU has lost this much of about the last minute. */
#define MAX_BALANCE_S 0.4
#define BALANCE_MEMORY_S 60.0

/*
 * A collective that waits its turn falls behind its shadow, and catches up. So that a very long one
 * cannot be held until its shadow ends, a lag beyond this counts as debt at once.
 */
#define LONGEST_WAIT_S 0.03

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
#define MAX_OVERRUN_S 1.0

/* Once this part of a group's jobs has run over by so much, the model says too little about it. */
#define MAX_OVERRUN_JOBS 0.2
#define GROSS_OVERRUN_S 0.7

/* A collective is timed from its first host's report to its last's: so many control delays more. */
#define REPORTING_DELAYS 0.5

/* A job's losses count in full unless compute is known to hide this much, and not at all from this.
 */
#define PARTLY_HIDDEN 0.75
#define WHOLLY_HIDDEN 0.93
#define HIDDEN_MEMORY_S 4.0

/* Rates of loss remember so much time, and start from so much with no loss. */
#define PACED_MEMORY_S 20.0
#define UNPACED_MEMORY_S 3.0
#define PRIOR_S 0.5

/* A smaller gain without orders is noise. A loss is forgiven only as far as goodput explains one.
 */
#define NEGLIGIBLE_ERROR 0.01
#define MAX_FORGIVEN_ERROR 0.03

/* Makes the shadow the same as the real collective, as it was so long ago. */
static void copy_to_shadow(const struct policy_communicator *communicator, double ago_s)
{
    struct guard_communicator *guard = communicator->state;
    const struct policy_transfer *transfer = communicator->transfer;
    const double left_s =
        transfer ? fmax(transfer->size_s - transfer->done_s, 0) : communicator->remaining_s;

    guard->shadow = (struct shadow){
        .work_s = communicator->is_sending ? left_s + communicator->estimated_speed * ago_s : 0,
        .idle_s = INFINITY,
        .stopwatch = guard->stopwatch,
    };
}

void guard_regroup(const struct policy_group *group)
{
    for (size_t i = 0; i < group->communicator_count; i++) {
        const struct policy_communicator *each = group->communicators[i];
        struct guard_communicator *guard = each->state;

        /* It has come straight from another group. */
        if (guard->advanced_ns == group->now_ns)
            continue;
        stopwatch_start(&guard->stopwatch, each->remaining_s, &each->slack);
        copy_to_shadow(each, 0);
        guard->allowance_s = MAX_GIVEN * guard->shadow.work_s;
        guard->advanced_ns = group->now_ns;
    }
    shadow_share(group);
}

void guard_ready(const struct policy_group *group, const struct policy_communicator *communicator)
{
    struct guard_communicator *guard = communicator->state;
    const double hidden_s =
        communicator->slack.min_hidden * fmin(guard->stopwatch.late_s, guard->stopwatch.room_s);
    const struct shadow_collective collective = {
        .work_s = communicator->transfer ? communicator->transfer->size_s : communicator->total_s,
        .gap_s = communicator->gap_s + hidden_s,
        .slack = communicator->slack,
    };

    stopwatch_start(&guard->stopwatch,
                    communicator->total_s + REPORTING_DELAYS * group->control_delay_s,
                    &communicator->slack);
    guard->sure_hidden = policy_clamp(
        (communicator->slack.min_hidden - PARTLY_HIDDEN) / (WHOLLY_HIDDEN - PARTLY_HIDDEN), 0, 1);
    guard->allowance_s = MAX_GIVEN * collective.work_s;
    guard->ready_serial = communicator->ready_serial;
    shadow_add(group, &guard->shadow, &collective);
}

bool guard_expects_harm(const struct policy_group *group)
{
    double weight = 0;
    double lost_s = 0;
    double overrun_count = 0;

    for (size_t i = 0; i < group->job_count; i++) {
        const struct guard_job *job = group->jobs[i]->state;

        if (job->debt_s > UNPAYABLE_DEBT_S)
            return true;
        overrun_count += job->overrun_s > GROSS_OVERRUN_S;
        weight += group->jobs[i]->weight;
        lost_s += group->jobs[i]->weight * job->balance_s;
    }
    return lost_s > MAX_BALANCE_S * weight ||
           overrun_count > MAX_OVERRUN_JOBS * (double)group->job_count;
}

/* Once orders stop, the shadow starts afresh from the real state. Any difference is then its error.
 */
static void note_pacing(const struct policy_group *group, double elapsed_s)
{
    bool has_stopped = false;

    for (size_t i = 0; i < group->job_count; i++) {
        struct guard_job *job = group->jobs[i]->state;

        has_stopped |= group->is_free && !job->is_unpaced;
        job->is_unpaced = group->is_free;
    }
    if (!has_stopped)
        return;
    /* A transfer that orders have put off would have ended by now without them. */
    for (size_t i = 0; i < group->communicator_count; i++) {
        if (!group->communicators[i]->transfer)
            copy_to_shadow(group->communicators[i], elapsed_s);
    }
    shadow_share(group);
}

static void lengthen_shadows(const struct policy_group *group, double elapsed_s)
{
    for (size_t i = 0; i < group->running_count; i++) {
        const struct policy_communicator *each = group->running[i];
        struct guard_communicator *guard = each->state;
        struct guard_job *job = each->job->state;

        guard->allowance_s -= each->estimated_speed * elapsed_s;
        if (guard->allowance_s >= 0)
            continue;
        if (guard->ready_serial == each->ready_serial && !each->transfer)
            job->overrun_s -= guard->allowance_s / each->estimated_speed;
        shadow_lengthen(group, &guard->shadow, -guard->allowance_s);
        guard->allowance_s = 0;
    }
}

/* Adds to a sum that fades. */
static void accumulate(double *sum, double added, double elapsed_s, double memory_s)
{
    *sum += added - *sum * (elapsed_s < memory_s ? elapsed_s / memory_s : 1);
}

static double take_delay_s(struct stopwatch *stopwatch, double hidden)
{
    const struct lateness lateness = stopwatch->uncounted;

    stopwatch->uncounted = (struct lateness){0};
    return (1 - hidden) * lateness.within_s + lateness.beyond_s;
}

/* Doubt about slack goes against pacing: it shrinks a gain, and not a loss. */
static void count_delays(const struct policy_communicator *communicator, double elapsed_s)
{
    struct guard_communicator *guard = communicator->state;
    struct guard_job *job = communicator->job->state;
    struct stopwatch *real = &guard->stopwatch;
    struct stopwatch *shadow = &guard->shadow.stopwatch;

    if (communicator->is_sending)
        stopwatch_run(real, elapsed_s);
    accumulate(&guard->within_s, real->uncounted.within_s - shadow->uncounted.within_s, elapsed_s,
               HIDDEN_MEMORY_S);

    const double hidden = guard->within_s > 0 ? guard->sure_hidden : communicator->slack.max_hidden;

    job->delayed_s = fmax(job->delayed_s, take_delay_s(real, hidden));
    job->shadow_delayed_s = fmax(job->shadow_delayed_s, take_delay_s(shadow, hidden));
}

static void add_loss(struct loss_rate *rate, double lost_s, double elapsed_s, double memory_s)
{
    accumulate(&rate->lost_s, lost_s, elapsed_s, memory_s);
    accumulate(&rate->elapsed_s, elapsed_s, elapsed_s, memory_s);
}

static double part_lost(const struct loss_rate *rate)
{
    return rate->lost_s / (rate->elapsed_s + PRIOR_S);
}

/*
 * No tolerance is saved up meanwhile. The job would lose it all at once when orders resume, and the
 * safety check would rightly call that harm.
 */
static void rest(struct guard_job *job, double lost_s, double elapsed_s)
{
    add_loss(&job->unpaced, lost_s, elapsed_s, UNPACED_MEMORY_S);
    if (job->debt_s > RESTED_DEBT_S)
        job->debt_s -= DEBT_TOLERANCE * elapsed_s;
    accumulate(&job->balance_s, 0, elapsed_s, BALANCE_MEMORY_S);
}

/*
 * What a job seems to lose or gain even without orders is the shadow's error, and is taken off. A
 * tenant could feign a gain there, so that earns it debt but no pressure.
 */
static void charge(struct guard_job *job, double lost_s, double elapsed_s)
{
    const double seeming = part_lost(&job->unpaced);

    lost_s -= policy_clamp(seeming, 0, MAX_FORGIVEN_ERROR) * elapsed_s;
    job->pressure_s = policy_clamp(job->pressure_s + lost_s - PRESSURE_TOLERANCE * elapsed_s,
                                   MIN_PRESSURE_S, MAX_PRESSURE_S);
    lost_s += fmax(-seeming - NEGLIGIBLE_ERROR, 0) * elapsed_s;
    job->debt_s =
        policy_clamp(job->debt_s + lost_s - DEBT_TOLERANCE * elapsed_s, -MAX_CREDIT_S, MAX_DEBT_S);
    add_loss(&job->paced, lost_s, elapsed_s, PACED_MEMORY_S);
    accumulate(&job->balance_s, lost_s, elapsed_s, BALANCE_MEMORY_S);
}

void guard_advance(const struct policy_group *group, double elapsed_s)
{
    note_pacing(group, elapsed_s);
    lengthen_shadows(group, elapsed_s);
    shadow_advance(group, elapsed_s);
    for (size_t i = 0; i < group->communicator_count; i++) {
        struct guard_communicator *guard = group->communicators[i]->state;

        guard->advanced_ns = group->now_ns;
        if (!group->communicators[i]->transfer)
            count_delays(group->communicators[i], elapsed_s);
    }
    for (size_t i = 0; i < group->job_count; i++) {
        struct guard_job *job = group->jobs[i]->state;

        if (group->is_free)
            rest(job, job->delayed_s - job->shadow_delayed_s, elapsed_s);
        else
            charge(job, job->delayed_s - job->shadow_delayed_s, elapsed_s);
        job->delayed_s = job->shadow_delayed_s = 0;
        job->overrun_s =
            policy_clamp(job->overrun_s - OVERRUN_FADING * elapsed_s, 0, MAX_OVERRUN_S);
        group->jobs[i]->expected_loss = part_lost(&job->paced);
    }
}

void guard_restore(struct guard_job *job, double debt_s)
{
    job->debt_s = fmin(debt_s, UNPAYABLE_DEBT_S);
}

/* How long the collective has waited beyond LONGEST_WAIT_S, by its lag behind its shadow. */
static double overdue_s(const struct policy_communicator *communicator)
{
    const struct shadow *shadow = communicator->state;

    if (shadow->speed == 0 || shadow->next.work_s > 0)
        return 0;
    return policy_clamp((communicator->remaining_s - shadow->work_s) / shadow->speed -
                            LONGEST_WAIT_S,
                        0, MAX_DEBT_S);
}

double guard_urgency(const struct policy_communicator *communicator)
{
    const struct guard_job *job = communicator->job->state;

    return exp((job->pressure_s + overdue_s(communicator) - fmax(job->overrun_s - OWED_FROM_S, 0)) /
               URGENT_PRESSURE_S);
}

double guard_owed_part(const struct policy_communicator *communicator)
{
    const struct guard_job *job = communicator->job->state;
    const double owed_s = fmax(job->debt_s + overdue_s(communicator), job->overrun_s);
    const double part = (owed_s - OWED_FROM_S) / (OWED_IN_FULL_S - OWED_FROM_S);

    /* What it gave up during a burst would go to the background traffic. */
    return communicator->burst_loss > 0 ? 1 : policy_clamp(part, FLOOR, 1);
}
