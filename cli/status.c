/* `tactus status` */
#include "cli/health_output.h"
#include "cli/service.h"
#include "cli/status_tables.h"
#include "common/base/name.h"
#include "common/base/units.h"
#include "common/json/json.h"
#include "common/rpc/control.h"

#include <math.h>

static double or_unknown(double value, bool is_known)
{
    return is_known ? value : NAN;
}

static void steering_as_json(struct json *json, const struct status_steering *steering)
{
    json_open_object(json, "steering");
    json_string(json, "state", steering_state_code(steering->state));
    json_count(json, "connections", steering->connections);
    json_count(json, "known_paths", steering->known);
    json_count(json, "moves", steering->moves);
    json_number(json, "expected_comm_gain", status_saving(steering->expected_ratio));
    json_number(json, "measured_gain", status_saving(steering->measured_ratio));
    json_number(json, "measured_gain_ci95",
                or_unknown(steering->measured_ci95, steering->measured_ratio > 0));
    json_close_object(json);
}

static void job_as_json(struct json *json, const struct status_job *job)
{
    json_open_object(json, NULL);
    json_string(json, "name", job->name);
    json_string(json, "tenant", job->tenant);
    json_string(json, "mode", mode_name(job->mode));
    json_bool(json, "ended", job->ended);
    json_count(json, "hosts", job->hosts);
    json_count(json, "collectives", job->collectives);
    json_count(json, "collective_bytes", job->collective_bytes);
    json_count(json, "sent_bytes", job->sent_bytes);
    json_number(json, "held_s", job->held_s);
    json_number(json, "slowdown", or_unknown(job->slowdown, job->slowdown > 0));
    json_count(json, "gpus", job->gpus);
    json_number(json, "measured_gain", status_saving(job->measured_ratio));
    json_number(json, "measured_gain_ci95",
                or_unknown(job->measured_ci95, job->measured_ratio > 0));
    json_number(json, "expected_gain", status_saving(job->expected_ratio));
    json_count(json, "orders", job->orders);
    json_count(json, "unpaced_chunks", job->unpaced_chunks);
    json_number(json, "limit_bps", or_unknown((double)job->limit_bps, job->limit_bps > 0));
    json_text(json, "bypass", bypass_code(job->bypass));
    json_text(json, "left_alone_because", job->bypass_text);
    steering_as_json(json, &job->steering);
    json_open_object(json, "health");
    health_write_json(json, &job->health);
    json_close_object(json);
    json_close_object(json);
}

static void link_as_json(struct json *json, const struct status_link *link)
{
    json_open_object(json, NULL);
    json_string(json, "name", link->name);
    json_number(json, "capacity_bps", or_unknown(link->capacity_bps, link->capacity_bps > 0));
    json_string(json, "capacity",
                link->capacity_bps == 0 ? NULL
                : link->is_estimated    ? "estimated"
                : link->is_raised       ? "raised"
                                        : "given");
    json_number(json, "load_bps", or_unknown(link->load_bps, link->has_load));
    json_number(json, "outside_bps", or_unknown(link->background_bps, link->has_background));
    json_number(json, "age_s", or_unknown(link->age_s, link->source != LINK_SOURCE_NONE));
    json_string(json, "source", link_source_name(link->source));
    json_string(json, "state", port_state_name(link->state));
    json_string(json, "congestion", !link->has_signs ? NULL : link->congested ? "some" : "none");
    json_close_object(json);
}

static void suspects_as_json(struct json *json, const struct status *status)
{
    json_open_array(json, "suspects");
    for (size_t i = 0; i < status->suspect_count; i++) {
        const struct health_suspect *suspect = &status->suspects[i];

        json_open_object(json, NULL);
        json_string(json, "kind", suspect_kind_code(suspect->kind));
        json_string(json, "name", suspect->name);
        json_string(json, "cause", health_cause_code(suspect->cause));
        json_count(json, "jobs", suspect->jobs);
        json_count(json, "tenants", suspect->tenants);
        json_number(json, "age_s", suspect->age_s);
        json_close_object(json);
    }
    json_close_array(json);
}

static void tenants_as_json(struct json *json, const struct status *status)
{
    json_open_array(json, "tenants");
    for (size_t i = 0; i < status->tenant_count; i++) {
        const struct status_tenant *tenant = &status->tenants[i];

        json_open_object(json, NULL);
        json_string(json, "name", tenant->name);
        json_number(json, "weight", tenant->weight);
        json_count(json, "running_jobs", tenant->running_jobs);
        json_count(json, "ended_jobs", tenant->ended_jobs);
        json_close_object(json);
    }
    json_close_array(json);
}

static void agents_as_json(struct json *json, const struct status *status)
{
    json_open_array(json, "agent_list");
    for (size_t i = 0; i < status->listed_agent_count; i++) {
        const struct status_agent *agent = &status->listed_agents[i];

        json_open_object(json, NULL);
        json_string(json, "host", agent->host);
        json_text(json, "tenant", agent->tenant);
        json_count(json, "jobs", agent->jobs);
        json_number(json, "silent_s", agent->silent_s);
        json_bool(json, "released", agent->is_released);
        json_bool(json, "in_fabric", agent->is_in_fabric);
        json_count(json, "probes", agent->probes);
        json_close_object(json);
    }
    json_close_array(json);
}

static void settings_as_json(struct json *json, const struct status *status)
{
    json_open_array(json, "waiting_settings");
    for (size_t i = 0; i < status->waiting_setting_count; i++) {
        const struct status_setting *setting = &status->waiting_settings[i];

        json_open_object(json, NULL);
        json_string(json, "job", setting->job);
        json_text(json, "tenant", setting->tenant);
        json_string(json, "mode", setting->mode == MODE_UNSET ? NULL : mode_name(setting->mode));
        json_number(json, "limit_bps",
                    or_unknown((double)setting->limit_bps, setting->limit_bps > 0));
        json_close_object(json);
    }
    json_close_array(json);
}

static void paths_as_json(struct json *json, const struct status *status)
{
    json_open_array(json, "paths");
    for (size_t i = 0; i < status->path_count; i++) {
        const struct status_path *path = &status->paths[i];

        json_open_object(json, NULL);
        json_string(json, "tenant", path->tenant);
        json_string(json, "host", path->host);
        json_string(json, "to_leaf", path->to_leaf);
        json_number(json, "port", or_unknown(path->port, path->port > 0));
        json_text(json, "via", path->via);
        json_bool(json, "moving", path->is_moving);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool print_json(const struct status *status, struct error *error)
{
    struct json json;

    json_start(&json, stdout);
    json_string(&json, "policy", status->policy);
    json_string(&json, "mode", mode_name(status->mode));
    json_count(&json, "agents", status->agents);
    json_number(&json, "measured_gain", status_saving(status->measured_ratio));
    json_number(&json, "expected_gain", status_saving(status->expected_ratio));
    json_open_array(&json, "jobs");
    for (size_t i = 0; i < status->job_count; i++)
        job_as_json(&json, &status->jobs[i]);
    json_close_array(&json);
    json_bool(&json, "unsteady", status->is_unsteady);
    json_text(&json, "only_tenant", status->only_tenant);
    suspects_as_json(&json, status);
    tenants_as_json(&json, status);
    agents_as_json(&json, status);
    settings_as_json(&json, status);
    paths_as_json(&json, status);
    json_open_array(&json, "links");
    for (size_t i = 0; i < status->link_count; i++)
        link_as_json(&json, &status->links[i]);
    json_close_array(&json);
    json_open_object(&json, "telemetry");
    json_count(&json, "agents_asked", status->agents_asked);
    json_count(&json, "agents_silent", status->agents_silent);
    json_open_array(&json, "faults");
    for (size_t i = 0; i < status->telemetry_fault_count; i++)
        json_string(&json, NULL, status->telemetry_faults[i].text);
    json_close_array(&json);
    json_open_array(&json, "fault_codes");
    for (size_t i = 0; i < status->telemetry_fault_count; i++)
        json_string(&json, NULL, telemetry_fault_code(status->telemetry_faults[i].kind));
    json_close_array(&json);
    json_close_object(&json);
    json_open_object(&json, "dropped");
    json_count(&json, "malformed_messages", status->malformed_messages);
    json_count(&json, "messages", status->dropped_messages);
    json_count(&json, "page_garbage", status->page_garbage);
    json_count(&json, "events", status->dropped_events);
    json_count(&json, "records", status->dropped_records);
    json_close_object(&json);
    return json_finish(&json, error);
}

static bool check_job(const struct status *status, const char *job, struct error *error)
{
    for (size_t i = 0; i < status->job_count; i++) {
        if (strcmp(status->jobs[i].name, job) == 0)
            return true;
    }
    return error_set(error, "the scheduler shows no job \"%s\"; `tactus status` lists them", job);
}

static int run_status(const struct command *command, int argc, char **argv)
{
    const char *endpoint = NULL;
    const char *keys = NULL;
    const char *max_age = NULL;
    const char *job = NULL;
    const char *as_json = NULL;
    const struct flag flags[] = {
        SCHEDULER_FLAG(endpoint),
        KEYS_FLAG(keys),
        {"max-age", "TIME", "show no figure of a link that is older; ask agents if need be",
         &max_age},
        {"paths", "JOB", "list the ports and ECMP paths of that job's connections", &job},
        {"json", NULL, "print one JSON object", &as_json},
        {0},
    };
    struct request request = {.command = REQUEST_STATUS};
    struct status status;
    struct error error;

    command_parse(command, flags, argc, argv, NULL);
    if (max_age && !units_parse_time(max_age, &request.max_age_ns, &error))
        return command_wrong_call(command, "--max-age: %s", error.text);
    if (job && !name_is_valid(job))
        return command_wrong_call(command, "--paths needs the name of a job");
    request.has_max_age = max_age != NULL;
    request.job = job;

    struct control *control = control_open(service_endpoint(command, endpoint), keys, &error);
    bool is_done = control && control_ask_status(control, &request, &status, &error) &&
                   (!job || check_job(&status, job, &error));

    if (is_done && as_json)
        is_done = print_json(&status, &error);
    else if (is_done && job)
        status_tables_print_paths(&status, job);
    else if (is_done)
        status_tables_print(&status);
    control_close(control);
    return is_done ? EXIT_SUCCESS : command_failed(&error);
}

const struct command status_command = {
    .name = "status",
    .usage = "--scheduler ENDPOINT [--max-age TIME] [--paths JOB] [--json]",
    .summary = "Show the jobs, tenants, agents and links that a scheduler sees",
    .run = run_status,
};
