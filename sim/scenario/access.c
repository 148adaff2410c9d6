#include "sim/scenario/access.h"

#include "common/base/array.h"

#include <math.h>

/* A deadline so far off is as good as none, and a later one could overflow. */
#define FARTHEST_NS 1e17

static bool are_equal(const struct access *a, const struct access *b)
{
    return a->is_write == b->is_write && a->is_coordinated == b->is_coordinated &&
           a->server == b->server && a->bytes == b->bytes && a->files == b->files &&
           a->open_ns == b->open_ns && a->prefetch == b->prefetch && a->every == b->every &&
           a->by_ns == b->by_ns;
}

bool job_access(struct scenario *scenario, struct scenario_job *job, const struct access *access,
                uint32_t *index, struct error *error)
{
    for (*index = 0; *index < job->access_count; ++*index) {
        if (are_equal(&job->accesses[*index], access))
            return true;
    }
    if (job->access_count == JOB_MAX_ACCESSES)
        return error_set(error, "too many different reads and writes; the limit for a job is %d",
                         JOB_MAX_ACCESSES);
    if (scenario->total_streams + job->host_count > SCENARIO_MAX_STREAMS)
        return error_set(error, "too many reads and writes; the limit over all hosts is %d",
                         SCENARIO_MAX_STREAMS);
    scenario->total_streams += job->host_count;
    return ARRAY_APPEND(job->accesses, job->access_capacity, job->access_count, *access) ||
           error_no_memory(error);
}

void job_time_accesses(struct scenario_job *job)
{
    uint32_t passes[JOB_MAX_ACCESSES] = {0};
    double compute_ns = 0;

    for (size_t i = 0; i < job->step_count; i++) {
        if (job->steps[i].type == STEP_ACCESS)
            passes[job->steps[i].access]++;
        compute_ns += (double)job->steps[i].compute_ns;
    }
    for (size_t i = 0; i < job->access_count; i++)
        job->accesses[i].period_ns =
            (int64_t)fmin(compute_ns * job->accesses[i].every / passes[i], FARTHEST_NS);
}

struct access_progress access_begin(const struct access *access, int64_t now_ns)
{
    return (struct access_progress){.used_ns = now_ns - access->period_ns};
}

bool access_pass(const struct access *access, struct access_progress *progress, int64_t now_ns)
{
    if (++progress->passes % access->every != 0)
        return false;
    progress->uses++;
    progress->used_ns = now_ns;
    return true;
}

uint64_t access_allowed(const struct access *access, const struct access_progress *progress)
{
    return progress->uses + access->prefetch;
}

uint64_t access_awaited(const struct access *access, const struct access_progress *progress)
{
    return progress->uses - (access->by_ns > 0);
}

int64_t access_due_ns(const struct access *access, const struct access_progress *progress,
                      uint64_t number)
{
    const double ahead_ns = ((double)number - (double)progress->uses) * (double)access->period_ns;

    return progress->used_ns + access->by_ns + (int64_t)fmin(ahead_ns, FARTHEST_NS);
}

struct connection access_flow(const struct access *access, uint32_t host)
{
    return (struct connection){.from = access->is_write ? host : access->server,
                               .to = access->is_write ? access->server : host,
                               .share = 1};
}

int64_t standalone_transfer_due_ns(const struct standalone_transfer *transfer)
{
    return transfer->access.by_ns > 0 ? transfer->start_ns + transfer->access.by_ns : NEVER_NS;
}
