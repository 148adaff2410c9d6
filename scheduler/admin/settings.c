#include "scheduler/admin/settings.h"

#include "common/base/clock.h"

/* A bound on memory. Only operators add entries. */
#define MAX_ENTRIES 100000

static struct settings_entry *find(const struct settings *settings, const struct job_key *job)
{
    static const struct job_key cluster = {0};

    return map_get(&settings->entries, job ? job : &cluster, sizeof *job);
}

const struct ctl_setting *settings_find(const struct settings *settings, const struct job_key *job)
{
    const struct settings_entry *entry = find(settings, job);

    return entry ? &entry->value : NULL;
}

struct ctl_setting settings_own(const struct settings *settings, const struct job_key *job)
{
    const struct job_key name = job_key_of(job->name, "");
    const struct ctl_setting *shared = settings_find(settings, &name);
    const struct ctl_setting *own = settings_find(settings, job);
    struct ctl_setting result = own ? *own : (struct ctl_setting){0};

    if (shared && shared->mode == MODE_UNSET && shared->mode_stamp_ns > result.mode_stamp_ns)
        result.mode = MODE_UNSET;
    if (shared && shared->limit_bps == 0 && shared->limit_stamp_ns > result.limit_stamp_ns)
        result.limit_bps = 0;
    return result;
}

/* The job's own parts, and for those that it lacks, what is set for every tenant. */
static struct ctl_setting combine(const struct settings *settings, const struct job_key *job)
{
    const struct job_key name = job_key_of(job->name, "");
    const struct ctl_setting *shared = settings_find(settings, &name);
    struct ctl_setting result = settings_own(settings, job);

    if (shared && result.mode_stamp_ns == 0) {
        result.mode = shared->mode;
        result.mode_stamp_ns = shared->mode_stamp_ns;
    }
    if (shared && result.limit_stamp_ns == 0)
        result.limit_bps = shared->limit_bps;
    return result;
}

int64_t settings_stamp_ns(const struct ctl_setting *setting)
{
    return clock_later(setting->mode_stamp_ns, setting->limit_stamp_ns);
}

static bool forget_longest_lifted(struct settings *settings)
{
    struct settings_entry *oldest = NULL;
    struct settings_entry *entry;

    MAP_FOR_EACH(entry, &settings->entries) {
        if (entry->key.name[0] && !settings_is_set(&entry->value) &&
            (!oldest || settings_stamp_ns(&entry->value) < settings_stamp_ns(&oldest->value)))
            oldest = entry;
    }
    if (!oldest)
        return false;
    map_remove(&settings->entries, &oldest->key, sizeof oldest->key);
    free(oldest);
    return true;
}

static struct settings_entry *add(struct settings *settings, const struct job_key *job)
{
    const bool has_room =
        map_count(&settings->entries) < MAX_ENTRIES || forget_longest_lifted(settings);
    struct settings_entry *entry =
        has_room ? map_get_or_add(&settings->entries, job, sizeof *job, sizeof *entry) : NULL;

    if (!entry)
        return NULL;
    entry->key = *job;
    entry->value.job = entry->key.name;
    entry->value.tenant = entry->key.tenant;
    return entry;
}

/*
 * A job's own mode stands, except that a later step down for the cluster takes every job with it.
 */
static enum mode standing_mode(const struct settings *settings, const struct job_key *job)
{
    const struct ctl_setting *cluster = settings_find(settings, NULL);
    const struct ctl_setting own = job ? combine(settings, job) : (struct ctl_setting){0};
    /* An operator who has since started the scheduler in another mode means that one. */
    const bool is_set =
        cluster && cluster->mode != MODE_UNSET && cluster->started_mode == settings->started_mode;
    const enum mode mode = is_set ? cluster->mode : settings->started_mode;

    if (own.mode == MODE_UNSET)
        return mode;
    return cluster && cluster->mode_stamp_ns > own.mode_stamp_ns && mode < own.mode ? mode
                                                                                    : own.mode;
}

static bool is_active_job(const struct settings *settings, const struct settings_entry *entry)
{
    return entry->key.name[0] && entry->value.mode == MODE_ACTIVE &&
           standing_mode(settings, &entry->key) == MODE_ACTIVE;
}

static bool find_active_job(const struct settings *settings)
{
    const struct settings_entry *entry;

    MAP_FOR_EACH(entry, &settings->entries) {
        if (is_active_job(settings, entry))
            return true;
    }
    return false;
}

bool settings_is_news(const struct settings *settings, const struct ctl_setting *setting)
{
    const struct job_key key = job_key_of(setting->job, setting->tenant);
    const struct ctl_setting *own = settings_find(settings, &key);

    return !own || setting->mode_stamp_ns > own->mode_stamp_ns ||
           setting->limit_stamp_ns > own->limit_stamp_ns;
}

static void take_later_parts(struct ctl_setting *own, const struct ctl_setting *other)
{
    if (other->mode_stamp_ns > own->mode_stamp_ns) {
        own->mode = other->mode;
        own->started_mode = other->started_mode;
        own->mode_stamp_ns = other->mode_stamp_ns;
    }
    if (other->limit_stamp_ns > own->limit_stamp_ns) {
        own->limit_bps = other->limit_bps;
        own->limit_stamp_ns = other->limit_stamp_ns;
    }
}

enum settings_change settings_merge(struct settings *settings, const struct ctl_setting *setting)
{
    const struct job_key key = job_key_of(setting->job, setting->tenant);
    struct settings_entry *entry = find(settings, &key);

    if (!settings_is_news(settings, setting))
        return SETTINGS_SAME;
    if (!entry && !(entry = add(settings, &key)))
        return SETTINGS_FULL;

    const bool bears_on_others = !key.name[0] || entry->value.mode == MODE_ACTIVE;

    take_later_parts(&entry->value, setting);
    settings->has_active_job = bears_on_others
                                   ? find_active_job(settings)
                                   : settings->has_active_job || is_active_job(settings, entry);
    settings->latest_stamp_ns =
        clock_later(settings->latest_stamp_ns, settings_stamp_ns(&entry->value));
    return SETTINGS_CHANGED;
}

bool settings_forget_overruled_mode(struct settings *settings)
{
    const struct ctl_setting *cluster = settings_find(settings, NULL);

    if (!cluster || cluster->started_mode == settings->started_mode ||
        cluster->mode <= cluster->started_mode)
        return false;
    settings_merge(settings, &(struct ctl_setting){.job = "",
                                                   .tenant = "",
                                                   .started_mode = settings->started_mode,
                                                   .mode_stamp_ns = cluster->mode_stamp_ns + 1});
    return true;
}

int64_t settings_next_stamp_ns(const struct settings *settings, int64_t unix_ns)
{
    return clock_later(unix_ns, settings->latest_stamp_ns + 1);
}

enum mode settings_mode(const struct settings *settings, const struct job_key *job)
{
    if (settings->ab_test_mode == MODE_UNSET)
        return standing_mode(settings, job);

    const enum mode own = job ? combine(settings, job).mode : MODE_UNSET;

    /* A job that has been kept out stays out. */
    return own != MODE_UNSET && own != MODE_ACTIVE ? own : settings->ab_test_mode;
}

uint64_t settings_limit_bps(const struct settings *settings, const struct job_key *job)
{
    /* An A/B test leaves limits as they are, or it would measure them. */
    return standing_mode(settings, job) == MODE_ACTIVE ? combine(settings, job).limit_bps : 0;
}

void settings_clear(struct settings *settings)
{
    map_free_values(&settings->entries);
}

enum bypass_reason settings_bypass(const struct settings *settings, const struct job_key *job)
{
    const enum mode mode = settings_mode(settings, job);
    const bool is_any_active =
        settings->has_active_job || settings_mode(settings, NULL) == MODE_ACTIVE;

    if (mode == MODE_SHADOW && is_any_active)
        return BYPASS_SHADOW_MODE;
    return mode == MODE_OBSERVE ? BYPASS_OBSERVE_MODE : BYPASS_NONE;
}
