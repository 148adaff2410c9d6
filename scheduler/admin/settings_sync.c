#include "scheduler/admin/settings_sync.h"

#include "common/base/clock.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "scheduler/core/access.h"

/* Enough that one outlives any failure that leaves most hosts running. */
#define MAX_KEEPERS 8

/* The latest so many, in about 500 KB, go to each keeper at each change. */
#define MAX_KEPT_SETTINGS 4096

/* After the first agent has failed over, the idlest follows within this time. */
#define HANDOVER_NS (4 * SECOND_NS)

/* An A/B test whose command has been killed leaves the cluster in its mode for no longer. */
#define MAX_AB_TEST_PERIOD_NS (60 * SECOND_NS)

static struct ctl_setting sealed(const struct settings_sync *sync, struct ctl_setting setting)
{
    setting.seal = access_seal(sync->context, &setting);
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

static void list_for_keepers(struct settings_sync *sync)
{
    const struct settings_entry *entry;
    size_t count = 0;

    sync->kept_count = 0;
    sync->kept_digest = 1;
    if (!ARRAY_RESERVE(sync->kept, sync->kept_capacity, map_count(&sync->settings.entries) + 1))
        return;
    MAP_FOR_EACH(entry, &sync->settings.entries)
        sync->kept[count++] = entry->value;
    qsort(sync->kept, count, sizeof *sync->kept, compare_latest_first);
    sync->kept_count = count < MAX_KEPT_SETTINGS ? count : MAX_KEPT_SETTINGS;
    for (size_t i = 0; i < sync->kept_count; i++) {
        sync->kept[i] = sealed(sync, sync->kept[i]);
        sync->kept_digest ^= digest_of(&sync->kept[i]) << 1;
    }
}

bool settings_sync_start(struct settings_sync *sync, struct error *error)
{
    const char *path = sync->context->options.settings_path;

    /* A path that cannot be written shows now, and not at the first `ctl`. */
    if (path && (!settings_load(&sync->settings, path, error) ||
                 !settings_prepare_file(&sync->settings, path, error)))
        return false;
    sync->has_unsaved_settings = settings_forget_overruled_mode(&sync->settings);
    list_for_keepers(sync);
    return true;
}

void settings_sync_clear(struct settings_sync *sync)
{
    settings_clear(&sync->settings);
    settings_clear(&sync->told_alone);
    free(sync->kept);
}

void settings_sync_set_ab_test(struct settings_sync *sync, enum mode mode, int64_t duration_ns)
{
    sync->ab_test_ends_ns =
        sync->context->now_ns + clock_earlier(duration_ns, MAX_AB_TEST_PERIOD_NS);
    if (mode == sync->settings.ab_test_mode)
        return;
    sync->settings.ab_test_mode = mode;
    registry_touch_all(sync->registry);
    log_info(sync->context->log, "an A/B test sets the mode to %s", mode_name(mode));
}

void settings_sync_expire_ab_test(struct settings_sync *sync)
{
    if (sync->settings.ab_test_mode == MODE_UNSET || sync->context->now_ns < sync->ab_test_ends_ns)
        return;
    log_info(sync->context->log, "an A/B test has been abandoned; the modes are as before it");
    sync->settings.ab_test_mode = MODE_UNSET;
    registry_touch_all(sync->registry);
}

/* The registry closes sessions without a word, so keepers that have gone are found by counting. */
static size_t count_keepers(struct settings_sync *sync)
{
    const struct session *session;

    sync->keeper_count = 0;
    MAP_FOR_EACH(session, &sync->registry->sessions)
        sync->keeper_count += session->is_keeper;
    return sync->keeper_count;
}

/* A full disk must not keep an operator from turning pacing off, so it earns only a remark. */
static void publish(struct settings_sync *sync, struct error *remark)
{
    const char *path = sync->context->options.settings_path;
    struct session *session;

    list_for_keepers(sync);
    MAP_FOR_EACH(session, &sync->registry->sessions)
        session->lacks_settings = true;
    registry_touch_all(sync->registry);
    sync->has_unsaved_settings = path && !settings_save(&sync->settings, path, remark);
    if (sync->has_unsaved_settings) {
        error_prepend(remark, "the setting is in force, but is not saved yet: ");
        log_warning(sync->context->log, "%s", remark->text);
    }
}

bool settings_sync_store(struct settings_sync *sync, const struct ctl_setting *setting,
                         struct error *remark)
{
    if (settings_merge(&sync->settings, setting) == SETTINGS_FULL)
        return false;
    if (count_keepers(sync) == 0 || map_count(&sync->told_alone.entries) > 0)
        settings_merge(&sync->told_alone, setting);
    publish(sync, remark);
    return true;
}

void settings_sync_sweep(struct settings_sync *sync)
{
    const char *path = sync->context->options.settings_path;
    struct error ignored;

    if (count_keepers(sync) == 0)
        sync->alone_ns = sync->context->now_ns;
    else if (sync->context->now_ns - sync->alone_ns > HANDOVER_NS)
        settings_clear(&sync->told_alone);
    if (!sync->has_unsaved_settings || !settings_save(&sync->settings, path, &ignored))
        return;
    sync->has_unsaved_settings = false;
    log_info(sync->context->log, "the settings have now been saved to %s", path);
}

/*
 * A stamp in our future is from a clock that is ahead of ours. It must not outrank what we were
 * told while the agents were on their way here.
 */
static void restamp_told_alone(struct settings_sync *sync, const struct ctl_setting *adopted)
{
    const struct job_key key = job_key_of(adopted->job, adopted->tenant);
    const struct ctl_setting *told = settings_find(&sync->told_alone, &key);

    if (!told || settings_stamp_ns(adopted) <= journal_steady_ns(sync->journal))
        return;

    const int64_t stamp_ns = settings_next_stamp_ns(&sync->settings, 0);
    struct ctl_setting again = *told;

    again.mode_stamp_ns = told->mode_stamp_ns > 0 ? stamp_ns : 0;
    again.limit_stamp_ns = told->limit_stamp_ns > 0 ? stamp_ns : 0;
    settings_merge(&sync->settings, &again);
}

void settings_sync_adopt(struct settings_sync *sync, const struct report *report)
{
    struct error ignored;
    bool has_changed = false;

    for (size_t i = 0; i < report->setting_count; i++) {
        const struct ctl_setting *setting = &report->settings[i];

        if (!settings_is_news(&sync->settings, setting))
            continue;
        if (!access_is_genuine(sync->context, setting)) {
            log_warning(sync->context->log,
                        "the agent of %s holds a setting that no scheduler with this key gave it",
                        report->host);
        } else if (settings_merge(&sync->settings, setting) == SETTINGS_CHANGED) {
            restamp_told_alone(sync, setting);
            has_changed = true;
        }
    }
    if (has_changed)
        log_info(sync->context->log,
                 "took settings that the agent of %s had kept; the mode of the cluster is %s",
                 report->host, mode_name(settings_mode(&sync->settings, NULL)));
    /* The --mode of a standby that only stands by overrules nothing. */
    if (report->is_snapshot && !report->is_visit)
        has_changed |= settings_forget_overruled_mode(&sync->settings);
    if (has_changed)
        publish(sync, &ignored);
}

void settings_sync_take_visit(struct settings_sync *sync, const struct peer *peer,
                              const struct report *report)
{
    struct orders orders = {.session = report->session, .stamp_ns = report->stamp_ns};

    if (access_keeps_settings(peer)) {
        sync->is_standby = true;
        settings_sync_adopt(sync, report);
        /* What a keeper brings from now on was set later than anything that we were told. */
        if (report->settings_digest != 0 &&
            (report->is_snapshot || report->settings_digest == sync->kept_digest))
            settings_clear(&sync->told_alone);
        if (report->settings_digest != sync->kept_digest) {
            orders.wants_snapshot = !report->is_snapshot;
            orders.has_settings = report->is_snapshot;
            orders.settings = sync->kept;
            orders.setting_count = report->is_snapshot ? sync->kept_count : 0;
            orders.settings_digest = sync->kept_digest;
        }
    }
    context_send(sync->context, peer, &(struct message){MESSAGE_ORDERS, .as.orders = orders});
}

/* Only a start that finds a setting waiting for it costs a save. */
static void claim_waiting(struct settings_sync *sync, const struct job_key *job)
{
    const struct job_key key = job_key_of(job->name, SETTINGS_FIRST_TENANT);
    /* It keeps its stamps, so that whatever has been said since, at any scheduler, outranks it. */
    struct ctl_setting own = settings_own(&sync->settings, &key);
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
    if (settings_merge(&sync->settings, &own) == SETTINGS_FULL)
        return;
    log_info(sync->context->log, "the setting that waited for a job named %s is tenant %s's",
             job->name, job->tenant);
    settings_sync_store(sync, &lift, &ignored);
}

void settings_sync_note_job(struct settings_sync *sync, struct session *session,
                            const struct cluster_job *job)
{
    const struct job_key name = job_key_of(job->key.name, "");

    claim_waiting(sync, &job->key);
    if (!session->is_keeper || sync->kept_count == MAX_KEPT_SETTINGS)
        session->lacks_settings |=
            settings_find(&sync->settings, &job->key) || settings_find(&sync->settings, &name);
}

static size_t append(const struct settings_sync *sync, const struct job_key *job,
                     struct ctl_setting *list, size_t count)
{
    const struct ctl_setting *setting = settings_find(&sync->settings, job);

    if (setting)
        list[count++] = sealed(sync, *setting);
    return count;
}

static size_t append_own_jobs(const struct settings_sync *sync, const struct session *session,
                              struct ctl_setting *list, size_t count)
{
    const struct cluster_member *member;
    struct map seen = {0};

    MAP_FOR_EACH(member, &session->members) {
        struct job_key *job = &member->job->key;

        if (map_get(&seen, job, sizeof *job))
            continue;

        const struct job_key name = job_key_of(job->name, "");

        map_put(&seen, job, sizeof *job, job);
        count = append(sync, &name, list, append(sync, job, list, count));
    }
    map_clear(&seen);
    return count;
}

bool settings_sync_fill(struct settings_sync *sync, struct session *session, msgpack_zone *zone,
                        struct orders *orders)
{
    /* Until its full snapshot has come, the agent may know more than we do. */
    if (!access_keeps_settings(&session->peer) || session->owes_snapshot)
        return true;
    if (!session->is_keeper && sync->keeper_count < MAX_KEEPERS) {
        session->is_keeper = true;
        session->lacks_settings = true;
        sync->keeper_count++;
    }
    if (!session->lacks_settings)
        return true;

    const size_t kept_count = session->is_keeper ? sync->kept_count : 0;
    struct ctl_setting *list = msgpack_zone_malloc(
        zone, (kept_count + 1 + 2 * map_count(&session->members)) * sizeof *list);

    if (!list)
        return false;
    for (size_t i = 0; i < kept_count; i++)
        list[i] = sync->kept[i];
    orders->has_settings = true;
    orders->settings = list;
    orders->settings_digest = session->is_keeper ? sync->kept_digest : 0;
    orders->setting_count =
        append_own_jobs(sync, session, list, append(sync, NULL, list, kept_count));
    return true;
}
