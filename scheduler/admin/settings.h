/*
 * What the operator has said with `tactus ctl`: a mode for the cluster, and modes and limits for
 * jobs.
 *
 * Every setting bears the time of day at which it was made, and the later one wins. So copies can
 * be merged in any order, and a new scheduler gets them back from the agents or from a file.
 *
 * A job's setting belongs to one tenant's job. One that names no tenant, as release 0.1 stored
 * them, holds for each tenant that has been told nothing else. A setting that was lifted stays as
 * an entry, so that an older copy cannot bring it back.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/name.h"
#include "common/wire/message.h"

/* The tenant of a setting for a name that nobody uses yet, until a job of that name starts. */
#define SETTINGS_FIRST_TENANT "(first)"

struct settings_entry {
    struct job_key key;
    struct ctl_setting value; /* whose names point above */
};

/* Set `started_mode` and zero the rest. */
struct settings {
    enum mode started_mode;
    enum mode ab_test_mode; /* stands in for the cluster's; MODE_UNSET outside an A/B test */
    struct map entries;     /* by key; the cluster's has empty names */
    int64_t latest_stamp_ns;
    bool has_active_job; /* by a mode of its own */
};

enum settings_change {
    SETTINGS_SAME,
    SETTINGS_CHANGED,
    SETTINGS_FULL,
};

/* Whether it holds a mode or a limit, and is not just the memory of their lifting. */
static inline bool settings_is_set(const struct ctl_setting *setting)
{
    return setting->mode != MODE_UNSET || setting->limit_bps > 0;
}

/* When it last changed. */
int64_t settings_stamp_ns(const struct ctl_setting *setting);

/* Whether merging it would change anything. */
bool settings_is_news(const struct settings *settings, const struct ctl_setting *setting);

/* Takes whichever of the setting's two parts is later than ours. */
enum settings_change settings_merge(struct settings *settings, const struct ctl_setting *setting);

/*
 * The cluster's mode yields to a scheduler that was started in another than before. If it was a
 * step up it is also forgotten, or it would come back with the earlier --mode. Returns whether it
 * was.
 */
bool settings_forget_overruled_mode(struct settings *settings);

/* A stamp for a new setting: the time of day, or later if another clock has been ahead of ours. */
int64_t settings_next_stamp_ns(const struct settings *settings, int64_t unix_ns);

/* NULL where nothing has been said of that job. Here and below, the job NULL is the cluster. */
const struct ctl_setting *settings_find(const struct settings *settings, const struct job_key *job);

/* The entry's parts, less those that a later lift for every tenant has ended. */
struct ctl_setting settings_own(const struct settings *settings, const struct job_key *job);

/* The cluster's holds for every job without a mode of its own. */
enum mode settings_mode(const struct settings *settings, const struct job_key *job);

/* Why the job's mode keeps the engine from counting on it, if it does. */
enum bypass_reason settings_bypass(const struct settings *settings, const struct job_key *job);

/* The limit that is in force, or 0. */
uint64_t settings_limit_bps(const struct settings *settings, const struct job_key *job);

/* A file that is absent is empty. Saving replaces the file whole, or not at all, with mode 0600. */
bool settings_load(struct settings *settings, const char *path, struct error *error);
bool settings_save(const struct settings *settings, const char *path, struct error *error);

/*
 * Takes the file from other users' view, and checks that saving would work, given room: a full disk
 * must not keep a scheduler from starting.
 */
bool settings_prepare_file(const struct settings *settings, const char *path, struct error *error);

void settings_clear(struct settings *settings);
