#include "scheduler/core/cluster.h"

const struct bypass_cause *cluster_job_bypass(const struct cluster_job *job)
{
    if (job->bypass.reason != BYPASS_NONE)
        return &job->bypass;
    return job->faulty_streams > 0 ? &job->stream_bypass : NULL;
}

struct engine_job_info cluster_job_info(const struct cluster_job *job)
{
    return (struct engine_job_info){.weight = job->weight,
                                    .gpus = job->gpus,
                                    .partly_covered = cluster_job_bypass(job) != NULL,
                                    .is_shadowed = job->mode != MODE_ACTIVE};
}

void cluster_add_totals(struct report_totals *sum, const struct report_totals *part)
{
    sum->collectives += part->collectives;
    sum->collective_bytes += part->collective_bytes;
    sum->sent_bytes += part->sent_bytes;
    sum->held_ns += part->held_ns;
    sum->unpaced_chunks += part->unpaced_chunks;
}

struct report_totals cluster_job_totals(const struct cluster_job *job)
{
    struct report_totals sum = job->departed;
    const struct communicator *communicator;
    const struct cluster_member *member;

    MAP_FOR_EACH(communicator, &job->communicators) {
        struct report_totals merged = communicator->departed;

        LIST_FOREACH(member, &communicator->members, siblings)
            report_merge_totals(&merged, &member->totals);
        cluster_add_totals(&sum, &merged);
    }
    MAP_FOR_EACH(member, &job->transfers)
        cluster_add_totals(&sum, &member->totals);
    return sum;
}

enum reporting cluster_member_reporting(const struct cluster_member *member)
{
    const struct communicator *communicator = member->communicator;

    if (!communicator || !member->job->is_uncontended)
        return REPORTING_FULL;
    if (communicator->reporter == NO_REPORTER || member->rank_count == 0 ||
        member->ranks[0].rank == communicator->reporter)
        return REPORTING_BRIEF;
    return REPORTING_DELEGATED;
}

struct cluster_member *cluster_find_rank(const struct cluster_job *job, uint64_t communicator,
                                         uint32_t rank)
{
    const struct communicator *found =
        map_get(&job->communicators, &communicator, sizeof communicator);
    struct cluster_member *member =
        found ? map_get(&found->member_by_rank, &rank, sizeof rank) : NULL;

    return member && member->session ? member : NULL;
}
