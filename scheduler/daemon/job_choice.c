#include "scheduler/daemon/job_choice.h"

/* Two are enough to refuse, and `tactus status` lists all. */
struct candidates {
    const char *first;
    const char *second;
};

static void consider(struct candidates *candidates, const char *tenant)
{
    if (!candidates->first)
        candidates->first = tenant;
    else if (!candidates->second && strcmp(candidates->first, tenant) != 0)
        candidates->second = tenant;
}

static void consider_jobs(struct candidates *candidates, const struct cluster *cluster,
                          const char *name, bool are_running)
{
    const struct cluster_job *job;

    MAP_FOR_EACH(job, &cluster->jobs) {
        if (cluster_job_runs(job) == are_running && strcmp(job->key.name, name) == 0)
            consider(candidates, job->key.tenant);
    }
}

static void consider_settings(struct candidates *candidates, const struct settings *settings,
                              const char *name)
{
    const struct settings_entry *entry;

    MAP_FOR_EACH(entry, &settings->entries) {
        if (entry->key.tenant[0] && settings_is_set(&entry->value) &&
            strcmp(entry->key.name, name) == 0)
            consider(candidates, entry->key.tenant);
    }
}

static bool check(const struct candidates *candidates, const char *name, struct error *error)
{
    return !candidates->second ||
           error_set(error, "tenants %s and %s each have a job named %s; give --tenant",
                     candidates->first, candidates->second, name);
}

bool job_choice_for_setting(const struct cluster *cluster, const struct request *request,
                            struct job_key *job, struct error *error)
{
    struct candidates candidates = {0};

    if (!name_is_valid(request->job))
        return error_set(error, "\"%s\" cannot be a job's name", request->job);
    if (*request->tenant && !name_is_valid(request->tenant))
        return error_set(error, "\"%s\" cannot be a tenant's name", request->tenant);
    *job = job_key_of(request->job, request->tenant);
    if (*request->tenant)
        return true;

    const struct ctl_setting *unowned = settings_find(&cluster->settings, job);

    consider_jobs(&candidates, cluster, request->job, true);
    /* No --tenant could choose the setting that waits for any tenant. */
    if (!candidates.first && unowned && settings_is_set(unowned))
        return true;
    if (!candidates.first)
        consider_jobs(&candidates, cluster, request->job, false);
    consider_settings(&candidates, &cluster->settings, request->job);
    if (candidates.first)
        *job = job_key_of(request->job, candidates.first);
    return check(&candidates, request->job, error);
}

bool job_choice_check_sole(const struct cluster *cluster, const char *name, const char *tenant,
                           struct error *error)
{
    struct candidates candidates = {tenant, NULL};

    consider_jobs(&candidates, cluster, name, true);
    return check(&candidates, name, error);
}
