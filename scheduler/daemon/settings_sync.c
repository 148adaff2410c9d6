#include "scheduler/daemon/settings_sync.h"

#include "common/base/clock.h"
#include "scheduler/daemon/access.h"

/* Enough that one outlives any failure that leaves most hosts running. */
#define MAX_KEEPERS 8

/* The latest so many, in about 500 KB, go to each keeper at each change. */
#define MAX_KEPT_SETTINGS 4096

static struct ctl_setting sealed(const struct cluster *cluster, struct ctl_setting setting)
{
    setting.seal = access_seal(cluster, &setting);
    return setting;
}

static int compare_latest_first(const void *a, const void *b)
{
    const int64_t first_ns = settings_stamp_ns(a);
    const int64_t second_ns = settings_stamp_ns(b);

    return (first_ns < second_ns) - (first_ns > second_ns);
}

static void list_for_keepers(struct cluster *cluster)
{
    const struct settings_entry *entry;
    size_t count = 0;

    cluster->kept_count = 0;
    if (!ARRAY_RESERVE(cluster->kept, cluster->kept_capacity,
                       map_count(&cluster->settings.entries) + 1))
        return;
    MAP_FOR_EACH(entry, &cluster->settings.entries) {
        if (entry->key.name[0])
            cluster->kept[count++] = entry->value;
    }
    qsort(cluster->kept, count, sizeof *cluster->kept, compare_latest_first);
    cluster->kept_count = count < MAX_KEPT_SETTINGS ? count : MAX_KEPT_SETTINGS;
    for (size_t i = 0; i < cluster->kept_count; i++)
        cluster->kept[i] = sealed(cluster, cluster->kept[i]);
}

bool settings_sync_start(struct cluster *cluster, struct error *error)
{
    const char *path = cluster->options.settings_path;

    /* A path that cannot be written shows now, and not at the first `ctl`. */
    if (path && (!settings_load(&cluster->settings, path, error) ||
                 !settings_prepare_file(&cluster->settings, path, error)))
        return false;
    cluster->has_unsaved_settings = settings_forget_overruled_mode(&cluster->settings);
    list_for_keepers(cluster);
    return true;
}

void settings_sync_apply(struct cluster *cluster)
{
    struct session *session;
    struct cluster_job *job;

    MAP_FOR_EACH(job, &cluster->jobs)
        cluster_touch_job(cluster, job);
    MAP_FOR_EACH(session, &cluster->sessions)
        cluster_touch_session(cluster, session);
}

/* A full disk must not keep an operator from turning pacing off, so it earns only a remark. */
void settings_sync_publish(struct cluster *cluster, struct error *remark)
{
    const char *path = cluster->options.settings_path;
    struct session *session;

    list_for_keepers(cluster);
    MAP_FOR_EACH(session, &cluster->sessions)
        session->lacks_settings = true;
    settings_sync_apply(cluster);
    cluster->has_unsaved_settings = path && !settings_save(&cluster->settings, path, remark);
    if (cluster->has_unsaved_settings) {
        error_prepend(remark, "the setting is in force, but is not saved yet: ");
        log_warning(cluster->options.log, "%s", remark->text);
    }
}

void settings_sync_retry_saving(struct cluster *cluster)
{
    const char *path = cluster->options.settings_path;
    struct error ignored;

    if (!cluster->has_unsaved_settings || !settings_save(&cluster->settings, path, &ignored))
        return;
    cluster->has_unsaved_settings = false;
    log_info(cluster->options.log, "the settings have now been saved to %s", path);
}

static bool claim(struct cluster *cluster, struct job_key job)
{
    if (!settings_claim(&cluster->settings, &job))
        return false;
    log_info(cluster->options.log, "job %s of tenant %s takes what was set for that name", job.name,
             job.tenant);
    return true;
}

static const struct job_key *find_running(const struct cluster *cluster, const char *name)
{
    const struct cluster_job *job;

    MAP_FOR_EACH(job, &cluster->jobs) {
        if (strcmp(job->key.name, name) == 0 && cluster_job_runs(job))
            return &job->key;
    }
    return NULL;
}

static const struct job_key *find_sole_holder(const struct settings *settings, const char *name)
{
    const struct job_key *found = NULL;
    const struct settings_entry *entry;

    MAP_FOR_EACH(entry, &settings->entries) {
        if (strcmp(entry->key.name, name) != 0 || !settings_is_set(&entry->value))
            continue;
        if (found)
            return NULL;
        found = &entry->key;
    }
    return found;
}

/* Where it was made, no job of that name was known. Here one may be running, or have a setting. */
static void place_unowned(struct cluster *cluster, const char *name)
{
    const struct job_key key = job_key_of(name, "");
    const struct ctl_setting *setting = settings_find(&cluster->settings, &key);

    if (!setting || settings_stamp_ns(setting) <= setting->claimed_stamp_ns)
        return;

    const struct job_key *owner = settings_is_set(setting)
                                      ? find_running(cluster, name)
                                      : find_sole_holder(&cluster->settings, name);

    if (owner)
        claim(cluster, *owner);
}

void settings_sync_adopt(struct cluster *cluster, const struct report *report)
{
    struct error ignored;
    bool has_changed = false;

    for (size_t i = 0; i < report->setting_count; i++) {
        const struct ctl_setting *setting = &report->settings[i];

        if (!settings_is_news(&cluster->settings, setting))
            continue;
        if (access_is_genuine(cluster, setting))
            has_changed |= settings_merge(&cluster->settings, setting) == SETTINGS_CHANGED;
        else
            log_warning(cluster->options.log,
                        "the agent of %s holds a setting that no scheduler with this key gave it",
                        report->host);
    }
    if (!has_changed)
        return;
    for (size_t i = 0; i < report->setting_count; i++) {
        if (*report->settings[i].job && !*report->settings[i].tenant)
            place_unowned(cluster, report->settings[i].job);
    }
    settings_forget_overruled_mode(&cluster->settings);
    log_info(cluster->options.log,
             "took settings that the agent of %s had kept; the mode of the cluster is %s",
             report->host, mode_name(settings_mode(&cluster->settings, NULL)));
    settings_sync_publish(cluster, &ignored);
}

void settings_sync_note_job(struct cluster *cluster, struct session *session,
                            const struct cluster_job *job)
{
    struct error ignored;

    if (!job->handle && claim(cluster, job->key))
        settings_sync_publish(cluster, &ignored);
    session->lacks_settings |= settings_find(&cluster->settings, &job->key) != NULL;
}

static size_t append(const struct cluster *cluster, const struct job_key *job,
                     struct ctl_setting *list, size_t count)
{
    const struct ctl_setting *setting = settings_find(&cluster->settings, job);

    if (setting)
        list[count++] = sealed(cluster, *setting);
    return count;
}

/* The claim on a setting that named no tenant goes too, or a stale copy could be claimed again. */
static size_t append_own_jobs(const struct cluster *cluster, const struct session *session,
                              struct ctl_setting *list, size_t count)
{
    const struct cluster_member *member;
    struct map seen = {0};

    MAP_FOR_EACH(member, &session->members) {
        struct job_key *job = &member->communicator->job->key;

        if (!settings_find(&cluster->settings, job) || map_get(&seen, job, sizeof *job))
            continue;

        const struct job_key unowned = job_key_of(job->name, "");

        map_put(&seen, job, sizeof *job, job);
        count = append(cluster, &unowned, list, append(cluster, job, list, count));
    }
    map_clear(&seen);
    return count;
}

bool settings_sync_fill(struct cluster *cluster, struct session *session, msgpack_zone *zone,
                        struct orders *orders)
{
    /* Until its whole report has come, the agent may know more than we do. */
    if (!access_keeps_settings(session) || session->owes_whole)
        return true;
    if (!session->is_keeper && cluster->keeper_count < MAX_KEEPERS) {
        session->is_keeper = true;
        session->lacks_settings = true;
        cluster->keeper_count++;
    }
    if (!session->lacks_settings)
        return true;

    const size_t kept_count = session->is_keeper ? cluster->kept_count : 0;
    struct ctl_setting *list = msgpack_zone_malloc(
        zone, (kept_count + 1 + 2 * map_count(&session->members)) * sizeof *list);

    if (!list)
        return false;
    for (size_t i = 0; i < kept_count; i++)
        list[i] = cluster->kept[i];
    orders->has_settings = true;
    orders->settings = list;
    orders->setting_count =
        append_own_jobs(cluster, session, list, append(cluster, NULL, list, kept_count));
    return true;
}
