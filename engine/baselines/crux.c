/*
 * Crux (Cao et al., SIGCOMM 2024): each job has a fixed priority, its GPU intensity, which is its
 * compute for each second that it needs the network. That is corrected for overlap: a job that
 * hides its sending behind compute can afford to go last. The paper's correction for the length of
 * an iteration is left out, because our approximation of it did worse. Under ECMP, jobs also
 * choose their paths in that order.
 *
 * A job's weight counts its GPUs only where the aim is throughput, which is the paper's aim.
 */
#include "engine/baselines/profile.h"
#include "engine/policy/ranking.h"

static double job_key(const struct policy_job *job)
{
    const struct profile *profile = job->oracle;

    if (profile->period_s == 0 || profile->sending_s == 0)
        return 0;

    const double intensity = job->weight * profile->compute_s / profile->sending_s;

    return -intensity * profile_exposure(profile);
}

static double priority_key(const struct policy_communicator *communicator)
{
    return job_key(communicator->job);
}

static int64_t decide(void *state, const struct policy_group *group)
{
    (void)state;
    return ranking_decide(group, priority_key);
}

const struct policy policy_crux = {
    .name = "crux",
    .summary = "paths and fixed priorities, by compute for each second of sending",
    .needs_oracle = true,
    .is_in_network = true,
    .decide = decide,
    .path_rank = job_key,
};
