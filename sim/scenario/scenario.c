#include "sim/scenario/scenario.h"

#include "common/base/random.h"

#include <stdlib.h>
#include <string.h>

static void clear_job(struct scenario_job *job)
{
    for (size_t i = 0; i < job->group_count; i++) {
        free(job->groups[i].name);
        free(job->groups[i].ranks);
    }
    for (size_t i = 0; i < job->traffic_count; i++)
        free(job->traffic[i].flows);
    free(job->name);
    free(job->hosts);
    free(job->groups);
    free(job->traffic);
    free(job->accesses);
    free(job->steps);
}

void scenario_clear(struct scenario *scenario)
{
    for (size_t i = 0; i < scenario->job_count; i++)
        clear_job(&scenario->jobs[i]);
    for (size_t i = 0; i < scenario->transfer_count; i++)
        free(scenario->transfers[i].name);
    free(scenario->jobs);
    free(scenario->transfers);
    free(scenario->disturbances);
    map_clear(&scenario->job_names);
    notes_clear(&scenario->notes);
    fabric_clear(&scenario->fabric);
    *scenario = (struct scenario){0};
}

/* Keyed by name, so that a job keeps its luck when others are added, removed or reordered. */
static struct random luck_of(const struct scenario_job *job, uint64_t seed, uint64_t draw)
{
    seed = random_mix_text(seed, job->name, strlen(job->name));
    return (struct random){random_mix(seed, draw)};
}

int64_t scenario_start_ns(const struct scenario *scenario, size_t job, uint64_t seed)
{
    const struct scenario_job *own = &scenario->jobs[job];
    struct random random = luck_of(own, seed, UINT64_MAX);

    return own->start_ns + (int64_t)(random_uniform(&random) * (double)own->start_spread_ns);
}

double scenario_jitter(const struct scenario *scenario, size_t job, uint64_t seed,
                       uint64_t iteration)
{
    const struct scenario_job *own = &scenario->jobs[job];

    if (own->jitter == 0)
        return 1;

    struct random random = luck_of(own, seed, iteration);

    return random_jitter(&random, own->jitter);
}
