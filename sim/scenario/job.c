#include "sim/scenario/job.h"

#include "common/base/array.h"
#include "common/base/units.h"
#include "sim/scenario/traffic.h"
#include "sim/trace/numbers.h"

#include <stdlib.h>
#include <string.h>

/* Leaves room in 64 bits for the largest start, jitter and slowdown on top. */
#define LONGEST_ITERATION_NS 1e16

static bool check_new_job(const struct scenario *scenario, const char *name, struct error *error)
{
    if (!name_is_valid(name))
        return error_set(error, "\"%.60s\" cannot be a name; use 1 to %d bytes of printable UTF-8",
                         name, NAME_BYTES - 1);
    if (map_get(&scenario->job_names, name, strlen(name)))
        return error_set(error, "two jobs are named \"%s\"", name);
    return scenario->job_count < SCENARIO_MAX_JOBS ||
           error_set(error, "too many jobs; the limit is %d", SCENARIO_MAX_JOBS);
}

struct scenario_job *scenario_add_job(struct scenario *scenario, const char *name,
                                      struct error *error)
{
    if (!check_new_job(scenario, name, error))
        return NULL;

    char *copy = strdup(name);

    if (!copy || !ARRAY_RESERVE(scenario->jobs, scenario->job_capacity, scenario->job_count + 1) ||
        !map_put(&scenario->job_names, name, strlen(name), copy)) {
        free(copy);
        error_format(error, "out of memory");
        return NULL;
    }
    scenario->jobs[scenario->job_count] = (struct scenario_job){
        .name = copy, .weight = 1, .gpus_per_host = 1, .stop_ns = scenario->duration_ns};
    return &scenario->jobs[scenario->job_count++];
}

bool job_check_ranks_fit(const struct scenario *scenario, size_t count, struct error *error)
{
    return scenario->total_ranks + count <= SCENARIO_MAX_RANKS ||
           error_set(error, "too many ranks; the limit over all jobs and groups is %d",
                     SCENARIO_MAX_RANKS);
}

bool job_place(struct scenario *scenario, struct scenario_job *job, const uint32_t *hosts,
               size_t host_count, uint32_t gpus_per_host, struct error *error)
{
    uint32_t repeated;

    if (host_count == 0)
        return error_set(error, "job \"%s\" has no hosts", job->name);
    if (gpus_per_host == 0 || gpus_per_host > JOB_MAX_GPUS_PER_HOST)
        return error_set(error, "%u GPUs on a host; there may be 1 to %d", gpus_per_host,
                         JOB_MAX_GPUS_PER_HOST);
    if (!job_check_ranks_fit(scenario, host_count * gpus_per_host, error))
        return false;
    job->hosts = numbers_copy(hosts, host_count, &repeated);
    if (!job->hosts)
        return error_no_memory(error);
    if (repeated != UINT32_MAX)
        return error_set(error, "host \"%s\" is listed twice; use gpus_per_host for more ranks",
                         scenario->fabric.nodes[repeated].name);
    job->host_count = host_count;
    job->gpus_per_host = gpus_per_host;
    return job_add_strided_group(scenario, job, "all", job_rank_count(job), 1, error);
}

bool job_find_group(const struct scenario_job *job, const char *name, uint32_t *group)
{
    for (uint32_t i = 0; i < job->group_count; i++) {
        if (strcmp(job->groups[i].name, name) == 0) {
            *group = i;
            return true;
        }
    }
    return false;
}

static bool check_new_group(const struct scenario *scenario, const struct scenario_job *job,
                            const char *name, size_t rank_count, struct error *error)
{
    uint32_t other;

    if (rank_count == 0)
        return error_set(error, "group \"%s\" has no ranks", name);
    if (!name_is_valid(name))
        return error_set(error, "\"%.60s\" cannot be the name of a group", name);
    if (job_find_group(job, name, &other))
        return error_set(error, "there is a group \"%s\" already", name);
    if (job->group_count == JOB_MAX_GROUPS)
        return error_set(error, "too many groups; the limit for a job is %d", JOB_MAX_GROUPS);
    return job_check_ranks_fit(scenario, rank_count, error);
}

/* Takes the ranks, even on failure. They are NULL where memory ran out. */
static bool keep_group(struct scenario *scenario, struct scenario_job *job, struct rank_group group,
                       struct error *error)
{
    if (!ARRAY_RESERVE(job->groups, job->group_capacity, job->group_count + 1)) {
        free(group.ranks);
        return error_no_memory(error);
    }
    group.name = strdup(group.name);
    job->groups[job->group_count++] = group;
    scenario->total_ranks += (size_t)group.set_count * group.set_size;
    return (group.name && group.ranks) || error_no_memory(error);
}

bool job_add_group(struct scenario *scenario, struct scenario_job *job,
                   const struct rank_group *group, struct error *error)
{
    const size_t count = (size_t)group->set_count * group->set_size;
    struct rank_group own = {
        .name = group->name, .set_count = group->set_count, .set_size = group->set_size};
    uint32_t repeated = FABRIC_NONE;

    if (!check_new_group(scenario, job, group->name, count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (group->ranks[i] >= job_rank_count(job))
            return error_set(error, "group \"%s\" has rank %u; this job has ranks 0 to %u",
                             group->name, group->ranks[i], job_rank_count(job) - 1);
    }
    own.ranks = numbers_copy(group->ranks, count, &repeated);
    return keep_group(scenario, job, own, error) &&
           (repeated == FABRIC_NONE ||
            error_set(error, "group \"%s\" has rank %u twice", group->name, repeated));
}

uint32_t job_strided_rank(uint32_t place, uint32_t set_size, uint32_t stride)
{
    const uint32_t set = place / set_size;

    return set / stride * stride * set_size + set % stride + place % set_size * stride;
}

bool job_add_strided_group(struct scenario *scenario, struct scenario_job *job, const char *name,
                           uint32_t set_size, uint32_t stride, struct error *error)
{
    const uint32_t count = job_rank_count(job);
    const uint64_t block = (uint64_t)set_size * stride;

    if (block == 0 || count % block != 0)
        return error_set(error, "%u ranks do not divide into sets of %u that are %u apart", count,
                         set_size, stride);
    if (!check_new_group(scenario, job, name, count, error))
        return false;

    const struct rank_group group = {.name = (char *)name,
                                     .ranks = calloc(count, sizeof *group.ranks),
                                     .set_count = count / set_size,
                                     .set_size = set_size};

    for (uint32_t first = 0; group.ranks && first < count; first += set_size) {
        const uint32_t first_rank = job_strided_rank(first, set_size, stride);

        for (uint32_t i = 0; i < set_size; i++)
            group.ranks[first + i] = first_rank + i * stride;
    }
    return keep_group(scenario, job, group, error);
}

void job_reverse_group(struct scenario_job *job, uint32_t group)
{
    const struct rank_group *own = &job->groups[group];
    uint32_t *last = own->ranks + (size_t)own->set_count * own->set_size - 1;

    for (uint32_t *first = own->ranks; first < last; first++, last--) {
        const uint32_t rank = *first;

        *first = *last;
        *last = rank;
    }
}

/* Takes the flows, even on failure. */
static bool keep_traffic(struct scenario *scenario, struct scenario_job *job,
                         const struct traffic *traffic, uint32_t *index, struct error *error)
{
    *index = (uint32_t)job->traffic_count;
    if (!ARRAY_APPEND(job->traffic, job->traffic_capacity, job->traffic_count, *traffic)) {
        free(traffic->flows);
        return error_no_memory(error);
    }
    scenario->total_flows += traffic->flow_count;
    return true;
}

bool job_traffic(struct scenario *scenario, struct scenario_job *job, enum collective_kind kind,
                 uint32_t group, uint32_t *index, struct error *error)
{
    uint32_t *known = &job->groups[group].known_traffic[kind];
    struct traffic traffic = {.kind = kind, .group = group};

    if (*known == 0) {
        if (!traffic_build(&traffic, scenario, job, error) ||
            !keep_traffic(scenario, job, &traffic, index, error))
            return false;
        *known = *index + 1;
    }
    *index = *known - 1;
    return true;
}

bool job_add_traffic(struct scenario *scenario, struct scenario_job *job,
                     const struct traffic *traffic, uint32_t *index, struct error *error)
{
    struct traffic own = *traffic;

    if (!traffic_check_fits(scenario, (double)traffic->flow_count, error))
        return false;
    own.is_explicit = true;
    own.flow_count = 0;
    own.flows = calloc(traffic->flow_count + 1, sizeof *own.flows);
    if (!own.flows)
        return error_no_memory(error);
    for (size_t i = 0; i < traffic->flow_count; i++) {
        if (traffic->flows[i].from != traffic->flows[i].to && traffic->flows[i].share > 0)
            own.flows[own.flow_count++] = traffic->flows[i];
    }
    return keep_traffic(scenario, job, &own, index, error);
}

bool job_add_step(struct scenario *scenario, struct scenario_job *job, const struct step *step,
                  struct error *error)
{
    const struct step own = *step; /* it may be one of the job's, which are about to move */

    if (scenario->total_steps == SCENARIO_MAX_STEPS)
        return error_set(error, "too many steps; the limit over all jobs is %d",
                         SCENARIO_MAX_STEPS);
    scenario->total_steps++;
    return ARRAY_APPEND(job->steps, job->step_capacity, job->step_count, own) ||
           error_no_memory(error);
}

bool job_check(const struct scenario *scenario, const struct scenario_job *job, struct error *error)
{
    double compute_ns = 0;
    bool sends = false;

    if (job->start_ns >= job->stop_ns)
        return error_set(error, "job \"%s\" never runs: it starts at %s, and %s at %s", job->name,
                         units_time(clock_seconds(job->start_ns)).text,
                         job->stop_ns == scenario->duration_ns ? "the scenario ends" : "stops",
                         units_time(clock_seconds(job->stop_ns)).text);
    for (const struct step *step = job->steps; job->steps && step < job->steps + job->step_count;
         step++) {
        if (step->type == STEP_COMPUTE)
            compute_ns += (double)step->compute_ns;
        if (step->type == STEP_COLLECTIVE && job->traffic[step->traffic].flow_count > 0)
            sends = sends || step->bytes > 0;
    }
    if (compute_ns > LONGEST_ITERATION_NS)
        return error_set(error, "an iteration of job \"%s\" computes for over 100 days", job->name);
    return compute_ns > 0 || sends ||
           error_set(error,
                     "an iteration of job \"%s\" takes no time; give it compute, or a collective "
                     "between hosts",
                     job->name);
}
