#include "sim/scenario/scenario.h"

#include "common/base/array.h"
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
    free(scenario->told_links);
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

void scenario_set_duration(struct scenario *scenario, int64_t duration_ns)
{
    for (size_t i = 0; i < scenario->job_count; i++) {
        struct scenario_job *job = &scenario->jobs[i];

        if (job->stop_ns == scenario->duration_ns || job->stop_ns > duration_ns)
            job->stop_ns = duration_ns;
    }
    scenario->duration_ns = duration_ns;
}

bool scenario_tell_speeds(struct scenario *scenario, const struct fabric *told, struct error *error)
{
    const struct fabric *fabric = &scenario->fabric;

    if (told->link_count != fabric->link_count)
        return error_set(error,
                         "it has %zu cables, and the scenario has %zu; only speeds may differ",
                         told->link_count / 2, fabric->link_count / 2);
    scenario->told_links = array_create(fabric->link_count, sizeof *scenario->told_links);
    if (!scenario->told_links)
        return error_no_memory(error);
    for (uint32_t i = 0; i < fabric->link_count; i++) {
        const struct fabric_link_name name = fabric_link_name(fabric, i);
        const uint32_t same = fabric_find_link(told, name.text);

        if (same == FABRIC_NONE)
            return error_set(error, "it lacks the scenario's link %s; only speeds may differ",
                             name.text);
        if (!(told->links[same].capacity_bps > 0))
            return error_set(error,
                             "it gives no speed for link %s; name it in a fabric file that does",
                             name.text);
        scenario->told_links[i] = fabric->links[i];
        scenario->told_links[i].capacity_bps = told->links[same].capacity_bps;
    }
    return true;
}

struct fabric scenario_told_fabric(const struct scenario *scenario)
{
    struct fabric told = scenario->fabric;

    if (scenario->told_links)
        told.links = scenario->told_links;
    return told;
}
