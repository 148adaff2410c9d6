/*
 * Keeps the copies of the settings in step: this scheduler's, its file's, and those that agents
 * hold for the next scheduler.
 *
 * Each host's agent holds the cluster's mode and the settings of its own jobs. A few of them, the
 * keepers, also hold the rest, and trade them with each standby. That is how a scheduler learns
 * that a setting in its file was lifted at another.
 */
#pragma once

#include "scheduler/core/registry.h"

/* Set the pointers and `settings.started_mode`, and zero the rest. */
struct settings_sync {
    struct scheduler_context *context;
    const struct journal *journal;
    struct registry *registry;
    struct settings settings;
    bool has_unsaved_settings;
    int64_t ab_test_ends_ns;

    struct ctl_setting *kept; /* what keepers are given, borrowing from `settings` */
    size_t kept_count;
    size_t kept_capacity;
    uint64_t kept_digest; /* never 0 */
    size_t keeper_count;

    bool is_standby;            /* agents are known to have been with another scheduler */
    struct settings told_alone; /* by `ctl`, before the agents could bring their copies */
    int64_t alone_ns;           /* when it last had no keeper */
};

/* Reads the file, if there is one. */
bool settings_sync_start(struct settings_sync *sync, struct error *error);
void settings_sync_clear(struct settings_sync *sync);

/* The mode stands in for the cluster's for so long, and is neither saved nor shared. */
void settings_sync_set_ab_test(struct settings_sync *sync, enum mode mode, int64_t duration_ns);

/* Ends an A/B test that nobody has renewed. */
void settings_sync_expire_ab_test(struct settings_sync *sync);

/* Takes what `ctl` has said, and leaves a remark where it could not be saved. False when full. */
bool settings_sync_store(struct settings_sync *sync, const struct ctl_setting *setting,
                         struct error *remark);

/* Call every second. It saves settings that could not be saved when they were made. */
void settings_sync_sweep(struct settings_sync *sync);

/* Trades settings with an agent that reports to another scheduler, or is on its way to one. */
void settings_sync_take_visit(struct settings_sync *sync, const struct peer *peer,
                              const struct report *report);

/* Takes the settings that an agent has kept, where they are later than ours and bear our seal. */
void settings_sync_adopt(struct settings_sync *sync, const struct report *report);

/* The session has described a member of this job, which takes a setting that waits for it. */
void settings_sync_note_job(struct settings_sync *sync, struct session *session,
                            const struct cluster_job *job);

/* Adds what the session's agent is to keep, if it lacks that. False when the zone is full. */
bool settings_sync_fill(struct settings_sync *sync, struct session *session, msgpack_zone *zone,
                        struct orders *orders);
