/*
 * Keeps the copies of the settings in step: this scheduler's, its file's, and those that agents
 * hold for the next scheduler.
 *
 * Each host's agent holds the cluster's mode and the settings of its own jobs. A few of them, the
 * keepers, also hold the rest, and trade them with each standby. That is how a scheduler learns
 * that a setting in its file was lifted at another.
 */
#pragma once

#include "scheduler/core/cluster.h"

/* Reads the file, if there is one. */
bool settings_sync_start(struct cluster *cluster, struct error *error);

/* Has every job and agent look at the settings again. */
void settings_sync_apply(struct cluster *cluster);

/* Takes what `ctl` has said, and leaves a remark where it could not be saved. False when full. */
bool settings_sync_store(struct cluster *cluster, const struct ctl_setting *setting,
                         struct error *remark);

/* Call every second. It saves settings that could not be saved when they were made. */
void settings_sync_sweep(struct cluster *cluster);

/* Trades settings with an agent that reports to another scheduler, or is on its way to one. */
void settings_sync_take_visit(struct cluster *cluster, const struct peer *peer,
                              const struct report *report);

/* Takes the settings that an agent has kept, where they are later than ours and bear our seal. */
void settings_sync_adopt(struct cluster *cluster, const struct report *report);

/* The session has described a member of this job, which takes a setting that waits for it. */
void settings_sync_note_job(struct cluster *cluster, struct session *session,
                            const struct cluster_job *job);

/* Adds what the session's agent is to keep, if it lacks that. False when the zone is full. */
bool settings_sync_fill(struct cluster *cluster, struct session *session, msgpack_zone *zone,
                        struct orders *orders);
