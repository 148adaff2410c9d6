#include "scheduler/admin/job_choice.h"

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

static void consider_jobs(struct candidates *candidates, const struct admin *admin,
                          const char *name, bool are_running)
{
    const struct cluster_job *job;

    MAP_FOR_EACH(job, &admin->registry->jobs) {
        if (job->is_running == are_running && strcmp(job->key.name, name) == 0)
            consider(candidates, job->key.tenant);
    }
}

static void consider_settings(struct candidates *candidates, const struct settings *settings,
                              const char *name)
{
    const struct settings_entry *entry;

    MAP_FOR_EACH(entry, &settings->entries) {
        if (!entry->key.tenant[0] || strcmp(entry->key.name, name) != 0)
            continue;

        const struct ctl_setting own = settings_own(settings, &entry->key);

        if (settings_is_set(&own))
            consider(candidates, entry->key.tenant);
    }
}

static bool check(const struct candidates *candidates, const char *name, struct error *error)
{
    return !candidates->second ||
           error_set(error, "tenants %s and %s each have a job named %s; give --tenant",
                     candidates->first, candidates->second, name);
}

bool job_choice_lifts_shared(const struct admin *admin, const struct request *request,
                             const struct ctl_setting *setting)
{
    const struct job_key name = job_key_of(request->job, "");
    const struct ctl_setting *shared = settings_find(&admin->sync->settings, &name);

    return *request->job && !*request->tenant && shared && !settings_is_set(setting) &&
           (setting->mode_stamp_ns > 0 ? shared->mode != MODE_UNSET : shared->limit_bps > 0);
}

static struct candidates find_users(const struct admin *admin, const struct request *request,
                                    const struct ctl_setting *setting)
{
    struct candidates candidates = {0};

    if (job_choice_lifts_shared(admin, request, setting)) {
        consider_settings(&candidates, &admin->sync->settings, request->job);
        return candidates.first ? candidates : (struct candidates){"", NULL};
    }
    consider_jobs(&candidates, admin, request->job, true);
    if (!candidates.first)
        consider_jobs(&candidates, admin, request->job, false);
    consider_settings(&candidates, &admin->sync->settings, request->job);
    /* Such a lift also ends what another scheduler has given to a tenant without our knowing. */
    if (!candidates.first ||
        (!candidates.second && strcmp(candidates.first, SETTINGS_FIRST_TENANT) == 0))
        candidates.first = settings_is_set(setting) ? SETTINGS_FIRST_TENANT : "";
    return candidates;
}

bool job_choice_is_too_soon(const struct admin *admin, const struct request *request)
{
    return *request->job && !*request->tenant && admin->sync->is_standby &&
           map_count(&admin->registry->sessions) == 0;
}

bool job_choice_for_setting(const struct admin *admin, const struct request *request,
                            const struct ctl_setting *setting, struct job_key *job,
                            struct error *error)
{
    if (!name_is_valid(request->job))
        return error_set(error, "\"%s\" cannot be a job's name", request->job);
    if (*request->tenant && !name_is_valid(request->tenant))
        return error_set(error, "\"%s\" cannot be a tenant's name", request->tenant);
    *job = job_key_of(request->job, request->tenant);
    if (*request->tenant)
        return true;
    if (job_choice_is_too_soon(admin, request))
        return error_set(error,
                         "it is a standby that no agent has come to, so it cannot tell whose job "
                         "%s is; give --tenant",
                         request->job);

    const struct candidates candidates = find_users(admin, request, setting);

    *job = job_key_of(request->job, candidates.first);
    return check(&candidates, request->job, error);
}

bool job_choice_check_sole(const struct admin *admin, const char *name, const char *tenant,
                           struct error *error)
{
    struct candidates candidates = {tenant, NULL};

    consider_jobs(&candidates, admin, name, true);
    return check(&candidates, name, error);
}
