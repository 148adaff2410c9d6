/* First come, first served. A later collective still gets whatever the earlier ones leave. */
#include "engine/policy/ranking.h"

static double ready_time(const struct policy_communicator *communicator)
{
    return (double)communicator->ready_serial;
}

static int64_t decide(void *state, const struct policy_group *group)
{
    (void)state;
    return ranking_decide(group, ready_time);
}

const struct policy policy_fifo = {
    .name = "fifo",
    .summary = "first come, first served, with backfill",
    .is_in_network = true,
    .decide = decide,
};
