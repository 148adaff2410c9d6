/* Who is where: sessions, and the jobs, communicators and members that they speak for. */
#pragma once

#include "scheduler/cluster.h"

/* The report's session, opened if it is new. NULL where there is no room. */
struct session *roster_find_session(struct cluster *cluster, const struct peer *peer,
                                    const struct report *report);

/* Its members stay, as orphans. */
void roster_close_session(struct cluster *cluster, struct session *session);

/* Adds or updates a member, displacing any other that has one of its ranks and is no newer. */
void roster_describe(struct cluster *cluster, struct session *session,
                     const struct report_member *description);

/* Its counts stay with its job. */
void roster_remove_member(struct cluster *cluster, struct cluster_member *member);

/* To be called after each report, whose members and patterns may have changed the host's NICs. */
void roster_review_nics(struct cluster *cluster, struct session *session);

/* The host's operator has let its jobs go free, or no longer has. */
void roster_note_release(struct cluster *cluster, struct session *session, bool is_released);

/* Heeded only for a job that this scheduler has yet to follow itself. */
void roster_note_lesson(struct cluster_job *job, const struct member_lesson *lesson);

/* Forgets the orphans and ended jobs that have been so since before `before_ns`. */
void roster_forget(struct cluster *cluster, int64_t before_ns);

/* Tells the engine of the jobs that have begun, ended or changed. */
void roster_settle(struct cluster *cluster);

/* A job's totals, with each collective counted once. */
struct report_tally roster_tally(const struct cluster_job *job);
