#include "sim/control/site.h"

#include <stdio.h>

/* Each job is a tenant of its own, and both go by the job's place in the scenario. */
static void name_job(char name[NAME_BYTES], size_t job)
{
    snprintf(name, NAME_BYTES, "%zu", job);
}

static size_t list_weights(struct tenant_weight *weights, const struct scenario *scenario)
{
    size_t count = 0;

    for (size_t i = 0; i < scenario->job_count; i++) {
        if (scenario->jobs[i].weight == 1)
            continue;
        name_job(weights[count].tenant, i);
        weights[count++].weight = scenario->jobs[i].weight;
    }
    return count;
}

bool site_set_up(struct site *site, const struct control_options *options,
                 const struct client_sync *sync, struct error *error)
{
    const struct scenario *scenario = options->scenario;
    const struct site_hooks *hooks = options->hooks;

    site->lan = (struct lan){.events = options->network->events,
                             .hooks = hooks,
                             .control_delay_ns = scenario->control_delay_ns,
                             .random = {random_mix(options->seed, UINT64_MAX)}};
    site->fabric = scenario_told_fabric(scenario);
    site->sync = sync;
    site->ecmp = options->ecmp;
    site->agents = array_create(site->fabric.node_count, sizeof *site->agents);
    site->weights = array_create(scenario->job_count, sizeof *site->weights);
    if (!site->agents || !site->weights)
        return error_no_memory(error);

    const struct scheduler_options scheduler = {
        .fabric = &site->fabric,
        .engine = {.policy = options->policy,
                   .aim = options->aim,
                   .control_delay_ns = scenario->control_delay_ns,
                   .seed = options->seed,
                   .never_steers = !options->ecmp},
        .mode = MODE_ACTIVE,
        .weights = site->weights,
        .weight_count = list_weights(site->weights, scenario)};

    for (size_t i = 0; i < (hooks ? hooks->scheduler_count : 1); i++) {
        if (!site_scheduler_init(&site->schedulers[i], &site->lan, &scheduler))
            return error_no_memory(error);
        if (!site_start_scheduler(site, i, error))
            return false;
    }
    return !hooks || hooks->begin(hooks->context, site) || error_no_memory(error);
}

void site_clear(struct site *site)
{
    for (size_t i = 0; i < site->lan.scheduler_count; i++)
        site_scheduler_kill(&site->schedulers[i]);
    for (size_t i = 0; site->agents && i < site->fabric.node_count; i++)
        site_agent_destroy(site->agents[i]);
    free(site->agents);
    free(site->weights);
    lan_clear(&site->lan);
}

struct site_client *site_start_client(struct site *site, uint32_t node, size_t job,
                                      struct error *error)
{
    struct site_agent **agent = &site->agents[node];
    char name[NAME_BYTES];

    if (!*agent) {
        *agent = site_agent_create(&site->lan, &site->fabric, node, site->sync, site->ecmp);
        if (*agent && !site_agent_start(*agent, error))
            return NULL;
    }
    name_job(name, job);

    struct site_client *client = *agent ? site_client_start(*agent, name) : NULL;

    if (!client)
        (void)error_no_memory(error);
    return client;
}

struct gain site_measured_gain(const struct site *site, size_t job)
{
    const struct scheduler *scheduler = site->schedulers[0].cluster;
    char name[NAME_BYTES];

    name_job(name, job);

    const struct job_key key = job_key_of(name, name);

    return scheduler ? scheduler_measured_gain(scheduler, &key) : (struct gain){NAN, NAN};
}

bool site_start_scheduler(struct site *site, size_t index, struct error *error)
{
    if (!site_scheduler_start(&site->schedulers[index], error))
        return false;
    for (size_t i = 0; i < site->fabric.node_count; i++) {
        struct site_agent *agent = site->agents[i];

        if (agent && agent->uplink && uplink_is_blocked(agent->uplink))
            lan_wake(&site->lan, &agent->station, lan_line_ready_ns(&agent->lines[0]));
    }
    return true;
}

void site_freeze(struct site *site, struct station *station, bool is_frozen)
{
    station->is_frozen = is_frozen;
    lan_wake(&site->lan, station, 0);
}
