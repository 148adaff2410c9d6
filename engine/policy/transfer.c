#include "engine/policy/transfer.h"

#include "engine/policy/shadow.h"

/* The part of its fair speed that a transfer always keeps, so that no peer times out. */
#define FLOOR 0.05

/*
 * A transfer with a deadline is held to a straight line, in parts of its size and of its time. The
 * line starts late, so that the first collective it meets does not put it behind, and is steep
 * enough that even a transfer which lags by the whole band ends with time in hand.
 */
#define GRACE 0.05
#define PACE 1.15
#define BAND 0.05

/* Across the band, value runs from below any collective's to above that of 10,000 GPUs. */
#define MIN_VALUE 1e-2
#define MAX_VALUE 1e5

/*
 * A transfer that runs free fills queues and socket buffers, which the next collective must wait
 * behind. So it is paced even through a gap, until no collective has begun for this long.
 */
#define IDLE_NS SECOND_NS

/* Solo speed, but for rounding error. */
#define FULL_SPEED (1 - 1e-9)

/* How far the transfer is behind its line to that time, in bands, up to 1. On time, 0 or less. */
static double lag_until(const struct policy_group *group,
                        const struct policy_communicator *communicator, int64_t due_ns)
{
    const struct policy_transfer *transfer = communicator->transfer;

    if (due_ns <= group->now_ns)
        return 1;
    if (due_ns == NEVER_NS || transfer->size_s == 0)
        return 0;

    const double part_elapsed = (double)(group->now_ns - communicator->ready_ns) /
                                (double)(due_ns - communicator->ready_ns);
    const double part_done = fmin(transfer->done_s / transfer->size_s, 1);

    return fmin((PACE * part_elapsed - GRACE - part_done) / BAND, 1);
}

/* A deadline counts only where the size is known. */
static double lag_of(const struct policy_group *group,
                     const struct policy_communicator *communicator)
{
    const struct policy_transfer *transfer = communicator->transfer;

    return transfer->size_s > 0 ? lag_until(group, communicator, transfer->deadline_ns) : 0;
}

void transfer_claim(const struct policy_group *group, const struct policy_communicator *transfer,
                    double fair_speed, struct demand *demand)
{
    const double lag = fmax(lag_of(group, transfer), 0);
    /* One that is behind, or that its job waits for, must do no worse than without Tactus. */
    const double owed_part = fmax(lag, lag_until(group, transfer, transfer->transfer->awaited_ns));

    maxmin_grant(group->maxmin, demand, fmax(owed_part, FLOOR) * fair_speed);
    demand->weight = transfer->job->weight * MIN_VALUE * pow(MAX_VALUE / MIN_VALUE, lag);
    if (lag == 0)
        demand->limit = demand->speed;
}

void transfer_fill_gaps(const struct policy_group *group)
{
    bool has_transfer = false;

    for (size_t i = 0; i < group->running_count; i++) {
        const struct policy_communicator *each = group->running[i];

        group->demands[i].weight = each->transfer ? shadow_fair_demand(each).weight : 0;
        group->demands[i].limit = each->top_speed;
        has_transfer |= each->transfer != NULL;
    }
    if (has_transfer)
        maxmin_fill(group->maxmin, group->demands, group->running_count);
}

static int64_t idle_from_ns(const struct policy_group *group)
{
    int64_t from_ns = 0;

    for (size_t i = 0; i < group->communicator_count; i++) {
        if (!group->communicators[i]->transfer)
            from_ns = clock_later(from_ns, group->communicators[i]->ready_ns + IDLE_NS);
    }
    return from_ns;
}

int64_t transfer_give_way(const struct policy_group *group)
{
    int64_t review_ns = NEVER_NS;

    for (size_t i = 0; i < group->running_count; i++) {
        struct policy_communicator *each = group->running[i];

        if (!each->transfer)
            continue;
        if (each->speed >= FULL_SPEED) {
            const int64_t idle_ns = idle_from_ns(group);

            if (group->now_ns >= idle_ns)
                each->speed = ORDER_FREE;
            else
                review_ns = idle_ns;
        }
        if (lag_of(group, each) <= 0)
            maxmin_grant(group->maxmin, &group->demands[i], -group->demands[i].speed);
    }
    return review_ns;
}
