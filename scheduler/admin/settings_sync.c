#include "scheduler/admin/settings_sync.h"

#include "common/base/clock.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "scheduler/core/access.h"
#include "scheduler/recording/journal.h"

/* Enough that one outlives any failure that leaves most hosts running. */
#define MAX_KEEPERS 8

/* The latest so many, in about 500 KB, go to each keeper at each change. */
#define MAX_KEPT_SETTINGS 4096

/* After the first agent has failed over, the idlest follows within this time. */
#define HANDOVER_NS (4 * SECOND_NS)

static struct ctl_setting sealed(const struct cluster *cluster, struct ctl_setting setting)
{
    setting.seal = access_seal(cluster, &setting);
    return setting;
}

/* Of two copies of a setting, the stamps alone decide which holds. */
static uint64_t digest_of(const struct ctl_setting *setting)
{
    const uint64_t stamps =
        random_mix((uint64_t)setting->mode_stamp_ns, (uint64_t)setting->limit_stamp_ns);

    return random_mix_text(random_mix_text(stamps, setting->job, strlen(setting->job)),
                           setting->tenant, strlen(setting->tenant));
}

/* Ties are broken alike at every scheduler, or their lists would never agree. */
static int compare_latest_first(const void *a, const void *b)
{
    const int order = compare_signed(settings_stamp_ns(b), settings_stamp_ns(a));

    return order != 0 ? order : compare_unsigned(digest_of(a), digest_of(b));
}

static void list_for_keepers(struct cluster *cluster)
{
    const struct settings_entry *entry;
    size_t count = 0;

    cluster->kept_count = 0;
    cluster->kept_digest = 1;
    if (!ARRAY_RESERVE(cluster->kept, cluster->kept_capacity,
                       map_count(&cluster->settings.entries) + 1))
        return;
    MAP_FOR_EACH(entry, &cluster->settings.entries)
        cluster->kept[count++] = entry->value;
    qsort(cluster->kept, count, sizeof *cluster->kept, compare_latest_first);
    cluster->kept_count = count < MAX_KEPT_SETTINGS ? count : MAX_KEPT_SETTINGS;
    for (size_t i = 0; i < cluster->kept_count; i++) {
        cluster->kept[i] = sealed(cluster, cluster->kept[i]);
        cluster->kept_digest ^= digest_of(&cluster->kept[i]) << 1;
    }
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
static void publish(struct cluster *cluster, struct error *remark)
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

bool settings_sync_store(struct cluster *cluster, const struct ctl_setting *setting,
                         struct error *remark)
{
    if (settings_merge(&cluster->settings, setting) == SETTINGS_FULL)
        return false;
    if (cluster->keeper_count == 0 || map_count(&cluster->told_alone.entries) > 0)
        settings_merge(&cluster->told_alone, setting);
    publish(cluster, remark);
    return true;
}

void settings_sync_sweep(struct cluster *cluster)
{
    const char *path = cluster->options.settings_path;
    struct error ignored;

    if (cluster->keeper_count == 0)
        cluster->alone_ns = cluster->now_ns;
    else if (cluster->now_ns - cluster->alone_ns > HANDOVER_NS)
        settings_clear(&cluster->told_alone);
    if (!cluster->has_unsaved_settings || !settings_save(&cluster->settings, path, &ignored))
        return;
    cluster->has_unsaved_settings = false;
    log_info(cluster->options.log, "the settings have now been saved to %s", path);
}

/*
 * A stamp in our future is from a clock that is ahead of ours. It must not outrank what we were
 * told while the agents were on their way here.
 */
static void restamp_told_alone(struct cluster *cluster, const struct ctl_setting *adopted)
{
    const struct job_key key = job_key_of(adopted->job, adopted->tenant);
    const struct ctl_setting *told = settings_find(&cluster->told_alone, &key);

    if (!told || settings_stamp_ns(adopted) <= journal_steady_ns(cluster))
        return;

    const int64_t stamp_ns = settings_next_stamp_ns(&cluster->settings, 0);
    struct ctl_setting again = *told;

    again.mode_stamp_ns = told->mode_stamp_ns > 0 ? stamp_ns : 0;
    again.limit_stamp_ns = told->limit_stamp_ns > 0 ? stamp_ns : 0;
    settings_merge(&cluster->settings, &again);
}

void settings_sync_adopt(struct cluster *cluster, const struct report *report)
{
    struct error ignored;
    bool has_changed = false;

    for (size_t i = 0; i < report->setting_count; i++) {
        const struct ctl_setting *setting = &report->settings[i];

        if (!settings_is_news(&cluster->settings, setting))
            continue;
        if (!access_is_genuine(cluster, setting)) {
            log_warning(cluster->options.log,
                        "the agent of %s holds a setting that no scheduler with this key gave it",
                        report->host);
        } else if (settings_merge(&cluster->settings, setting) == SETTINGS_CHANGED) {
            restamp_told_alone(cluster, setting);
            has_changed = true;
        }
    }
    if (has_changed)
        log_info(cluster->options.log,
                 "took settings that the agent of %s had kept; the mode of the cluster is %s",
                 report->host, mode_name(settings_mode(&cluster->settings, NULL)));
    /* The --mode of a standby that only stands by overrules nothing. */
    if (report->is_snapshot && !report->is_visit)
        has_changed |= settings_forget_overruled_mode(&cluster->settings);
    if (has_changed)
        publish(cluster, &ignored);
}

void settings_sync_take_visit(struct cluster *cluster, const struct peer *peer,
                              const struct report *report)
{
    struct orders orders = {.session = report->session, .stamp_ns = report->stamp_ns};

    if (access_keeps_settings(peer)) {
        cluster->is_standby = true;
        settings_sync_adopt(cluster, report);
        /* What a keeper brings from now on was set later than anything that we were told. */
        if (report->settings_digest != 0 &&
            (report->is_snapshot || report->settings_digest == cluster->kept_digest))
            settings_clear(&cluster->told_alone);
        if (report->settings_digest != cluster->kept_digest) {
            orders.wants_snapshot = !report->is_snapshot;
            orders.has_settings = report->is_snapshot;
            orders.settings = cluster->kept;
            orders.setting_count = report->is_snapshot ? cluster->kept_count : 0;
            orders.settings_digest = cluster->kept_digest;
        }
    }
    cluster->dropped_messages += !cluster->options.send(
        cluster->options.context, peer, &(struct message){MESSAGE_ORDERS, .as.orders = orders});
}

/* Only a start that finds a setting waiting for it costs a save. */
static void claim_waiting(struct cluster *cluster, const struct job_key *job)
{
    const struct job_key key = job_key_of(job->name, SETTINGS_FIRST_TENANT);
    /* It keeps its stamps, so that whatever has been said since, at any scheduler, outranks it. */
    struct ctl_setting own = settings_own(&cluster->settings, &key);
    struct error ignored;

    if (!settings_is_set(&own))
        return;

    const struct ctl_setting lift = {.job = key.name,
                                     .tenant = key.tenant,
                                     .mode_stamp_ns = own.mode_stamp_ns + (own.mode_stamp_ns > 0),
                                     .limit_stamp_ns =
                                         own.limit_stamp_ns + (own.limit_stamp_ns > 0)};

    own.job = job->name;
    own.tenant = job->tenant;
    if (settings_merge(&cluster->settings, &own) == SETTINGS_FULL)
        return;
    log_info(cluster->options.log, "the setting that waited for a job named %s is tenant %s's",
             job->name, job->tenant);
    settings_sync_store(cluster, &lift, &ignored);
}

void settings_sync_note_job(struct cluster *cluster, struct session *session,
                            const struct cluster_job *job)
{
    const struct job_key name = job_key_of(job->key.name, "");

    claim_waiting(cluster, &job->key);
    if (!session->is_keeper || cluster->kept_count == MAX_KEPT_SETTINGS)
        session->lacks_settings |= settings_find(&cluster->settings, &job->key) ||
                                   settings_find(&cluster->settings, &name);
}

static size_t append(const struct cluster *cluster, const struct job_key *job,
                     struct ctl_setting *list, size_t count)
{
    const struct ctl_setting *setting = settings_find(&cluster->settings, job);

    if (setting)
        list[count++] = sealed(cluster, *setting);
    return count;
}

static size_t append_own_jobs(const struct cluster *cluster, const struct session *session,
                              struct ctl_setting *list, size_t count)
{
    const struct cluster_member *member;
    struct map seen = {0};

    MAP_FOR_EACH(member, &session->members) {
        struct job_key *job = &member->communicator->job->key;

        if (map_get(&seen, job, sizeof *job))
            continue;

        const struct job_key name = job_key_of(job->name, "");

        map_put(&seen, job, sizeof *job, job);
        count = append(cluster, &name, list, append(cluster, job, list, count));
    }
    map_clear(&seen);
    return count;
}

bool settings_sync_fill(struct cluster *cluster, struct session *session, msgpack_zone *zone,
                        struct orders *orders)
{
    /* Until its whole report has come, the agent may know more than we do. */
    if (!access_keeps_settings(&session->peer) || session->owes_snapshot)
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
    orders->settings_digest = session->is_keeper ? cluster->kept_digest : 0;
    orders->setting_count =
        append_own_jobs(cluster, session, list, append(cluster, NULL, list, kept_count));
    return true;
}
