/* Who is where: sessions, and the jobs, communicators and members that they speak for. */
#pragma once

#include "scheduler/core/cluster.h"

/* The report's session, opened if it is new. NULL where there is no room. */
struct session *registry_find_session(struct cluster *cluster, const struct peer *peer,
                                      const struct report *report);

/* Its members stay, as orphans. */
void registry_close_session(struct cluster *cluster, struct session *session);

/* Adds or updates a member, displacing any other that has one of its ranks and is no newer. */
void registry_describe(struct cluster *cluster, struct session *session,
                       const struct report_member *description);

/* Its counts stay with its job. */
void registry_remove_member(struct cluster *cluster, struct cluster_member *member);

/* To be called after each report, whose members and patterns may have changed the host's NICs. */
void registry_review_nics(struct cluster *cluster, struct session *session);

/* The host's operator has let its jobs go free, or no longer has. */
void registry_note_release(struct cluster *cluster, struct session *session, bool is_released);

/* Heeded only for a job that this scheduler has yet to follow itself. */
void registry_note_policy_snapshot(struct cluster_job *job,
                                   const struct member_policy_snapshot *snapshot);

/* Forgets the orphans and ended jobs that have been so since before `before_ns`. */
void registry_forget(struct cluster *cluster, int64_t before_ns);

/* Tells the engine of the jobs that have begun, ended or changed. */
void registry_settle(struct cluster *cluster);

/* A job's totals, with each collective counted once. */
struct report_totals registry_totals(const struct cluster_job *job);
